"""The rule for what is free, row by row, and the quota filter."""

import pytest

from tests.support.build import failover, hold, host, obj, pipeline, request, resources, slot, step
from tests.support.core import START, Core

OWN = {"project": "p1", "specs": {"quota:hw_version": "v1"}}


def largest_gib(*reservations, used=0, **fields):
    """The most memory that a VM can get on a host of 100 GiB."""
    only = pipeline("only", ["filter_has_enough_capacity"])
    core = Core(only, host("h", 1_000, 100, used=(0, used)), *reservations)
    asked = (core.ask(request(gib=gib, pipeline="only", **fields)) for gib in range(100, 0, -1))
    return next((one["request"]["memory_mb"] // 1024 for one in asked if one["hosts"]), 0)


@pytest.mark.parametrize(
    ("confirmed", "pending", "block"),
    [(0, 0, 64), (16, 0, 48), (16, 32, 48), (48, 32, 32), (80, 0, 0)],
)
def test_a_settled_slot_blocks_what_its_vms_do_not_use(confirmed, pending, block):
    filled = slot("s", "h", 1, 64, confirmed={"c": (0, confirmed)}, pending={"p": (0, pending)})
    assert largest_gib(filled) == 100 - block


def test_an_unlocked_slot_blocks_only_other_pending_vms():
    own = slot("s", "h", 1, 64, pending={"other": (1, 8), "vm": (1, 16)})
    assert largest_gib(own, **OWN) == 92


@pytest.mark.parametrize(
    ("changes", "fields"),
    [
        ({"ready": False}, {}),
        ({"project": "p2"}, {}),
        ({"group": "v2"}, {}),
        ({"group": ""}, {"specs": {}}),
        ({}, {"options": {"lock_reservations": True}}),
        ({}, {"intent": "reserve_for_committed_resource"}),
    ],
)
def test_a_slot_stays_locked(changes, fields):
    assert largest_gib(slot("s", "h", 1, 64, **changes), **(OWN | fields)) == 36


def test_a_moving_slot_blocks_in_full_on_both_hosts():
    for ends in ({"targetHost": "other"}, {"targetHost": ""}):
        assert largest_gib(slot("s", "h", 1, 64, confirmed={"c": (1, 16)}, **ends)) == 36


def test_empty_hosts_lose_their_allocation_but_not_their_reservations():
    reservations = [slot("s", "h", 1, 40, confirmed={"c": (1, 30)}), hold("x", "h", 1, 5, "other")]
    assert largest_gib(*reservations, used=30, options={"assume_empty_hosts": True}) == 55


@pytest.mark.parametrize(
    ("fields", "ready", "expected"),
    [
        ({}, True, 60),
        ({"intent": "evacuate"}, True, 100),
        ({"intent": "evacuate", "options": {"lock_reservations": True}}, True, 100),
        ({"intent": "evacuate"}, False, 60),
        ({"intent": "evacuate", "instance": "stranger"}, True, 60),
        ({"intent": "reuse_failover_reservation", "instance": "stranger"}, True, 100),
    ],
)
def test_failover_room_is_only_for_evacuating_members(fields, ready, expected):
    assert (
        largest_gib(failover("f", "h", 1, 40, protects=["vm"], ready=ready), **fields) == expected
    )


def test_a_hold_is_not_counted_on_top_of_the_reservation_that_covers_it():
    evacuee = hold("x", "h", 1, 30, "m", intent="evacuate")
    assert largest_gib(failover("f", "h", 1, 40, protects=["m"]), evacuee) == 60
    assert (
        largest_gib(slot("s", "h", 1, 40, pending={"m": (1, 30)}), hold("x", "h", 1, 30, "m")) == 60
    )


def test_an_ignored_type_neither_blocks_nor_covers():
    reservations = [slot("s", "h", 1, 40, pending={"m": (1, 30)}), hold("x", "h", 1, 30, "m")]
    options = {"ignored_reservation_types": ["CommittedResourceReservation"]}
    assert largest_gib(*reservations, options=options) == 70


def test_own_and_expired_holds_do_not_exist():
    assert largest_gib(hold("x", "h", 1, 30, "vm")) == 100
    assert largest_gib(hold("x", "h", 1, 30, "other", endTime=START - 1)) == 100
    assert largest_gib(hold("x", "h", 1, 30, "other", endTime=START)) == 70


def test_a_reservation_of_unknown_type_blocks_its_size():
    spec = {"type": "Maintenance", "targetHost": "h", "resources": resources(1, 25)}
    assert largest_gib(obj("Reservation", "r", spec)) == 75


def test_amounts_are_exact():
    core = Core(
        host("short", capacity={"cpu": "31999m", "memory": "16Gi"}),
        host("thirds", capacity={"cpu": 32.3, "memory": "16Gi"}, allocation={"cpu": "0.3"}),
        host("byte", capacity={"cpu": 32, "memory": 16 * 2**30 - 1}),
        host("decimal", capacity={"cpu": 32, "memory": "17G"}),
    )
    assert core.ask(request(cpu=32, gib=16))["hosts"] == ["thirds"]


def test_effective_capacity_replaces_the_whole_map():
    core = Core(
        host("overcommitted", 2, 256, effectiveCapacity=resources(8, 256)),
        host("partial", effectiveCapacity={"cpu": "64"}),
        host("plain", effectiveCapacity={}),
    )
    assert sorted(core.ask(request())["hosts"]) == ["overcommitted", "plain"]


def test_a_rebuild_passes_its_own_full_host():
    core = Core(host("own", used=(99, 999), listed=["vm"]), host("full", used=(64, 256)))
    assert core.ask(request(intent="rebuild"))["hosts"] == ["own"]
    assert core.ask(request(intent="resize"))["hosts"] == []


def quota(ram=100, **limits):
    named = {f"hw_version_v1_{name}": limit for name, limit in {"ram": ram, **limits}.items()}
    usage = {"paygUsage": {"hw_version_v1_ram": 60, "hw_version_v1_cores": 10}}
    return obj("ProjectQuota", "quota-p1-az-a", {"quota": named}, usage)


def commitment(gib, used, **changes):
    terms = {
        "projectID": "p1",
        "availabilityZone": "az-a",
        "flavorGroupName": "v1",
        "resourceType": "memory",
        "state": "confirmed",
        "amount": f"{gib}Gi",
    }
    return obj(
        "CommittedResource", "c", terms | changes, {"usedResources": {"memory": f"{used}Gi"}}
    )


@pytest.mark.parametrize(
    ("objects", "fields", "accepted"),
    [
        ([], {"gib": 200}, True),
        ([quota()], {"gib": 40}, True),
        ([quota()], {"gib": 41}, False),
        ([quota()], {"gib": 41, "intent": "evacuate"}, True),
        ([quota(cores=13)], {}, False),
        ([quota(instances=0)], {}, False),
        ([quota(instances=0)], {"intent": "resize"}, True),
        ([quota(cores=0), commitment(64, 48)], {"gib": 16}, True),
        ([quota(), commitment(30, 20)], {"gib": 11}, False),
        ([quota(), commitment(64, 0, state="pending")], {"gib": 41}, False),
        ([quota(), commitment(64, 0, endTime=START - 1)], {"gib": 41}, False),
        (
            [quota(), slot("s", "x", 4, 64, confirmed={"vm": (4, 8)})],
            {"gib": 48, "intent": "resize"},
            True,
        ),
        (
            [quota(), slot("s", "x", 4, 64, confirmed={"vm": (4, 8)})],
            {"gib": 49, "intent": "resize"},
            False,
        ),
    ],
)
def test_quota(objects, fields, accepted):
    enforcing = pipeline("strict", [step("filter_quota_enforcement", enforce=True)])
    core = Core(host("h"), enforcing, *objects)
    body = request(zone="az-a", **OWN, **fields)
    assert bool(core.ask(body | {"pipeline": "strict"})["hosts"]) is accepted
    lenient = core.ask(body)
    assert lenient["hosts"] == ["h"]
    assert any("quota" in warning for warning in lenient["warnings"]) is not accepted
