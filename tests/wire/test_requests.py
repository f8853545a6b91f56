"""Reading requests: what is understood, what is refused, and what is never kept."""

import json

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.model.errors import InvalidInputError
from moorage.model.message import Unreadable
from moorage.wire import limits
from moorage.wire.inbound import decode, kind_of_message, read_message, read_request
from moorage.wire.redaction import redact
from moorage.wire.requests.short import dump_request
from tests.support.build import SECRET, host, notification, nova_request, request, slot, wrapped
from tests.support.core import Core

FULL_NOVA = nova_request(
    hosts={"a": -1.5, "b": 2},
    specs={"trait:X": "required", "quota:hw_version": "v1", "vendor:key": SECRET},
    hints={"_nova_check_type": ["live_migrate"], "source_host": "a", "group": [SECRET]},
    availability_zone="az-a",
    ignore_hosts=["a"],
    image=wrapped({"name": SECRET, "properties": wrapped({"img_hv_type": "KVM"})}),
    instance_group={"uuid": "g", "policy": "affinity", "members": ["m"], "user_id": SECRET},
    requested_destination={"aggregates": ["x, y"], "forbidden_aggregates": ["z"]},
    body={"options": {"max_candidates": 3, "ignored_reservation_types": ["Other"]}},
)
FULL_SHORT = request(
    project="p1", group={"id": "g", "policy": "affinity"}, hosts=["a", "b"], forced=["b"]
)
EVENTS = [
    notification("instance.resize_finish.end", "vm", on="a"),
    {"type": "vm.landed", "instance": "vm", "host": "a", "vcpus": 1, "memory_mb": 1, "at": 5},
    {"type": "object.applied", "object": host("a", listed=["vm"])},
    {"type": "object.applied", "object": slot("s", "a", 1, 1, pending={"vm": (1, 1)})},
]


def answer(data, kind="request", **envelope):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    return Core(host("a")).run(decode(kind, data, **envelope))[0]


@pytest.mark.parametrize(
    ("hint", "intent"),
    [
        (["live_migrate"], "live_migration"),
        ("evacuate", "evacuate"),
        (["resize", "rebuild"], "resize"),
        (["live_migration"], "create"),
        ([], "create"),
        ([7], "create"),
        ({"a": "resize"}, "create"),
    ],
)
def test_intent(hint, intent):
    assert read_request(nova_request(hints={"_nova_check_type": hint})).intent == intent


def test_the_owner_is_the_specs_project_and_only_then_the_callers():
    context = {"context": {"project_id": "admin"}}
    assert read_request(nova_request(body=context)).project == "p1"
    assert read_request(nova_request(body=context, project_id=None)).project == "admin"


def test_cortexs_sample_dialect_is_read():
    destination = {"host": "", "node": "", "aggregates": ["x, y"]}
    body = nova_request(requested_destination=destination, security_groups={"objects": None})
    assert read_request(body | {"context": {}}).destination.aggregates == (("x", "y"),)


@pytest.mark.parametrize(
    "body", [FULL_NOVA, FULL_SHORT, nova_request(hosts=["a"], force_hosts=["b"])]
)
def test_the_short_form_holds_all_of_a_typed_request(body):
    typed = read_request(body)
    assert read_request(json.loads(json.dumps(dump_request(typed)))) == typed


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"flavor": {"vcpus": 1, "memory_mb": 1}}, "instance"),
        (request(""), "instance"),
        (request("a\x00b"), "instance"),
        (request("x" * 256), "instance"),
        ({"instance": "vm"}, "flavor"),
        (request(cpu=0), "flavor.vcpus"),
        (request(cpu="4"), "flavor.vcpus"),
        (request(cpu=True), "flavor.vcpus"),
        (request(cpu=1.5), "flavor.vcpus"),
        (request(cpu=10**30), "flavor.vcpus"),
        (request(gib=-1), "flavor.memory_mb"),
        (request(gib=2**40), "flavor.memory_mb"),
        (request(specs={"k": [1]}), "flavor.extra_specs.k"),
        (
            request(specs={"trait:CUSTOM_HANA_EXCLUSIVE_HOST": "x"}),
            "flavor.extra_specs.trait:CUSTOM_HANA_EXCLUSIVE_HOST",
        ),
        (request(intent="move"), "intent"),
        (request(domain="swift"), "domain"),
        (request(group={"policy": "antiaffinity"}), "group.policy"),
        (request(pipeline="kvm-hana-binpacking"), "pipeline"),
        (request(options={"read_only": "yes"}), "options.read_only"),
        (request(hosts=["h"] * (limits.LIST_LENGTH + 1)), "hosts"),
        (nova_request(cpu=0), "spec.flavor.vcpus"),
        (nova_request(ignore_hosts="a"), "spec.ignore_hosts"),
        (nova_request(hosts={"a": float("nan")}), "weights.a"),
        (nova_request(hosts={"a": float("inf")}), "weights.a"),
        (nova_request(hosts=["a"], body={"weights": {}}), "weights"),
        (nova_request(hosts=["a"], body={"weights": {"a": 0, "b": 0}}), "weights"),
        ({"type": "vm.deleted", "instance": "vm"}, "type"),
    ],
)
def test_a_bad_request_is_rejected_with_its_field_named(body, field):
    decision = answer(body)
    assert (decision["outcome"], decision["field"], decision["hosts"]) == ("rejected", field, [])
    assert field in decision["explanation"]


@pytest.mark.parametrize("form", [request, nova_request])
def test_numbers_read_as_a_spreadsheet_or_yaml_writes_them(form):
    typed = form(cpu=4.0, gib=16.0, specs={"hw:numa_nodes": 2.0, "hw:mem_encryption": False})
    clean = form(cpu=4, gib=16, specs={"hw:numa_nodes": "2", "hw:mem_encryption": "false"})
    assert read_request(typed) == read_request(clean)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "malformed JSON"),
        (b'{"instance": "vm"', "malformed JSON"),
        (b'{"instance": "\xff"}', "malformed JSON"),
        (b'{"instance": "\\ud800"}', "malformed JSON"),
        (b"[]", "must be a JSON object"),
        (b"[" * 100_000, "nested deeper than 200"),
        (b" " * (limits.MESSAGE_BYTES + 1), "the limit is 8,388,608"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_bytes_are_rejected_with_the_cause(data, cause):
    for kind in ("request", "event"):
        result = answer(data, kind)
        assert (result["outcome"], cause in result["explanation"]) == ("rejected", True)


def test_a_body_with_10_000_hosts_is_far_below_the_limits():
    body = nova_request(hosts={f"compute-{n:05}.region.example": n / 7 for n in range(10_000)})
    assert len(json.dumps(body)) * 4 < limits.MESSAGE_BYTES
    assert len(read_request(body).hosts) * 10 <= limits.LIST_LENGTH


def test_a_bad_deadline_is_rejected():
    assert answer(request(), deadline="soon")["field"] == "deadline"


def test_mistakes_come_with_the_nearest_right_name():
    assert (
        "'kvm-hana-bin-packing'" in answer(request(pipeline="kvm-hana-binpacking"))["explanation"]
    )
    assert "'vm.landed'" in answer({"type": "vm.land"}, "event")["explanation"]
    assert "'zone'" in answer(request(zome="az-b"))["warnings"][0]


def test_a_notifications_key_is_the_id_inside():
    body = notification("instance.delete.end", "vm", by="a")
    for form in (body, json.loads(body["oslo.message"])):
        assert read_message("event", form, "outer").id == "instance.delete.end/vm/0"


@pytest.mark.parametrize("body", [FULL_NOVA, FULL_SHORT, *EVENTS])
def test_a_redacted_copy_means_the_same(body):
    kind = kind_of_message(body)
    assert read_message(kind, redact(body)) == read_message(kind, body)
    assert SECRET not in json.dumps(redact(body))


def _paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(inner, (*path, key))


def _with(value, path, replacement):
    if not path:
        return replacement
    copy = value.copy()
    copy[path[0]] = _with(value[path[0]], path[1:], replacement)
    return copy


ORIGINALS = [FULL_NOVA, FULL_SHORT, json.loads(EVENTS[0]["oslo.message"]), *EVENTS[1:]]
ODD_VALUES = [None, True, -1, 0, 2**70, 1e308, float("nan"), "", "\x00", "é" * 300, [], [[]], {}]
HIDING_PLACES = [{"token": SECRET}, [{"token": SECRET}]]


@pytest.mark.parametrize("original", ORIGINALS, ids=range(len(ORIGINALS)))
def test_no_value_in_any_place_crashes_the_core_or_leaks_a_secret(original):
    core, kind = Core(host("a"), host("b")), kind_of_message(original)
    for path in _paths(original):
        # Labels, metadata and extra specs are maps of the operator's own texts.
        is_map = path[-1:] in {("labels",), ("extra_specs",), ("allocations",)}
        for value in ODD_VALUES + HIDING_PLACES[is_map:]:
            body = _with(original, path, value)
            assert "outcome" in core.run(decode(kind, json.dumps(body).encode()))[0]
            assert SECRET not in json.dumps(redact(body)), path
    for record in core.records:
        assert SECRET not in str((record.body, record.extra and zstandard.decompress(record.extra)))


def test_a_redacted_copy_still_warns_of_a_misspelt_option():
    body = redact(nova_request(hosts=["a"], body={"options": {"readonly": SECRET}}))
    assert SECRET not in str(body)
    assert "'read_only'" in answer(body)["warnings"][0]


def test_a_body_sent_as_a_string_is_not_copied():
    body = {"spec": json.dumps(FULL_NOVA["spec"])}
    assert SECRET not in json.dumps([answer(body), redact(body), redact(json.dumps(FULL_NOVA))])


@given(st.binary(max_size=60), st.text(st.characters(), max_size=300))
@settings(max_examples=60)
def test_any_message_id_can_be_stored(data, message_id):
    message = decode("request", data, message_id + "\ud800\x00")
    assert isinstance(message.body, Unreadable)
    assert b"\x00" not in message.id.encode()


def test_weights_may_come_as_a_list_in_the_order_of_the_hosts():
    listed = request(hosts=["b", "a"], weights_in_order=[1, 2.5])
    assert read_request(listed) == read_request(
        request(hosts=["b", "a"], weights={"a": 2.5, "b": 1})
    )
    for wrong in ({"weights_in_order": [1]}, {"weights": {"a": 1, "b": 1}}):
        with pytest.raises(InvalidInputError, match="weights_in_order: must have one entry"):
            read_request(listed | wrong)
