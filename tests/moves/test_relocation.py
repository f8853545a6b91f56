"""Reservations leave hosts that take no VMs, and failover cover can spread over racks."""

import pytest

from moorage.reservations.failover.cycle import plan_cycle
from moorage.reservations.failover.policy import CoverPolicy
from moorage.services.controllers.relocation import RelocationController
from moorage.wire.events.proposals import dump_proposal
from tests.support import build
from tests.support.build import host
from tests.support.core import Core

DOWN = {"conditions": [{"type": "Ready", "status": "False"}]}
DISABLED = {"conditions": [{"type": "HypervisorDisabled", "status": "True"}]}
SMALL = build.flavor("s", 2, 8)


def vm(name, on):
    return build.vm(name, on, "s", resources=build.resources(2, 8))


def cover(on, **members):
    one = build.failover("cover", on, 2, 8)
    one["status"]["failoverReservation"]["allocations"] = members
    return one


def relocated(*objects, **policy):
    core = Core(SMALL, *objects, **policy)
    for proposal in RelocationController().propose(core.state, core.now):
        assert core.send(dump_proposal(proposal))["outcome"] == "applied"
    assert RelocationController().propose(core.state, core.now) == []
    return {name: one.host for name, one in core.state.reservations.items()}


@pytest.mark.parametrize("fault", [DOWN, DISABLED])
def test_slots_and_cover_move_to_where_they_can_be_used(fault):
    hosts = host("a", **fault), host("b", 3, 99), host("c", 2, 8), host("far", zone="az-b")
    found = relocated(*hosts, vm("x", "far"), build.slot("slot", "a", 3, 16))
    assert found == {"slot": "b"}
    assert relocated(*hosts, host("big"), vm("x", "big"), vm("y", "b"), cover("a", x="big")) == {
        "cover": "c"
    }


def test_what_fits_nowhere_stays_and_a_sound_host_keeps_its_own():
    slots = build.slot("stuck", "a", 32, 32), build.slot("sound", "b", 2, 8)
    assert relocated(host("a", **DOWN), host("b", 8, 32), *slots) == {"stuck": "a", "sound": "b"}
    core = Core(host("a"), host("b"), slots[1])
    receipt = core.send({"type": "reservations.relocated", "hosts": ["b", "gone"]})
    assert receipt["cause"] == "unchanged"


@pytest.mark.parametrize(("fault", "expected"), [(DOWN, "b"), (DISABLED, "a")])
def test_a_full_slot_moves_only_if_its_vms_must_be_evacuated(fault, expected):
    full = build.slot("slot", "a", 2, 8, confirmed={"x": (2, 8)})
    assert relocated(host("a", **fault), host("b"), vm("x", "a"), full) == {"slot": expected}


def racks(**hosts):
    return [
        host(name, 8 if name == "other" else 64, labels={"rack": rack})
        for name, rack in hosts.items()
    ]


def test_moved_cover_keeps_the_sharing_rules():
    objects = [
        host("a", **DOWN),
        *racks(b="1", same="1", c="2", other="3"),
        vm("x", "b"),
        vm("y", "c"),
    ]
    found = relocated(*objects, cover("a", x="b", y="c"), failover_spread_label="rack")
    assert found == {"cover": "other"}


def test_with_a_spread_label_cover_survives_the_loss_of_a_rack():
    objects = [SMALL, *racks(a="1", b="1", same="1", other="2"), vm("x", "a"), vm("y", "b")]

    def joins(**policy):
        core = Core(*objects, **policy)
        proposals = plan_cycle(core.state, CoverPolicy({"s": 1}), core.now).proposals
        return {one.host for one in proposals}, len({one.reservation for one in proposals})

    assert joins()[1] == 1
    assert joins(failover_spread_label="rack") == ({"other"}, 2)
