"""The check at commit: whatever a pipeline chooses, no host is overbooked."""

import random

import pytest

from moorage.engine.filters.capacity import HasEnoughCapacity
from moorage.engine.filters.nodes import NodeCapacity
from moorage.engine.objects.free import DEFAULT_VIEW
from moorage.engine.step import Filter
from moorage.model.decision import Check
from moorage.model.objects import Change
from moorage.model.resources import NOTHING
from moorage.services.runtime.metrics import StateCollector
from moorage.wire.objects import read_object
from tests.reservations.ledger import FLAVORS, ID, V1, batch, terms
from tests.support.build import failover, flavor, host, obj, pipeline, request, slot, step, vm
from tests.support.core import Core


@pytest.fixture
def broken_filter(monkeypatch):
    for kind in (HasEnoughCapacity, NodeCapacity):
        monkeypatch.setattr(kind, "keep", lambda _, run: run.candidates.all())


def refusals(core):
    metrics = StateCollector(lambda: core.state, lambda: core.now).collect()
    (counter,) = (one for one in metrics if one.name == "moorage_overbookings_refused")
    return counter.samples[0].value


def assert_refused(core, body):
    before = {kind: dict(objects) for kind, objects in core.state.by_kind.items()}
    counted, answer = refusals(core), core.send(body)
    assert (answer["outcome"], answer["cause"], answer["hosts"]) == ("failed", "overbooking", [])
    assert (core.state.by_kind, refusals(core)) == (before, counted + 1)
    return answer


def test_a_broken_capacity_filter_overbooks_nothing(broken_filter):
    core, draw = Core(*(host(name, 16, 64) for name in "abc"), hold_candidates=2), random.Random(1)
    outcomes = set()
    for number in range(200):
        answer = core.send(request(f"vm{number}", draw.choice([1, 4, 8]), draw.choice([2, 16, 40])))
        outcomes.add(answer["outcome"])
        if answer["host"] and draw.random() < 0.5:
            core.event("vm.landed", f"vm{number}", host=answer["host"])
        core.event("vm.deleted", f"vm{draw.randrange(number + 1)}")
        for name in "abc":
            state = core.state
            there = [
                *state.index.reservations_on[name].values(),
                *state.index.vms_on[name].values(),
            ]
            assert sum(one.size.cpu for one in there) <= 16
            assert sum(one.size.memory for one in there) <= 64 * 2**30
    assert outcomes == {"placed", "failed"}


def test_the_refusal_names_the_host_and_the_size(broken_filter):
    answer = assert_refused(Core(host("a", 2, 64)), request())
    assert "chose a, but the check at commit found no room there" in answer["explanation"]
    assert "4 vCPUs and 16 GiB" in answer["explanation"]


@pytest.mark.parametrize(
    ("taken_by", "fields"),
    [
        (slot("s", "a", 4, 16, project="other"), {"project": "p1", "specs": V1}),
        (
            slot("s", "a", 4, 16),
            {"project": "p1", "specs": V1, "options": {"lock_reservations": True}},
        ),
        (failover("f", "a", 4, 16, protects=["other"]), {"intent": "evacuate"}),
        (failover("f", "a", 4, 16, protects=["vm"]), {}),
        (failover("f", "a", 4, 16), {"options": {"skip_inflight": True}}),
    ],
)
def test_room_that_is_reserved_for_others_is_not_taken(broken_filter, taken_by, fields):
    assert_refused(Core(host("a", 4, 16), taken_by), request(**fields))


@pytest.mark.parametrize(
    ("taken_by", "fields"),
    [
        (slot("s", "a", 4, 16), {"project": "p1", "specs": V1}),
        (failover("f", "a", 4, 16, protects=["vm"]), {"intent": "evacuate"}),
    ],
)
def test_room_that_is_reserved_for_the_vm_is_taken(taken_by, fields):
    assert Core(host("a", 4, 16), taken_by).send(request(**fields))["held"] == ["a"]


def test_a_vm_that_asks_again_for_more_than_its_slot_has_noted_blocks_all_of_it():
    core = Core(host("a", 64, 64), slot("s", "a", 4, 16))
    for gib in (16, 64):
        assert core.send(request(gib=gib, specs=V1, project="p1"))["held"] == ["a"]
    assert core.free_gib() == {"a": 0}
    assert core.send(request("other", gib=1))["outcome"] == "no_host"


@pytest.mark.parametrize(
    "params", [{"ignoreAllocations": True}, {"ignoredReservationTypes": ["InFlightReservation"]}]
)
def test_a_slot_is_never_exempt_whatever_its_pipeline_ignores(params):
    core = Core(host("a", 64, 96, used=(0, 32)), *FLAVORS)
    core.send(request(gib=32))
    lenient = pipeline(
        core.state.policy.slot_pipeline("v1"), [step("filter_has_enough_capacity", **params)]
    )
    core.state.apply(
        Change(core.state.pipelines[lenient["metadata"]["name"]], read_object(lenient))
    )
    assert core.send(batch(terms(64)))["cause"] == "undecided"
    assert core.free_gib() == {"a": 32}


def test_a_refused_decision_leaves_the_earlier_hold(broken_filter):
    core = Core(host("a", 4, 16))
    core.send(request())
    assert_refused(core, request(cpu=8))
    assert core.held("vm") == ["a"]


def test_an_expired_hold_is_checked_before_it_is_taken_again(broken_filter):
    core = Core(host("a", 4, 16))
    core.send(request("first"))
    core.now += 901
    assert core.send(request("second"))["held"] == ["a"]
    assert_refused(core, request("first"))


def test_an_evacuations_hold_does_not_carry_failover_room_over_to_a_migration(broken_filter):
    core = Core(host("a", 4, 16), failover("f", "a", 4, 16, protects=["vm"]))
    core.send(request(intent="evacuate"))
    assert_refused(core, request(intent="live_migration"))


@pytest.mark.parametrize("cache", ["column", "running"])
def test_a_wrong_cache_costs_one_request_and_is_repaired(cache):
    core = Core(host("a", 8, 32, used=(8, 32)), host("b", 8, 32, used=(4, 16)))
    if cache == "column":
        core.state.fleet.free(DEFAULT_VIEW).base[:, 0] = 2**40
    else:
        core.state._running["a"] = NOTHING
    assert_refused(core, request(force_hosts=["a"]))
    assert core.send(request(force_hosts=["a"]))["outcome"] == "no_host"


def test_a_plugin_that_claims_to_check_capacity_is_not_trusted():
    class Optimist(Filter):
        name = "optimist"
        keeps = Check.CAPACITY

        def keep(self, run):
            return None

    core = Core(host("a", 2, 8), pipeline("p", ["optimist"]), steps=[Optimist])
    assert_refused(core, request(pipeline="p"))


def test_an_exempt_decision_is_not_checked_and_says_so():
    core = Core(host("a", 2, 8), pipeline("p", ["filter_status_conditions"]))
    answer = core.send(request(pipeline="p"))
    assert (answer["held"], answer["exempt"], refusals(core)) == (["a"], ["capacity"], 0)


def test_a_type_of_reservation_that_the_pipeline_ignores_is_free_at_commit_too():
    spec = {"type": "Other", "targetHost": "a", "resources": {"cpu": "4", "memory": "16Gi"}}
    lenient = step("filter_has_enough_capacity", ignoredReservationTypes=["Other"])
    core = Core(host("a", 4, 16), obj("Reservation", "r", spec), pipeline("p", [lenient]))
    assert core.send(request(pipeline="p"))["held"] == ["a"]


def pod(name, cpu):
    return {"domain": "pods", "instance": name, "needs": {"requests": {"cpu": cpu}}}


def test_a_node_is_not_overbooked(broken_filter):
    status = {"allocatable": {"cpu": "2"}, "conditions": [{"type": "Ready", "status": "True"}]}
    core = Core(obj("Node", "n", status=status), domains=("nova", "pods"))
    assert core.send(pod("first", "1500m"))["held"] == ["n"]
    assert core.send(pod("first", "2"))["held"] == ["n"]
    assert_refused(core, pod("second", "1m"))


def test_a_slot_is_not_placed_without_room(broken_filter):
    core = Core(host("a", 8, 32), FLAVORS[0])
    receipt = core.send(batch(terms(64)))
    assert (receipt["outcome"], receipt["cause"], refusals(core)) == ("rejected", "undecided", 1)
    core.send(batch(terms(64, allowRejection=False)))
    assert "check at commit" in core.state.commitments[f"commitment-{ID}"].condition.message
    assert (core.state.reservations, refusals(core)) == ({}, 2)


def join(core):
    event = {"type": "failover.joined", "instance": "vm", "reservation": "f", "host": "b"}
    return core.send(event | {"vcpus": 4, "memory_mb": 16_384, "needed": 1})


def test_a_failover_reservation_is_not_placed_without_room(broken_filter):
    core = Core(host("a"), host("b", 2, 8), flavor("f", 4, 16))
    core.send({"type": "object.applied", "object": vm("vm", "a", "f")})
    assert (join(core)["cause"], core.state.reservations, refusals(core)) == ("undecided", {}, 1)


def test_a_failover_reservation_does_not_take_the_room_of_its_vms_own_hold():
    core = Core(host("a"), host("b", 4, 16), flavor("f", 4, 16))
    core.send({"type": "object.applied", "object": vm("vm", "a", "f")})
    core.send(request(intent="live_migration", ignore_hosts=["a"]))
    assert (join(core)["cause"], core.free_gib()["b"], refusals(core)) == ("outdated", 0, 0)
