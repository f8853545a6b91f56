"""Objects, results and schemas: what is written can be read, and matches its description."""

import json
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from moorage.engine.pipeline import Registry
from moorage.model.errors import InvalidInputError
from moorage.model.policy import Policy
from moorage.sources.pipeline_files import all_pipelines
from moorage.wire import schemas
from moorage.wire.events.lifecycle import dump_event
from moorage.wire.inbound import read_message
from moorage.wire.journal.records import apply_record
from moorage.wire.objects import dump_object, read_object
from moorage.wire.quantity import format_quantity, parse_quantity
from moorage.wire.results.models import read_result
from tests.support import build
from tests.support.core import Core

ROOT = Path(__file__).parents[2]
TERMS = {
    "projectID": "p",
    "amount": "1.5Gi",
    "state": "confirmed",
    "endTime": "2031-01-01T00:00:00+01:00",
}
FLEET = [
    build.host(
        "h", traits=["T"], listed=["vm"], aggregates=[{"uuid": "u", "metadata": {"k": "v"}}]
    ),
    build.host(
        "sparse", capacity={"cpu": "500m"}, conditions=[{"type": "Ready", "status": "False"}]
    ),
    build.hold("x", "h", 1, 1, "vm", endTime="2030-01-01T00:00:00.123Z"),
    build.slot("s", "h", 4, 16, confirmed={"c": (1, 1)}, pending={"p": (1, 2)}),
    build.failover("f", "h", 4, 16, protects=["vm"]),
    build.obj("Reservation", "odd", {"type": "Other"}),
    build.obj(
        "CommittedResource", "c", TERMS, {"acceptedSpec": TERMS, "usedResources": {"memory": 5}}
    ),
    build.obj("ProjectQuota", "q", {"quota": {"ram": 0}}, {"paygUsage": {"ram": 3}}),
    build.knowledge("k", [{"Host": "h", "Value": 0.5}]),
    build.flavor("f", 1, 1, {"hw:anything": "kept"}),
    build.vm("vm", "h", "f", project="p", group="g"),
]
EVENTS = [
    *({"type": "object.applied", "object": one} for one in FLEET),
    {"type": "object.deleted", "object": {"kind": "Flavor", "metadata": {"name": "f"}}},
    {"type": "vm.landed", "instance": "vm", "host": "h"},
    {"type": "vm.resize_confirmed", "instance": "vm"},
    {"type": "hold.released", "instance": "vm"},
    {"type": "vm.deleted", "instance": "vm"},
]
NOTIFICATIONS = [
    build.notification(name, "vm", on="h", binary="nova-compute", disabled=True)
    for name in (
        "instance.resize_finish.end",
        "instance.create.error",
        "instance.live_migration_post.end",
        "instance.shelve_offload.end",
        "service.update",
        "flavor.update",
    )
]


def validator(name):
    return Draft202012Validator(json.loads((ROOT / "schemas" / f"{name}.json").read_text()))


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("64Gi", 64 * 2**30),
        ("1.5Ki", 1536),
        ("500m", Fraction(1, 2)),
        ("3n", Fraction(3, 10**9)),
        ("1e9", 10**9),
        ("1E", 10**18),
        ("2k", 2000),
        (0.1, Fraction(1, 10)),
        (".5", Fraction(1, 2)),
    ],
)
def test_quantities(text, amount):
    assert parse_quantity(text) == amount


@pytest.mark.parametrize("text", ["", "64GB", "-1", "1e999999999", "9Ei", "NaN", "1,5", True, [1]])
def test_what_is_no_quantity(text):
    with pytest.raises(ValueError, match="must be"):
        parse_quantity(text)


@given(st.integers(0, 2**60) | st.integers(0, 10**15).map(lambda nanos: Fraction(nanos, 10**9)))
def test_a_quantity_survives_being_written(amount):
    assert parse_quantity(format_quantity(amount)) == amount


def test_every_kind_of_object_survives_being_written():
    policy = Policy(host_selector={"a": "b"}, hold_seconds=5, default_family="vmware")
    objects = [*map(read_object, FLEET), *all_pipelines(None, Registry()).values(), policy]
    for obj in objects:
        dumped = json.loads(json.dumps(dump_object(obj)))
        assert read_object(dumped) == obj
        validator(f"objects/{obj.kind}").validate(dumped)


@pytest.mark.parametrize("body", EVENTS + NOTIFICATIONS)
def test_every_event_survives_being_written(body):
    event = read_message("event", body).body
    assert read_message("event", dump_event(event)).body == event
    validator("event").validate(dump_event(event))


def test_requests_match_their_schemas():
    validator("nova-request").validate(build.nova_request(hosts=["a"]))
    for line in (ROOT / "examples/requests.jsonl").read_text().splitlines():
        validator("short-request").validate(json.loads(line))
    assert not validator("short-request").is_valid(build.request(cpu=0))


def test_results_match_their_models_and_schemas():
    core = Core()
    core.observe(*(build.host(f"h{n}") for n in range(12)))
    asked = [build.request(), build.request(gib=999), build.request(cpu=0), {"type": "what"}]
    for body in (*asked, build.request(options={"detail": True}), *EVENTS):
        core.send(body, "id")
    names = {"Decision": "decision", "Receipt": "receipt", "ObjectChange": "object-change"}
    for record in core.records:
        fields = json.loads(record.body)
        result = read_result(fields)
        assert result.model_extra == {}
        validator(names.get(type(result).__name__, "source-observed")).validate(fields)


def test_the_published_copy_has_ten_hosts_and_the_reply_all():
    core = Core(*(build.host(f"h{n:02}") for n in range(12)))
    reply = core.send(build.request())
    record = core.records[0]
    assert (len(reply["hosts"]), json.loads(record.body)["hosts"]) == (12, reply["hosts"][:10])
    assert json.loads(record.reply()) == reply


@pytest.mark.parametrize("weights", [None, {"h00": 1.0}])
def test_a_row_gives_back_the_offered_hosts_and_their_weights(weights):
    offered = {f"h{n * 5 % 12:02}": n / 7 for n in range(12)}
    body = build.nova_request(hosts=offered, body=weights and {"weights": weights})
    core = Core(*map(build.host, offered))
    reply = core.send(body)
    assert len(reply["hosts"]) == (0 if weights else 12)
    assert json.loads(core.records[0].reply()) == reply
    assert core.records[0].request() == read_message("request", body).body


def test_the_same_inputs_give_the_same_bytes():
    def run():
        core = Core(*FLEET)
        for body in (build.request(intent="evacuate"), build.request("other", gib=999), *EVENTS):
            core.send(body, "id")
        return core.records

    assert run() == run()


def test_an_entry_from_a_newer_format_is_refused():
    core = Core()
    core.observe(build.host("h"))
    newer = core.records[0]._replace(
        body=core.records[0].body.replace(b'"version":1', b'"version":3')
    )
    with pytest.raises(InvalidInputError, match="upgrade this process"):
        apply_record(Core().state, newer)


def test_the_schemas_have_not_drifted_from_the_models():
    stored = {path: (ROOT / "schemas" / path).read_text() for path in schemas.generate()}
    assert stored == schemas.generate(), "run `make schemas`"


def test_every_reference_in_the_asyncapi_document_resolves():
    document = json.loads((ROOT / "schemas/asyncapi.json").read_text())
    references = []
    json.loads(json.dumps(document), object_hook=lambda o: references.append(o.get("$ref")))
    assert len(set(references)) > 15
    for reference in filter(None, references):
        if reference.startswith("#/"):
            target = document
            for key in reference.split("/")[1:]:
                target = target[key]
        else:
            assert (ROOT / "schemas" / reference).is_file()
