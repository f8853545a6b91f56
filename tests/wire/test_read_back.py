"""Whatever request is accepted can be read back from the journal and from a capture."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from moorage.core.step import step
from moorage.model.request import Request
from moorage.wire.capture.lines import journal_line
from moorage.wire.inbound import decode, read_message
from moorage.wire.journal.records import encode
from moorage.wire.requests.short import dump_request
from tests.support import build
from tests.support.core import Core
from tests.wire.mutations import FEW, mutations, paths, replacements

OPTIONS = {"max_candidates": 3, "detail": True, "ignored_reservation_types": ["x"]}
GROUP = {"policy": "anti-affinity", "members": ["m"], "hosts": ["a"]}
DESTINATION = {"host": "a", "aggregates": ["x, y"], "forbidden_aggregates": ["z"]}
TERM = {"matchExpressions": [{"key": "k", "operator": "In", "values": ["v"]}]}
TOLERATIONS = [{"key": "k", "operator": "Equal", "value": "v", "effect": "NoSchedule"}]
POD_SPEC = {
    "containers": [{"resources": {"requests": {"cpu": "500m", "memory": "1Gi"}}}] * 2,
    "nodeSelector": {"k": "v"},
    "tolerations": TOLERATIONS,
    "affinity": {
        "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [TERM]}
        }
    },
}
METADATA = {"name": "n", "namespace": "ns", "uid": "u", "labels": {"k": "v"}}
FORMATS = {
    "short": build.request(
        specs={"trait:X": "required"},
        project="p",
        zone="az-a",
        intent="resize",
        group={"id": "g", "max_server_per_host": 2, **GROUP},
        options=OPTIONS,
        hosts=["a"],
        weights={"a": 1.5},
        forced=["a"],
        ignore_hosts=["b"],
        destination=DESTINATION,
        source_host="b",
        notes=["n"],
    ),
    "nova": build.nova_request(
        hosts=["a"],
        specs={"trait:X": "required"},
        hints={"_nova_check_type": ["resize"], "source_host": ["b"], "domain_name": "d"},
        instance_group={"uuid": "g", "_rules": {"max_server_per_host": "2"}, **GROUP},
        requested_destination=DESTINATION,
        force_hosts=["a"],
        body={"options": OPTIONS},
    ),
    "cinder": build.storage_request({"a": 1.5}, {"volume_id": "v"}, domain="cinder"),
    "pod": {"domain": "pods", "pod": {"metadata": METADATA, "spec": POD_SPEC}},
    "machine": {
        "domain": "machines",
        "machine": {"metadata": METADATA, "spec": {"machineClassRef": {"name": "c"}}},
    },
    "short pod": {
        "domain": "pods",
        "instance": "n",
        "needs": {
            "name": "n",
            "requests": {"cpu": "1", "memory": "1Gi"},
            "node_affinity": [TERM],
            "tolerations": TOLERATIONS,
            "unsupported": ["u"],
        },
        "options": OPTIONS,
        "notes": ["n"],
    },
}


@st.composite
def bodies(draw):
    body = {"": json.loads(json.dumps(FORMATS[draw(st.sampled_from(sorted(FORMATS)))]))}
    for *parents, key in draw(st.lists(st.sampled_from([*paths(body)][1:]), max_size=3)):
        try:
            parent = body
            for name in parents:
                parent = parent[name]
            parent[key] = draw(st.sampled_from([*replacements(parent[key]), None]))
        except (LookupError, TypeError):
            continue  # An earlier replacement removed it.
    return body[""]


def check(body):
    message = decode("request", json.dumps(body).encode())
    if not isinstance(message.body, Request):
        return False
    record, _ = encode(step(Core(build.host("a")).state, message, 0)[0], "default", 1)
    captured = read_message("request", json.loads(json.dumps(journal_line(record)["body"])))
    assert dump_request(record.request()) == dump_request(message.body)
    assert captured.body == record.request()
    return True


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_reads_back_with_any_one_field_at_a_limit(name):
    assert check(FORMATS[name])
    assert sum(map(check, mutations(FORMATS[name]))) > 20


@given(bodies())
@example(FORMATS["short"] | {"notes": ["n"] * FEW, "zome": "az-a"})
@example(FORMATS["short pod"] | {"notes": ["n"] * FEW, "projekt": "p"})
@example(FORMATS["short"] | {"notes": ["Ignored unknown field"] * (FEW + 40), "zome": "az-a"})
@settings(max_examples=300)
def test_whatever_is_accepted_reads_back(body):
    check(body)


def test_a_full_list_of_notes_keeps_its_warning_and_one_more_note_is_refused():
    core = Core(build.host("a"))
    placed = core.send(build.request(notes=["n"] * FEW, zome="az-a"))
    assert placed["warnings"][FEW:] == ["Ignored unknown field 'zome'; did you mean 'zone'?"]
    assert core.records[0].request().notes == tuple(placed["warnings"])
    refused = core.send(build.request(notes=["n"] * (FEW + 1)))
    assert (refused["outcome"], refused["field"]) == ("rejected", "notes")
