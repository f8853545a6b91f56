"""Drains for which the largest-first order fails."""

from tests.moves.test_rebalance import fleet, group, hosts, moves
from tests.support import build
from tests.support.build import host


def sized(name, on, cpu, gib=1, **spec):
    return build.vm(name, on, "", resources=build.resources(cpu, gib), **spec)


def test_a_tight_packing_is_found(plan):
    vms = [sized(f"vm{n}", "a", cpu, cpu) for n, cpu in enumerate((5, 4, 4, 3, 2, 2))]
    answer = plan([host("a"), host("b", 10, 10), host("c", 10, 10), *vms], "drain", "a")
    on_b = [one["vcpus"] for one in answer["moves"] if one["destination"] == "b"]
    assert (answer["fits"], len(answer["moves"]), sum(on_b)) == (True, 6, 10)


def test_other_vms_make_room_within_their_limit(plan):
    objects = fleet(*hosts("abc"), big=("a", "wanted"), x=("b", "m"), y=("c", "fat"))
    answer = plan(objects, "drain", "a")
    assert moves(answer) == [("x", "b", "c"), ("big", "a", "b")]
    assert "for 1 VM after 1 move on other hosts" in answer["explanation"]
    for words in (("--max-extra-moves", 0), ("--lost",)):
        answer = plan(objects, "drain", "a", *words)
        assert (answer["plan_exists"], answer["search"]) == (False, "No plan exists.")
        assert [one["instance"] for one in answer["blockers"]] == ["big"]


def test_slots_and_affinity_groups_are_packed_with_the_vms(plan):
    together = [sized(name, "a", 3, 3, **group("affinity")) for name in "xy"]
    objects = [host("a"), host("b", 8, 8), host("c", 6, 6), *together, sized("z", "a", 4, 4)]
    answer = plan(
        [*objects, build.slot("slot", "a", 4, 4)],
        "drain",
        "a",
        "--pipeline",
        "kvm-general-purpose-load-balancing",
    )
    assert sorted(moves(answer)) == [("x", "a", "c"), ("y", "a", "c"), ("z", "a", "b")]
    assert [one["destination"] for one in answer["reservation_moves"]] == ["b"]


def test_an_affinity_group_is_forced_only_where_nova_would_let_it_arrive(plan):
    pair = [sized(name, "a", 1, **group("affinity")) for name in "xy"]
    objects = [*hosts("ab"), *pair]
    asked = plan(objects, "drain", "a")
    assert (asked["fits"], "in ERROR" in asked["moves"][0]["assumptions"][0]) == (True, True)
    blockers = plan(objects, "drain", "a", "--force")["blockers"]
    assert ["in ERROR" in one["explanation"] for one in blockers] == [True, True]
    allowed = plan(objects, "drain", "a", "--force", "--disable-group-policy-check-upcall")
    assert [one["method"] for one in allowed["moves"]] == ["forced", "forced"]
    assert plan(objects[:-1], "drain", "a", "--force")["fits"]


def test_a_member_of_a_split_affinity_group_joins_the_others_unforced(plan):
    split = [sized(name, on, 1, **group("affinity")) for name, on in ("xa", "yc")]
    answer = plan([*hosts("abc"), *split], "drain", "a", "--force")
    assert (moves(answer), answer["moves"][0]["method"]) == ([("x", "a", "c")], "live")
    assert not plan([*hosts("abc"), *split], "drain", "a", "c", "--force")["fits"]


def test_in_a_large_cloud_a_no_says_whether_it_is_proved(plan):
    many = [host(f"h{n}", 3, 3) for n in range(100)]
    short = plan(
        [host("a", 999), *many, *(sized(f"v{n}", "a", 2) for n in range(151))], "drain", "a"
    )
    assert short["search"] == (
        "No plan exists, with up to 10 moves on other hosts that leave marked VMs and soft groups "
        "as they are."
    )
    apart = [sized(f"v{n}", "a", 1, **group("anti-affinity")) for n in range(101)]
    assert plan([host("a", 999), *many, *apart], "drain", "a")["plan_exists"] is False
    odd = plan([host("a", 999), *many, *(sized(f"v{n}", "a", 2) for n in range(101))], "drain", "a")
    assert (odd["plan_exists"], "one may exist" in odd["search"]) == (None, True)


def test_a_vm_that_may_use_a_slot_leaves_the_no_unproved(plan):
    objects = fleet(*hosts("ab"), big=("a", "wanted"))
    answer = plan([*objects, build.slot("slot", "b", 4, 4)], "drain", "a")
    assert (answer["fits"], answer["plan_exists"]) == (False, None)
