"""A host from a CSV file reports its usage, and cannot say which VMs that includes."""

import pytest

from moorage.core.drain.plan import plan_drain
from moorage.engine.objects.free import free
from moorage.model.analysis.drain import Question
from moorage.model.resources import GIB
from tests.support.build import flavor, host, request, vm
from tests.support.core import Core

GRACE = 900


def report(core, gib, *others):
    core.wait(1)
    core.observe(host("a", 16, 64, used=(gib // 4, gib)), *others)
    return core.free_gib()["a"]


def land(core, name, gib=16):
    core.wait(1)
    core.event("vm.landed", name, host="a", vcpus=gib // 4, memory_mb=gib * 1024)


@pytest.fixture
def core():
    core = Core(landed_grace_seconds=GRACE)
    report(core, 16)
    land(core, "one")
    assert core.free_gib() == {"a": 32}
    return core


def test_a_landed_vm_counts_once_when_the_usage_has_grown_by_it(core):
    assert report(core, 32) == 32
    land(core, "two")
    land(core, "one")
    assert (report(core, 32), report(core, 48)) == (16, 16)


@pytest.mark.parametrize("gib", [16, 31], ids=["no memory", "measured memory"])
def test_growth_in_one_resource_is_enough_and_the_rest_stays_counted(core, gib):
    core.wait(1)
    core.observe(host("a", 16, 64, used=(8, gib)))
    assert free(core.state, core.state.hosts["a"]) == (8, 32 * GIB)


def test_one_growth_explains_only_one_vm(core):
    land(core, "two")
    assert report(core, 32) == 16


def test_it_stays_counted_while_the_usage_may_not_include_it(core):
    assert (report(core, 20), report(core, 16)) == (28, 32)


def test_after_the_grace_any_new_usage_that_is_large_enough_includes_it(core):
    core.wait(GRACE)
    assert (report(core, 8), report(core, 20)) == (40, 44)


def test_its_room_comes_back_once_when_it_is_deleted(core):
    report(core, 32)
    assert "when the usage of a falls" in core.event("vm.deleted", "one")["explanation"]
    assert (core.free_gib()["a"], report(core, 16)) == (32, 48)


def test_a_lost_deletion_heals_when_the_usage_falls(core):
    assert (report(core, 32), report(core, 0)) == (32, 64)


def test_a_refusal_names_the_vm_that_no_usage_has_confirmed(core):
    core.wait(GRACE + 1)
    assert "it is charged for one." in core.ask(request(gib=48))["explanation"]


def test_a_vm_of_the_fleet_file_still_adds_to_the_usage():
    core, written = Core(), (flavor("f", 4, 16), vm("own", "a", "f", vcpus=4, memoryMB=16_384))
    assert (report(core, 0, *written), report(core, 16, *written)) == (48, 32)


def test_a_drain_moves_it_once(core):
    report(core, 32, host("b", 8, 32))
    plan = plan_drain(core.state, Question(hosts=("a",)), core.now)
    assert (plan.fits, sorted(move.name for move in plan.vms)) == (True, ["load of a", "one"])
