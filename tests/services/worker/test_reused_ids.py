"""A message id that comes again: a repeat gets the stored answer, and anything else is rejected."""

import json

import pytest

from moorage.services.worker.batch import Batch
from moorage.store.journal import LookedUp
from moorage.wire.inbound import decode, kind_of_message
from tests.reservations.ledger import batch, terms
from tests.support.build import flavor, host, nova_request, request, storage_request
from tests.support.core import Core

LANDED = {"type": "vm.landed", "instance": "vm", "host": "a"}
QUOTA = {"type": "quota.replaced", "project": "p1", "items": []}
EVICTION = {"type": "slot.evicted", "slot": "s1", "host": "a"}
FLAVOR = {"type": "object.applied", "object": flavor("f", 1, 1)}


def answers(*bodies):
    core = Core(host("a"))
    applied = Batch(core.state, 1, LookedUp(core.now, {}, {}))
    messages = [decode(kind_of_message(one), json.dumps(one).encode(), "m") for one in bodies]
    return [json.loads(applied.add(message).reply) for message in messages]


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        (request("x"), request("y"), "create request for x, and this is the create request for y"),
        (request("x"), {"instance": "y"}, "create request for x, and this is the request for y"),
        ({"instance": "x"}, request("y"), "request for x, and this is the create request for y"),
        (request(), request(intent="resize"), "this is the resize request for vm"),
        (request(), storage_request({"a": 0}, domain="cinder"), "this is the cinder request"),
        (request(), LANDED, "create request for vm, and this is the vm.landed event for vm"),
        (LANDED, request(), "vm.landed event for vm, and this is the create request for vm"),
        (LANDED, LANDED | {"type": "vm.deleted"}, "this is the vm.deleted event for vm"),
        ({"type": "vm.landed"}, request(), "to the event, and this is the create request for vm"),
        ({"instance": "vm"}, LANDED, "to the request for vm, and this is the vm.landed event"),
        (batch(terms(32)), batch(terms(32, "another1")), "commitments.changed event for another1"),
        (QUOTA, QUOTA | {"project": "p2"}, "for p1, and this is the quota.replaced event for p2"),
        (EVICTION, EVICTION | {"slot": "s2"}, "for s1, and this is the slot.evicted event for s2"),
        (FLAVOR, FLAVOR | {"object": flavor("g", 1, 1)}, "object.applied event for Flavor g"),
    ],
)
def test_another_message_is_rejected_and_the_first_keeps_its_answer(first, second, names):
    answer, rejection, again = answers(first, second, first)
    assert (rejection["outcome"], rejection["field"]) == ("rejected", "message_id")
    assert names in rejection["explanation"]
    assert (rejection["message_id"], again) == ("m", answer)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (request(), request(cpu=8)),
        (request(), nova_request(hosts=["a"])),
        (request(), {"garbled": True}),
        ({"instance": "vm"}, request()),
        (LANDED, LANDED | {"host": "b"}),
    ],
)
def test_what_may_be_a_repeat_gets_the_stored_answer(first, second):
    answer, again = answers(first, second)
    assert again == answer


def test_a_worker_rejects_a_reused_id_and_holds_nothing_for_it(stack):
    stack.fleet(host("a", gib=32))
    stack.worker().ready()
    client = stack.client()
    first = client.call(request("x"), message_id="m")
    for _ in range(2):
        rejection = client.call(request("y"), message_id="m")
        assert (rejection["outcome"], rejection["request"]["instance"]) == ("rejected", "y")
        assert "'m' belongs to the create request for x" in rejection["explanation"]
    assert client.call(request("x"), message_id="m") == first
    assert client.call(request("z"))["outcome"] == "placed"
