"""A wrong clock costs seconds at most, and is reported."""

import pytest

from moorage.model.text import rfc3339
from tests.support.build import host, request, topology
from tests.support.core import LIVE, START, Core

AHEAD = [30, 3_600, 10**9]


def service(core, at, *, disabled):
    return core.send({"type": "service.changed", "host": "a", "disabled": disabled, "at": at})


@pytest.mark.parametrize("ahead", AHEAD)
def test_a_host_can_be_disabled_after_an_event_from_the_future(ahead):
    core = Core(host("a"))
    assert "check the sender's clock" in service(core, START + ahead, disabled=False)["explanation"]
    assert "clock" not in service(core, START + 1, disabled=True)["explanation"]
    assert core.send(request())["outcome"] == "no_host"


@pytest.mark.parametrize("ahead", AHEAD)
def test_a_vm_is_followed_after_events_from_the_future(ahead):
    core = Core(host("a"), host("b"))
    core.send(request(force_hosts=["a"]))
    core.event("hold.claimed", "vm", host="a", at=START + ahead)
    core.event("hold.claimed", "vm", host="b", at=START)
    assert core.held("vm") == ["b"]
    core.event("vm.landed", "vm", host="b", at=START + ahead)
    core.event("vm.running", "vm", host="a", at=START)
    assert core.free_gib() == {"a": 240, "b": 256}
    core.event("vm.running", "vm", host="a", at=START + ahead)
    core.event("vm.left", "vm", at=START + 1)
    assert core.free_gib() == {"a": 256, "b": 256}


def test_reports_by_one_wrong_clock_keep_their_order():
    core = Core(host("a"))
    service(core, START + 3_605, disabled=True)
    assert service(core, START + 3_600, disabled=False)["cause"] == "outdated"


def test_a_topology_from_the_future_is_replaced():
    core = Core(host("a"))
    for at in (START + 3_600, START):
        core.send({"type": "object.applied", "object": topology("a", observedAt=rfc3339(at))})
        assert core.state.topologies["a"].observed_at == at


def test_a_live_source_overrules_an_event_from_the_future():
    core = Core(source=LIVE)
    core.observe(host("a"))
    service(core, START + 3_600, disabled=True)
    core.observe(host("a"))
    assert core.send(request())["outcome"] == "placed"


def test_a_source_is_applied_after_the_databases_clock_was_set_back():
    core = Core()
    core.observe(host("a"))
    core.now -= 3_600
    core.observe(host("a"), host("b"))
    assert sorted(core.state.hosts) == ["a", "b"]
