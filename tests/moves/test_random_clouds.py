"""Plans on random clouds with groups, reservations and GPUs, replayed by an independent checker."""

import os

import pytest

from moorage.core.moves import neighbourhood, search
from tests.moves.clouds import POLICIES, SIZES, Cloud, Host, Vm, random_cloud

SEEDS = range(int(os.environ.get("MOVES_SEEDS", "12")))
GOALS = {"room-for": ("--room-for", "wanted")} | {
    goal: (f"--{goal}",) for goal in ("empty-hosts", "even", "repair")
}
SIGNS = {"room-for": 1, "empty-hosts": 1, "even": -1, "repair": -1}


def rebalanced(plan, cloud, goal, most):
    answer = plan(
        cloud.objects(), "rebalance", *GOALS[goal], "--max-moves", most, "--time-limit", 1
    )
    after = cloud.after(answer["moves"])
    moved = [move["instance"] for move in answer["moves"]]
    assert len(moved) == len(set(moved)) <= most
    assert all(move["reason"] and move["method"] == "live" for move in answer["moves"])
    assert after.violations() <= cloud.violations()
    assert bool(moved) == (answer["before"] != answer["after"])
    if not any("peak leaves out" in text for text in answer["warnings"]):
        assert (answer["before"], answer["after"]) == (cloud.measure(goal), after.measure(goal))
    return answer


def reachable(cloud, most, moved=frozenset()):
    """Every cloud within so many moves, with the number of moves and their memory."""
    yield cloud, len(moved), sum(SIZES[cloud.vms[name].flavor][1] for name in moved)
    for name in cloud.vms.keys() - moved if len(moved) < most else ():
        for host in cloud.hosts:
            if not cloud.objection(name, host):
                yield from reachable(cloud.moved(name, host), most, moved | {name})


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("seed", SEEDS)
def test_no_step_breaks_a_rule(plan, monkeypatch, goal, seed):
    if seed % 2:  # Plan as for a large cloud, a few hosts at a time.
        for name in ("_WHOLE_HOSTS", "_NEW_DESTINATIONS", "_OPEN_STEPS"):
            monkeypatch.setattr(neighbourhood, name, 3)
        for name in ("_NEW_SOURCES", "_NEW_STEPS"):
            monkeypatch.setattr(search, name, 3)
    cloud = random_cloud(seed, 10, broken=goal == "repair" or seed % 3 == 0)
    answer = rebalanced(plan, cloud, goal, 8)
    assert SIGNS[goal] * answer["after"] <= SIGNS[goal] * answer["bound"]


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_small_plan_is_as_good_as_trying_everything(plan, goal, seed):
    cloud, sign = random_cloud(seed, 4, broken=goal == "repair"), SIGNS[goal]
    answer = rebalanced(plan, cloud, goal, 2)
    if any("peak leaves out" in text for text in answer["warnings"]):
        return
    best = max((sign * one.measure(goal), -n, -gib) for one, n, gib in reachable(cloud, 2))
    found = sign * answer["after"], -len(answer["moves"]), -answer["moved_memory_mb"] // 1024
    assert found == best
    assert sign * answer["bound"] >= best[0]
    assert answer["fewest_moves"] <= len(answer["moves"])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_drain_breaks_no_rule_and_its_no_is_true(plan, seed):
    cloud = random_cloud(seed, 5)
    cloud.reserved.pop("h0", None)
    answer = plan(cloud.objects(), "drain", "h0", "--max-extra-moves", 1)
    after = cloud.after(answer["moves"])
    assert answer["fits"] == (not after.on("h0")) == (answer["plan_exists"] is True)
    assert after.violations() == 0
    leaving = cloud.on("h0")
    if answer["plan_exists"] is False and all(
        POLICIES.get(cloud.vms[vm].group) != "affinity" for vm in leaving
    ):
        assert not can_empty(cloud, leaving, extra=1)


def can_empty(cloud, leaving, extra):
    options = [(vm, extra) for vm in leaving] + [
        (vm, 0) for vm in cloud.vms if extra and vm not in leaving
    ]
    others = [host for host in cloud.hosts if host != "h0"]
    # Only the order around the extra move matters, so try the first VM and not each.
    options = options if extra else options[:1]
    return not leaving or any(
        can_empty(cloud.moved(vm, host), [one for one in leaving if one != vm], left)
        for vm, left in options
        for host in others
        if not cloud.objection(vm, host)
    )


def test_the_checker_sees_each_kind_of_breach():
    hosts = {name: Host((8, 16, 0), "az-a") for name in "ab"}
    hosts |= {"off": Host((8, 16, 0), "az-a", enabled=False), "far": Host((8, 16, 0), "az-b")}
    vms = {"x": Vm("s", "p1", "apart-1"), "y": Vm("s", "p1", "apart-1"), "g": Vm("gpu", "p1")}
    vms |= {"big": Vm("l", "p1"), "t": Vm("s", "p1", "together")}
    cloud = Cloud(hosts, vms, dict.fromkeys(vms, "a") | {"y": "b"})
    tries = [("x", "b"), ("g", "b"), ("big", "b"), ("t", "b"), ("x", "off"), ("x", "far")]
    assert [cloud.objection(*one) for one in tries] == [
        *("anti-affinity", "no room", "no room", "affinity", "disabled", "another zone")
    ]
