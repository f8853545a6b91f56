"""The quick readers give what the pydantic models give, for good input and for bad."""

import json
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field

from moorage.model.errors import InvalidInputError
from moorage.model.message import Unreadable
from moorage.wire.fields import parse_message, validated
from moorage.wire.inbound import decode, read_message, read_request
from moorage.wire.objects import (
    CODECS,
    dump_object,
    hypervisor,
    kind_of,
    read_dumped_object,
    read_object,
    reservation,
    vm,
)
from moorage.wire.quick_reader import QuickReader
from moorage.wire.requests.formats import read_quickly
from moorage.wire.requests.hook import for_the_queue, read_hook_call, read_plain_boot
from tests.support import build
from tests.wire.mutations import mutations

# Of the wrong type, or with what only one of the two libraries might let through.
ODD = (None, True, 1, 1.0, float("nan"), "1", "a\n", "\x7f", "\ud800", 'a"b', [], {}, ["x"])
ODD += ("2030-01-31T12:00:00.1234567Z", "2030-02-31T12:00:00Z")
GROUP = {"policy": "affinity", "members": ["m"], "hosts": ["a"]}
IMAGE = {"id": "i", "disk_format": "raw"}
PROPERTIES = {"img_hv_type": "kvm", "hw_numa_nodes": 2, "os_distro": "debian"}
DESTINATION = {"host": "a", "aggregates": ["x, y"], "forbidden_aggregates": ["z"]}
REFUSAL = {"stage": "filters", "removals": [{"step": "s", "message": "m", "hosts": ["a"]}]}
COMMON = {
    "options": {"max_candidates": 3, "vetted": True},
    "pipeline": "p",
    "domain": "nova",
    "nova": {"checked_at": 5, "free": {"a": [1, 2]}, "limit_reached": 1, "refusal": REFUSAL},
}
NOVA = build.nova_request(
    hosts={"a": 1.5, "b": 2},
    specs={"trait:X": "required"},
    hints={"source_host": ["b"], "same_host": ["vm2"], "_nova_check_type": []},
    availability_zone="az-a",
    image=build.wrapped(IMAGE | {"properties": build.wrapped(PROPERTIES)}),
    instance_group={"uuid": "g", "_rules": {"max_server_per_host": "2"}, **GROUP},
    requested_destination=DESTINATION,
    pci_requests=build.wrapped({"requests": [build.wrapped({"alias_name": None})]}),
    requested_resources=[{}],
    force_nodes=["a.node"],
    ignore_hosts=["c"],
    is_bfv=True,
    body=COMMON,
)
SHORT = build.request(
    specs={"trait:X": "required"},
    project="p",
    zone="az-a",
    intent="resize",
    group={"id": "g", "max_server_per_host": 2, **GROUP},
    image=IMAGE | {"properties": PROPERTIES},
    image_hypervisor_type="kvm",
    hosts=["a", "b"],
    weights_in_order=[1.5, 2],
    forced=["a"],
    destination=DESTINATION,
    scheduler_hints={"same_host": ["vm2"]},
    unchecked=["u"],
    notes=["n"],
    num_instances=2,
    **COMMON,
)
TIME = "2030-01-31T12:00:00.5Z"
SIZE = build.resources(1, 2)
PROFILE = {"flavor": {"vcpus": 1, "memoryMB": 2}, "image": {"id": "i"}, "groupPolicy": "affinity"}
CLAIM = {"allocations": [{"provider": "a", "resource": "VGPU", "amount": 1}]}
VM_SPEC = {"host": "a", "project": "p", "flavor": "f", "group": "g", "maxServerPerHost": 2}
VM_STATUS = {"since": TIME, "seen": True, "origins": ["b"], "state": "SHUTOFF", "claim": CLAIM}
HOLD = build.hold("h", "a", 1, 2, "vm", endTime=TIME, claim=CLAIM)
HOLD["spec"]["inFlightReservation"] |= {"flavor": "f", "profile": PROFILE, "claimedAt": TIME}
OBJECTS = {
    "VM": build.obj(
        "VirtualMachine",
        "vm",
        VM_SPEC | {"resources": SIZE | {"VGPU": 1}, "profile": PROFILE},
        VM_STATUS | {"counted": SIZE, "resizeSource": {"host": "b", "resources": SIZE}},
    ),
    "host": build.host(
        "a",
        listed=["vm"],
        spec={"customTraits": ["Y"], "allowedProjects": ["p"]},
        traits=["X"],
        aggregates=[{"uuid": "u", "metadata": {"k": "v"}}],
        conditions=[{"type": "Ready", "status": "True", "lastTransitionTime": TIME}],
        effectiveCapacity=SIZE,
        novaService={"disabled": True, "reportedAt": TIME},
        hypervisorVersion=8,
        cpuInfo={"model": "m"},
    ),
    "hold": HOLD,
    "slot": build.slot("s", "a", 1, 2, confirmed={"vm": (1, 1)}),
    "failover": build.failover("f", "a", 1, 2, protects=["vm"]),
}
READERS = {
    "VirtualMachine": vm.QUICK,
    "Hypervisor": hypervisor.QUICK,
    "Reservation": reservation.QUICK,
}


def outcome(read, *arguments):
    """As text, so that 1 and 1.0 differ, and two errors with the same words do not."""
    try:
        found = read(*arguments)
    except InvalidInputError as invalid:
        return str(invalid)
    body = getattr(found, "body", None)
    return f"{body.error} {body.instance}" if isinstance(body, Unreadable) else repr(found)


@pytest.mark.parametrize("message", [NOVA, SHORT], ids=["nova", "short"])
def test_a_request_with_any_one_field_changed(message):
    quick = 0
    for body in (*(message | {key: {}} for key in ("pod", "machine", "type")), message):
        data = json.dumps(body).encode()
        assert outcome(decode, "request", data) == outcome(read_message, "request", body)
    for body in mutations(message, ODD):
        for data in {
            json.dumps(body).encode(),
            json.dumps(body).replace("\\u007f", "\x7f").encode(),
        }:
            if read_quickly(data):
                quick += 1
                assert repr(read_quickly(data)) == repr(read_request(parse_message(data))), data
    assert read_quickly(json.dumps(message).encode())
    assert quick > 200


def test_a_bad_deadline_is_reported_with_its_vm():
    refused = decode("request", json.dumps(SHORT).encode(), deadline="soon").body
    assert (refused.instance, refused.error.problems[0].field) == ("vm", "deadline")


def test_the_hook_passes_on_the_same_after_one_pass_as_after_all_its_checks():
    barred = NOVA | {"options": {"limit_to_request": False}}
    moving = build.nova_request(hosts=["a"], hints={"_nova_check_type": ["evacuate"]})
    assert [read_plain_boot(json.dumps(one).encode()) for one in (barred, moving)] == [None, None]
    quick = 0
    for body in mutations(NOVA, ODD):
        if call := read_plain_boot(data := json.dumps(body).encode()):
            quick += 1
            checked = read_hook_call(parse_message(data), lambda _: ())
            assert (call.instance, call.offered, "") == checked[1:4]
            assert for_the_queue(call.with_option("shadow")) == for_the_queue(
                checked.with_option("shadow")
            )
    assert quick > 200


@pytest.mark.parametrize("name", OBJECTS)
def test_an_object_with_any_one_field_changed(name):
    def by_the_model(document):
        return validated(CODECS[kind_of(document)].document, document).value()

    original, quick = OBJECTS[name], 0
    reader = READERS[original["kind"]]
    for document in mutations(original, ODD):
        assert outcome(read_object, document) == outcome(by_the_model, document), document
        quick += reader.from_parsed(document) is not None
    assert quick > 50
    dumped = json.dumps(dump_object(read_object(original)), separators=(",", ":")).encode()
    assert reader.from_json(dumped)
    assert read_dumped_object(dumped) == by_the_model(original)


def test_vms_of_two_flavors_with_the_same_figures_keep_their_own_names():
    records = [build.vm("vm", "a", name, profile=PROFILE) for name in ("f", "g", "f")]
    assert [read_object(one).profile.flavor.name for one in records] == ["f", "g", "f"]


@pytest.mark.parametrize("rule", [Field(multiple_of=2), AfterValidator(abs)])
def test_a_rule_that_a_struct_would_ignore_is_a_fault(rule):
    class Model(BaseModel):
        number: Annotated[int, rule]

    with pytest.raises(TypeError, match="cannot enforce"):
        QuickReader(Model, ()).from_json(b'{"number": 1}')
