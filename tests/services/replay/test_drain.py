"""`moorage drain` on fleet files."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.core.drain.plan import plan_drain
from moorage.model.analysis.drain import Question
from tests.support import build
from tests.support.build import host, vm
from tests.support.core import Core

FLAVORS = [
    build.flavor("s", 2, 8),
    build.flavor("l", 8, 32),
    build.flavor("gpu", 2, 8, {"trait:CUSTOM_GPU": "required"}),
]


@pytest.fixture
def drain(cli, tmp_path):
    def run(objects, *words):
        fleet = build.write_fleet(tmp_path / "fleet.json", [*FLAVORS, *objects])
        ran = cli("drain", "--fleet", fleet, *words, "--json")
        if ran.status > 1:
            return ran.err
        assert ran.status == (not ran.results[0]["fits"])
        assert ran.results[0]["explanation"] in cli("drain", "--fleet", fleet, *words).out
        return ran.results[0]

    return run


def destinations(plan):
    return {move["instance"]: move["destination"] for move in plan["moves"] + plan["blockers"]}


def test_the_largest_goes_first_and_each_move_takes_its_room(drain):
    fleet = [host("a"), host("b", 8, 32), host("c", 2, 8)]
    fleet += [vm("s1", "a", "s"), vm("s2", "a", "s"), vm("z", "a", "l")]
    plan = drain(fleet, "a")
    assert destinations(plan) == {"z": "b", "s1": "c", "s2": None}
    assert "short" in plan["blockers"][0]["explanation"]
    assert plan["explanation"] == "a cannot be emptied: there is no host for 1 of 3 VMs."


def test_a_plan_gives_each_changed_host_before_and_after(drain):
    fleet = [host("a", used=(10, 40), listed=["x", "y"]), host("b", 8, 16, used=(1, 4))]
    fleet += [host("idle", zone="az-b"), vm("x", "a", "s"), vm("y", "a", "l")]

    def size(vcpus, gib):
        return {"vcpus": vcpus, "memory_mb": gib * 1024}

    plan = drain(fleet, "a")
    assert destinations(plan) == {"x": "b", "y": None}
    assert plan["host_changes"] == [
        {"host": "a", "capacity": size(64, 256), "before": size(10, 40), "after": size(8, 32)},
        {"host": "b", "capacity": size(8, 16), "before": size(1, 4), "after": size(3, 12)},
    ]


def test_a_warning_names_its_vms_once(drain, cli, tmp_path):
    odd = build.flavor("odd", 2, 8, {"vendor:licence": "x"})
    fleet = [odd, host("a"), host("b"), vm("id-1", "a", "odd", displayName="db")]
    fleet += [vm(f"id-{n}", "a", "s", group="g", displayName=f"web{n}") for n in (2, 3)]
    forced, unchecked = drain(fleet, "a")["warnings"]
    assert forced.startswith("The moves of web2 (id-2), web3 (id-3) must be forced")
    assert unchecked.startswith("db (id-1): Not checked")
    assert f"warning  {unchecked}\n" in cli("drain", "a", "--fleet", tmp_path / "fleet.json").out


def test_a_vm_keeps_its_flavors_needs_and_its_zone(drain):
    fleet = [
        host("a"),
        host("b"),
        host("c", zone="az-b", traits=["CUSTOM_GPU"]),
        vm("g", "a", "gpu"),
    ]
    assert "CUSTOM_GPU" in drain(fleet, "a")["blockers"][0]["explanation"]
    assert destinations(drain(fleet, "a", "--any-zone")) == {"g": "c"}


def test_hosts_are_chosen_by_zone_and_label_and_none_of_them_takes_a_vm(drain):
    fleet = [host("a", labels={"rack": "1"}), host("b", labels={"rack": "1"}), host("c", 2, 8)]
    fleet += [host("d", zone="az-b", labels={"rack": "1"}), vm("x", "a", "s")]
    plan = drain(fleet, "--label", "rack=1", "--zone", "az-a")
    assert (plan["hosts"], destinations(plan)) == (["a", "b"], {"x": "c"})
    plan = drain(fleet, "--zone", "az-a")
    assert plan["blockers"][0]["explanation"] == "No other host in az-a is ready and enabled."
    assert "--any-zone" in plan["warnings"][0]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ((), "name the hosts"),
        (("nod-1",), "did you mean 'node-1'"),
        (("--zone", "az-x"), "unknown zone"),
        (("--label", "rack"), "key=value"),
        (("--label", "rack=9"), "no host has the labels rack=9"),
        (("node-1", "--pipeline", "none"), "unknown pipeline"),
    ],
)
def test_a_bad_question_is_refused(drain, words, complaint):
    assert complaint in drain([host("node-1")], *words)


def test_a_spread_group_stays_spread_and_a_gathered_one_moves_as_one(drain):
    fleet = [host("a"), host("b"), host("c", 2, 8), vm("w1", "a", "s", group="web")]
    plan = drain([*fleet, vm("w2", "b", "s", group="web")], "a")
    assert destinations(plan) == {"w1": "c"}
    assert "anti-affinity" in plan["moves"][0]["assumptions"][0]
    plan = drain([*fleet, vm("w2", "a", "s", group="web")], "a")
    assert destinations(plan) == {"w1": "b", "w2": "b"}


def test_load_without_a_record_is_never_overlooked(drain):
    listed = host("a", used=(10, 40), listed=["x", "u1", "u2"])
    plan = drain([listed, host("b"), vm("x", "a", "s")], "a")
    assert {m["instance"]: m["vcpus"] for m in plan["moves"]} == {"x": 2, "u1": 4, "u2": 4}
    plan = drain(
        [host("a", used=(10, 40)), host("b", 8, 32), build.hold("h", "a", 2, 8, "new")], "a"
    )
    assert destinations(plan) == {"load of a": None, "new": "b"}


def test_only_a_lost_hosts_vms_may_use_their_failover_reservation_and_only_once(drain):
    fleet = [host("a"), host("b", 2, 8), vm("x", "a", "s"), vm("y", "a", "s")]
    fleet.append(build.failover("cover", "b", 2, 8, protects=["x", "y"]))
    assert destinations(drain(fleet, "a")) == {"x": None, "y": None}
    assert destinations(drain(fleet, "a", "--lost")) == {"x": "b", "y": None}


def test_a_commitment_breaks_when_its_unused_room_fits_nowhere(drain):
    slot = build.slot("slot-1", "a", 8, 32, confirmed={"x": (2, 8)})
    slot["spec"]["committedResourceReservation"]["commitmentUUID"] = "c-123456"
    fleet = [host("a", used=(2, 8), listed=["x"]), slot]
    plan = drain([*fleet, host("b", 8, 32)], "a")
    assert (plan["fits"], plan["reservation_moves"][0]["vcpus"]) == (True, 6)
    plan = drain([*fleet, host("b", 7, 32)], "a")
    assert (plan["fits"], plan["blockers"]) == (False, [])
    assert [(one["commitment"], one["project"]) for one in plan["broken_commitments"]] == [
        ("c-123456", "p1")
    ]


def test_lost_failover_cover_is_a_warning(drain):
    fleet = [
        host("a"),
        host("b"),
        vm("x", "b", "s"),
        build.failover("f", "a", 2, 8, protects=["x"]),
    ]
    plan = drain(fleet, "a")
    assert (plan["fits"], "less cover" in plan["warnings"][0]) == (True, True)


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("sl")), max_size=14), st.booleans()
)
def test_every_vm_is_accounted_for_and_no_destination_is_overbooked(placed, lost):
    cores = {"s": 2, "l": 8}
    vms = [
        vm(f"vm-{n}", on, size, resources=build.resources(cores[size], 1))
        for n, (on, size) in enumerate(placed)
    ]
    core = Core(*(host(name, 16, 64) for name in "abcd"), *vms)
    plan = plan_drain(core.state, Question(("a", "b"), lost=lost), core.now)
    assert len(plan.vms) == sum(on in "ab" for on, _ in placed)
    load = Counter()
    for on, size in placed:
        load[on] += cores[size]
    for move in plan.vms:
        if move.destination:
            load[move.destination] += move.size.cpu
            assert move.destination in "cd"
            assert load[move.destination] <= 16
        else:
            assert min(load["c"], load["d"]) + move.size.cpu > 16
