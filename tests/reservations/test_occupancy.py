"""VMs in slots, and hosts that are oversubscribed."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.model.resources import GIB
from moorage.reservations.commitments.eviction import victim
from moorage.reservations.usage import miscounted
from moorage.services.controllers.commitments import (
    CommitmentController,
    OversubscriptionController,
)
from moorage.services.runtime.metrics import Metrics
from moorage.settings.controllers import ControllerSettings
from tests.reservations.ledger import FLAVORS, Ledger, quota, terms, vm_request
from tests.support.build import failover, host, slot


def committed(gib=64, hosts=1, **policy):
    ledger = Ledger(*FLAVORS, *(host(f"h{n + 1}") for n in range(hosts)), **policy)
    ledger.commit(terms(gib))
    return ledger


def occupants(ledger):
    return {
        instance: (one.host, "confirmed" if one.is_confirmed(instance) else "pending")
        for one in ledger.state.index.slots_of_commitment["first-1"].values()
        for instance in one.assigned
    }


@pytest.mark.parametrize(
    ("confirmed", "pending", "block"), [(16, 0, 48), (16, 32, 48), (48, 32, 32), (80, 0, 0)]
)
def test_what_a_slot_of_64_blocks(confirmed, pending, block):
    vms = {"confirmed": {"a": (1, confirmed)}, "pending": {"b": (1, pending)}}
    assert Ledger(host("h1"), slot("s", "h1", 16, 64, **vms)).free_gib() == {"h1": 256 - block}


def test_a_vm_of_32_takes_the_room_of_48_among_16_48_and_64():
    ledger = Ledger(host("h1"), *(slot(f"s{gib}", "h1", 16, gib) for gib in (16, 48, 64)))
    ledger.send(vm_request("a"))
    assert list(ledger.state.index.slots_of_vm["a"]) == ["s48"]


def test_a_vm_counts_once_from_its_placement_to_its_deletion():
    ledger = committed()
    for _ in range(2):
        ledger.send(vm_request("a"))
        assert (occupants(ledger), ledger.free_gib()) == ({"a": ("h1", "pending")}, {"h1": 192})
    ledger.apply(host("h1", used=(8, 32), listed=["a"]))
    assert (occupants(ledger), ledger.free_gib()) == ({"a": ("h1", "confirmed")}, {"h1": 192})
    ledger.event("vm.deleted", "a")
    assert ledger.free_gib() == {"h1": 192}
    ledger.apply(host("h1"))
    assert (occupants(ledger), ledger.free_gib(), ledger.sizes()) == ({}, {"h1": 192}, [64])


def test_pending_vms_keep_their_room_in_an_unlocked_slot():
    ledger = committed(256)
    outcomes = [ledger.send(vm_request(f"vm{n}", 64))["outcome"] for n in range(5)]
    assert outcomes == ["placed"] * 4 + ["no_host"]


def test_a_project_with_slots_everywhere_sees_the_same_room_as_one_with_a_few():
    ledger = Ledger(FLAVORS[0], *(host(f"h{n}") for n in range(3)))
    ledger.commit(terms(24 * 32))
    assert all(ledger.send(vm_request(f"vm{n}"))["host"] for n in range(24))
    assert ledger.send(vm_request("one-too-many"))["outcome"] == "no_host"
    assert ledger.send(vm_request("vm7"))["hosts"] == ledger.held("vm7") != []
    ledger.event("hold.released", "vm7")
    assert ledger.send(vm_request("theirs", project="p2"))["outcome"] == "no_host"
    assert ledger.send(vm_request("ours"))["outcome"] == "placed"


@pytest.mark.parametrize("ending", ["hold.released", "vm.deleted", "expiry"])
def test_a_pending_vm_leaves_with_its_hold(ending):
    ledger = committed()
    ledger.send(vm_request("a"))
    ledger.wait(901) if ending == "expiry" else ledger.event(ending, "a")
    assert occupants(ledger) == {}


def test_a_pending_vm_without_a_hold_gets_the_grace_period():
    ledger, controller = committed(), CommitmentController()
    ledger.send(vm_request("a", options={"skip_inflight": True}))
    ledger.wait(900), ledger.control(controller)
    assert occupants(ledger) == {"a": ("h1", "pending")}
    ledger.wait(1), ledger.control(controller)
    assert occupants(ledger) == {}


@pytest.mark.parametrize("option", ["read_only", "shadow", "skip_committed_resource_tracking"])
def test_some_requests_are_not_tracked(option):
    ledger = committed()
    ledger.send(vm_request("a", options={option: True}))
    assert occupants(ledger) == {}
    untracked = committed(slot_tracking=False)
    untracked.send(vm_request("a"))
    assert occupants(untracked) == {}


def test_a_vm_that_is_built_on_an_alternate_enters_the_slot_there():
    ledger = committed(512, hosts=2)
    hosts = ledger.send(vm_request("a"))["hosts"]
    ledger.event("vm.landed", "a", host=hosts[1])
    assert (occupants(ledger), ledger.oversubscribed()) == ({"a": (hosts[1], "confirmed")}, [])


def test_a_used_up_commitment_takes_no_vm_unless_the_vm_needed_its_room():
    ledger = Ledger(*FLAVORS, host("h1", gib=128))
    ledger.boot("old", 32)
    ledger.commit(terms(32), terms(cores=8, uuid="cores-too"))
    ledger.boot("b"), ledger.boot("c")
    assert occupants(ledger) == {}
    ledger.boot("d")
    assert (occupants(ledger), ledger.oversubscribed()) == ({"d": ("h1", "confirmed")}, [])


def test_a_slot_moves_along_with_its_only_vm_if_there_is_room():
    for gib, expected in ((64, {"a": ("h2", "confirmed")}), (63, {})):
        ledger = committed()
        ledger.boot("a")
        ledger.apply(host("h2", gib=gib))
        ledger.event("vm.landed", "a", host="h2")
        assert (occupants(ledger), ledger.oversubscribed()) == (expected, [])


def test_a_shared_slot_stays_when_one_vm_moves():
    ledger = committed()
    ledger.boot("a"), ledger.boot("b")
    ledger.apply(host("h2"))
    ledger.event("vm.landed", "a", host="h2")
    assert occupants(ledger) == {"b": ("h1", "confirmed")}


def test_a_vm_between_two_inventories_keeps_its_slot():
    ledger = committed()
    ledger.send(vm_request("a"))
    ledger.observe(*FLAVORS, host("h1", used=(8, 32), listed=["a"]), host("h2"))
    ledger.send(vm_request("a", intent="live_migration", ignore_hosts=["h1"]))
    ledger.observe(*FLAVORS, host("h1"), host("h2"))
    assert occupants(ledger) == {"a": ("h1", "confirmed")}
    ledger.observe(*FLAVORS, host("h1"), host("h2", used=(8, 32), listed=["a"]))
    assert (occupants(ledger), ledger.free_gib()) == (
        {"a": ("h2", "confirmed")},
        {"h1": 256, "h2": 192},
    )


def test_a_resized_vm_has_its_new_size_in_the_slot():
    ledger = committed(128)
    ledger.boot("a")
    ledger.send(vm_request("a", 64, intent="resize"))
    ledger.event("vm.resized", "a", host="h1"), ledger.event("vm.resize_confirmed", "a")
    assert ledger.slots()[0].assigned["a"].size.memory == 64 * GIB
    assert ledger.free_gib() == {"h1": 128}


def test_decisions_are_classed_by_the_part_of_commitments():
    def classed(ledger, *args, **fields):
        return ledger.send(vm_request("x", *args, **fields) | {"options": {"read_only": True}})[
            "cr_slot"
        ]

    ledger = committed()
    ledger.apply(host("h2", gib=32))
    assert classed(ledger, project="p2") == classed(ledger, 999, 1, project="p2") == "no_cr"
    assert classed(ledger) == "slot_used"
    assert classed(ledger, ignore_hosts=["h1"]) == "slot_missed"
    assert classed(ledger, 64, ignore_hosts=["h1"]) == "slot_blocked"
    assert classed(ledger, 257, 1) == "slot_exhausted"
    ledger.boot("a", 64)
    assert (classed(ledger), classed(ledger, 999, 1)) == ("no_cr", "cr_exhausted")


def test_the_victim_is_the_smallest_empty_slot_and_then_the_emptiest_but_never_a_full_one():
    ledger = Ledger(
        host("h1", used=(0, 300)),
        slot("empty-large", "h1", 4, 32),
        slot("empty-small-wide", "h1", 8, 16),
        slot("empty-small", "h1", 4, 16),
        slot("half", "h1", 8, 32, confirmed={"a": (4, 16)}),
        slot("mostly-empty", "h1", 16, 64, confirmed={"b": (4, 16)}),
        slot("full", "h1", 8, 16, confirmed={"c": (1, 16)}),
        failover("failover", "h1", 1, 1),
    )
    order = []
    while found := victim(ledger.state, ledger.state.hosts["h1"]):
        order.append(found.name)
        ledger.send({"type": "slot.evicted", "slot": found.name, "host": "h1"})
    assert order == ["empty-small", "empty-small-wide", "empty-large", "mostly-empty", "half"]


def test_two_controllers_evict_one_slot_every_three_minutes():
    ledger, metrics = committed(256), Metrics()
    ledger.apply(host("h1", used=(0, 200))), ledger.apply(host("h2", gib=128))
    one, other = (OversubscriptionController(ControllerSettings(), m) for m in (metrics, Metrics()))
    history = []
    for _ in range(8):
        ledger.propose(
            *one.propose(ledger.state, ledger.now), *other.propose(ledger.state, ledger.now)
        )
        history.append([slot.host for slot in ledger.slots()].count("h1"))
        if len(history) == 1:
            labels = {"host": "h1", "az": "az-a", "resource": "memory"}
            name = "moorage_committed_resource_host_oversubscribed"
            assert metrics.registry.get_sample_value(name, labels) == 200 * GIB
        ledger.wait(60)
    assert history == [2, 2, 2, 1, 1, 1, 1, 0]
    assert [slot.host for slot in ledger.slots()] == ["h2", ""]
    assert ledger.commitment().reason == "Reserving"


def test_eviction_can_be_switched_off():
    ledger = committed(256)
    ledger.apply(host("h1", used=(0, 200)))
    controller = OversubscriptionController(ControllerSettings(slot_eviction=False), Metrics())
    assert [controller.propose(ledger.state, now) for now in (0, 999)] == [[], []]


_STEPS = st.tuples(
    st.sampled_from(["place", "land", "release", "delete", "commit", "wait"]),
    st.integers(0, 5),
    st.sampled_from(["p1", "p2"]),
)


@settings(max_examples=60)
@given(st.lists(_STEPS, min_size=10, max_size=40))
def test_no_history_oversubscribes_a_host_or_loses_count(steps):
    ledger = Ledger(FLAVORS[0], host("h1", gib=96), host("h2", gib=64), quota(ram=999))
    for action, number, project in steps:
        instance = f"{project}-{number}"
        if action == "place" and not ledger.state.hosts_running(instance):
            ledger.send(vm_request(instance, project=project))
        elif action == "land" and (held := ledger.held(instance)):
            ledger.event("vm.landed", instance, host=held[0])
        elif action in {"release", "delete"}:
            ledger.event({"release": "hold.released", "delete": "vm.deleted"}[action], instance)
        elif action == "commit":
            ledger.commit(terms(32 * number, f"of-{project}-", projectID=project))
        elif action == "wait":
            ledger.wait(500)
        assert ledger.oversubscribed() == []
        assert ledger.control(CommitmentController()) == []
        stored = ledger.state.quotas["quota-p1-az-a"].total_usage
        for right in miscounted(ledger.state, "p1", ledger.now):
            assert {k: n for k, n in getattr(right, "total_usage", stored).items() if n} == {
                k: n for k, n in stored.items() if n
            }
