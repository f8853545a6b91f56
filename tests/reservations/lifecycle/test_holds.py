"""Taking, renewing, replacing and losing holds."""

from collections import Counter

import pytest

from tests.support.build import failover, flavor, host, nova_request, request, vm
from tests.support.core import Core


@pytest.fixture
def core():
    return Core(host("a"), host("b"), host("c"))


def test_the_next_request_sees_the_room_as_taken():
    core = Core(host("a", gib=32))
    outcomes = [core.send(request(f"vm{n}", gib=16))["outcome"] for n in range(3)]
    assert outcomes == ["placed", "placed", "no_host"]


def test_a_hold_is_one_vm_whatever_num_instances_says(core):
    core.send(nova_request(hosts=["a"], num_instances=5))
    assert core.free_gib()["a"] == 240


def test_hold_candidates_is_a_setting_but_affinity_holds_one_host():
    core = Core(host("a"), host("b"), host("c"), hold_candidates=2)
    assert sorted(core.send(request())["held"]) == core.held("vm") == ["a", "b"]
    assert core.send(request("near", group={"id": "g", "policy": "affinity"}))["held"] == ["c"]


@pytest.mark.parametrize(
    "fields",
    [
        {"options": {"read_only": True}},
        {"options": {"skip_inflight": True}},
        {"options": {"shadow": True}},
        {"options": {"assume_empty_hosts": True}},
        {"options": {"ignored_reservation_types": ["FailoverReservation"]}},
        {"intent": "capacity_probe"},
        {"intent": "reserve_for_failover"},
    ],
)
def test_some_runs_neither_take_nor_touch_holds(core, fields):
    core.send(request())
    before = dict(core.state.reservations)
    for instance in ("vm", "other"):
        decision = core.send(request(instance, gib=8, **fields))
        assert (decision["outcome"], decision["held"]) == ("placed", [])
    assert core.state.reservations == before


def test_a_repeated_create_renews_its_hold_and_that_host_goes_first(core):
    core.send(request())
    core.send(request("heavy", gib=100, force_hosts=["a"]))
    core.wait(600)
    again = core.send(request())
    assert (again["hosts"], again["ordered_by"]) == (["a", "b", "c"], "hold")
    core.wait(600)
    assert core.held("vm") == ["a"]


def test_a_repeat_that_cannot_have_its_host_keeps_both(core):
    core.send(nova_request(hosts=["a"]))
    assert core.send(nova_request(hosts=["b"]))["hosts"] == ["b"]
    assert core.held("vm") == ["a", "b"]


def test_a_refused_repeat_keeps_the_hold(core):
    core.send(request())
    assert core.send(request(zone="nowhere"))["outcome"] == "no_host"
    assert core.held("vm") == ["a"]


def test_a_member_of_an_affinity_group_never_holds_two_hosts(core):
    group = {"id": "g", "policy": "affinity"}
    core.send(request(group=group, hosts=["a"]))
    core.send(request(group=group, hosts=["b"]))
    assert core.held("vm") == ["b"]


@pytest.mark.parametrize(
    ("fields", "held"),
    [
        ({"gib": 8, "hosts": ["b"]}, ["b"]),
        ({"intent": "evacuate", "hosts": ["b"]}, ["b"]),
        ({"ignore_hosts": ["a"]}, ["b"]),
        ({"intent": "rebuild"}, []),
        ({"intent": "resize", "gib": 999}, []),
    ],
)
def test_anything_else_replaces_the_earlier_holds(core, fields, held):
    core.send(request())
    core.send(request(**fields))
    assert core.held("vm") == held


def test_an_error_leaves_holds_alone(core):
    core.send(request())
    assert core.send(request(gib=8, pipeline="nope"))["outcome"] == "rejected"
    assert core.held("vm") == ["a"]


def test_a_hold_lasts_15_minutes():
    core = Core(host("a", gib=16))
    core.send(request())
    core.now += 900
    assert core.ask(request("next"))["outcome"] == "no_host"
    core.now += 0.01
    assert core.ask(request("next"))["outcome"] == "placed"
    core.wait(0)
    assert core.state.reservations == {}


def test_release_by_hand(core):
    core.send(request())
    assert core.event("hold.released", "vm")["outcome"] == "applied"
    assert (core.held("vm"), core.state.vms) == ([], {})


def test_ten_members_at_once_get_ten_hosts_or_one():
    for policy, hosts in (("anti-affinity", 10), ("affinity", 1)):
        core = Core(*(host(f"h{n}") for n in range(10)))
        group = {"id": "g", "policy": policy}
        assert len({core.send(request(f"vm{n}", group=group))["host"] for n in range(10)}) == hosts
    assert core.send(request("vm10", group=group))["outcome"] == "placed"


def test_a_groups_members_are_held_landed_or_running():
    core = Core(*map(host, "abcd"), flavor("f", 1, 1))
    group = {"id": "g", "policy": "anti-affinity"}
    core.send({"type": "object.applied", "object": vm("running", "a", "f", group="g")})
    core.event("vm.landed", "landed", host=core.send(request("landed", group=group))["host"])
    core.send(request("held", group=group))
    assert core.ask(request(group=group))["hosts"] == ["d"]


def test_fifty_evacuations_at_once_all_fit():
    """Into exactly enough room, half of it in failover reservations."""
    hosts = [host(f"h{n}", 20, 80) for n in range(10)]
    cover = [failover(f"f{n}", f"h{n % 5}", 4, 16, protects=[f"vm{n}"]) for n in range(25)]
    core = Core(*hosts, *cover)
    order = [n * 7 % 50 for n in range(50)]
    placed = Counter(core.send(request(f"vm{n}", intent="evacuate"))["host"] for n in order)
    assert placed == {f"h{n}": 5 for n in range(10)}


def test_a_burst_against_an_unchanged_inventory_spreads_out():
    core = Core(*(host(f"h{n}") for n in range(10)))
    placed = Counter(core.send(request(f"vm{n}"))["host"] for n in range(50))
    assert placed == {f"h{n}": 5 for n in range(10)}


def test_a_renewed_hold_joins_a_group_only_where_the_policy_allows(core):
    group = {"id": "g", "policy": "anti-affinity"}
    core.send(request("first", group=group, hosts=["a"]))
    core.send(request(hosts=["a"]))
    core.send(request(group=group))
    members = core.state.index.holds_in_group["g"].values()
    assert sorted(hold.target_host for hold in members) == ["a", "b"]


@pytest.mark.parametrize("group", [{"name": "web", "policy": "anti-affinity"}, {"id": "web"}])
def test_a_group_that_cannot_work_gives_a_warning(core, group):
    assert "has no effect" in core.send(request(group=group))["warnings"][0]
