"""`moorage rebalance` on fleet files."""

import json

import pytest

from benchmarks.rebalance import GOALS, Greedy, aged_fleet
from tests.support import build
from tests.support.build import host

SIZES = {"s": (2, 4), "m": (4, 8), "fat": (4, 16), "wanted": (8, 16)}


def fleet(*hosts, specs=None, **vms):
    """Each VM is its host, its flavor, and perhaps more of its spec."""
    flavors = [build.flavor(name, *size, (specs or {}).get(name)) for name, size in SIZES.items()]
    records = [build.vm(name, on, size, **dict(*spec)) for name, (on, size, *spec) in vms.items()]
    return [*flavors, *hosts, *records]


def hosts(names, cpu=8, gib=32, **fields):
    return [host(name, cpu, gib, **fields) for name in names]


def moves(answer):
    return [(one["instance"], one["source"], one["destination"]) for one in answer["moves"]]


def stays(answer):
    return {one["instance"]: one["explanation"] for one in answer["unmovable"]}


def group(policy, **fields):
    return {"group": {"id": "g", "policy": policy, **fields}}


def test_among_equal_plans_it_takes_the_one_that_moves_less_memory(plan, cli, tmp_path):
    objects = fleet(*hosts("ab"), heavy=("a", "fat"), light=("b", "m"))
    answer = plan(objects, "rebalance", "--room-for", "wanted")
    assert moves(answer) == [("light", "b", "a")]
    assert (answer["before"], answer["after"], answer["bound"]) == (0, 1, 1)
    shown = cli("rebalance", "--room-for", "wanted", "--fleet", tmp_path / "fleet.json").out
    assert "Makes room for 1 more wanted on b." in shown
    assert "50% to 100%" in shown
    assert "goes from 0 to 1, with 1 move of 8 GiB. No plan of up to 50 moves does better." in shown


def test_a_count_takes_the_fewest_moves_and_one_out_of_reach_is_a_no(plan):
    vms = {f"{name}{n}": (name, "s") for name in "abcd" for n in range(1 + (name != "c"))}
    objects = fleet(*hosts("abcd"), **vms)
    answer = plan(objects, "rebalance", "--room-for", "wanted", "--count", 1)
    assert ([move[0] for move in moves(answer)], answer["fewest_moves"]) == (["c0"], 1)
    answer = plan(objects, "rebalance", "--room-for", "wanted", "--count", 3)
    assert (answer["met"], answer["after"], len(answer["moves"])) == (False, 2, 3)
    assert "That is short of 3." in answer["explanation"]


def test_room_is_made_before_it_is_used(plan):
    objects = fleet(
        host("a", 4, 32), host("b", 6, 32), host("c", 4, 32), x=("a", "m"), y=("b", "s")
    )
    objects += [build.vm("z", "b", "s", project="fixed"), build.vm("w", "c", "s", project="fixed")]
    answer = plan(objects, "rebalance", "--empty-hosts", "--never-move-projects", "fixed")
    assert moves(answer) == [("y", "b", "c"), ("x", "a", "b")]
    assert [one["reason"] for one in answer["moves"]] == ["Makes room on b for x.", "Empties a."]


def test_two_full_hosts_cannot_swap(plan):
    objects = fleet(host("a", 4, 16), host("b", 4, 64), x=("a", "fat"), y=("b", "m"))
    assert moves(plan(objects, "rebalance", "--even", "--max-moves", 2)) == []


def test_a_zone_or_a_label_keeps_the_plan_to_those_hosts(plan):
    racked = hosts("ab", labels={"aggregate": "gold,r1"})
    objects = fleet(*racked, *hosts("cd", zone="az-b"), **{name: (name, "s") for name in "abcd"})
    for words, expected in ((("--label", "aggregate=r1"), "ab"), (("--zone", "az-b"), "cd")):
        [(_, *ends)] = moves(plan(objects, "rebalance", "--empty-hosts", *words))
        assert sorted(ends) == list(expected)
    assert plan(objects, "rebalance", "--empty-hosts")["after"] == 2
    assert plan(objects, "rebalance", "--empty-hosts", "--any-zone")["after"] == 3


@pytest.mark.parametrize(
    ("flag", "value"), [("vms", "x,y"), ("projects", "p"), ("flavors", "[sm]")]
)
def test_what_is_marked_never_moves(plan, flag, value):
    objects = fleet(*hosts("ab"), x=("a", "s", {"project": "p"}), y=("b", "m", {"project": "p"}))
    answer = plan(objects, "rebalance", "--empty-hosts", f"--never-move-{flag}", value)
    assert (moves(answer), f"never_move_{flag}" in stays(answer)["x"]) == ([], True)
    assert "While some VMs cannot move, no plan" in answer["explanation"]
    [blocker] = plan(objects, "drain", "a", f"--never-move-{flag}", value)["blockers"]
    assert blocker["explanation"] == stays(answer)["x"]
    assert plan(objects, "drain", "a", "--lost", f"--never-move-{flag}", value)["fits"]


@pytest.mark.parametrize(
    ("specs", "state", "reason", "method"),
    [
        ({}, "SHUTOFF", "it is shut off", "cold"),
        ({"pci_passthrough:alias": "nic:1"}, "", "PCI alias nic", "cold"),
        ({"hw:tpm_version": "2.0"}, "", "a virtual TPM", "cold"),
        ({"hw:mem_encryption": "true"}, "", "encrypted memory", "cold"),
        ({"hw:pmem": "SMALL"}, "", "a vPMEM", "cold"),
        ({"accel:device_profile": "fpga"}, "", "accel:device_profile", None),
        ({}, "SUSPENDED", "that is SUSPENDED", None),
    ],
)
def test_what_cannot_migrate_live_is_named_and_goes_cold_only_on_request(
    plan, specs, state, reason, method
):
    objects = fleet(*hosts("ab"), specs={"s": specs}, y=("b", "m"), x=("a", "s"))
    objects[-1]["status"] = {"state": state}
    words = ("rebalance", "--empty-hosts", "--never-move-vms", "y")
    answer = plan(objects, *words)
    assert (moves(answer), reason in stays(answer)["x"]) == ([], True)
    assert [one["method"] for one in plan(objects, *words, "--cold")["moves"]] == [method] * bool(
        method
    )
    assert [plan(objects, "drain", "a", *cold)["fits"] for cold in ((), ["--cold"])] == [
        False,
        bool(method),
    ]


def test_a_device_or_a_tpm_that_is_made_for_it_migrates_live(plan, tmp_path):
    alias = json.dumps({"name": "nic", "product_id": "1", "live_migratable": "yes"})
    own = build.pipeline("own", [build.step("filter_has_enough_capacity", pciAliases=[alias])])
    own["spec"]["default"] = True
    specs = {
        "pci_passthrough:alias": "nic:1",
        "hw:tpm_version": "2.0",
        "hw:tpm_secret_security": "host",
    }
    pipelines = build.write_fleet(tmp_path / "pipelines.json", [own])
    objects = fleet(*hosts("ab"), specs={"s": specs}, x=("a", "s"))
    [move] = plan(objects, "drain", "a", "--pipelines", pipelines)["moves"]
    assert move["method"] == "live"


@pytest.mark.parametrize("policy", ["anti-affinity", "soft-anti-affinity"])
def test_a_spread_group_stays_spread(plan, policy):
    objects = fleet(*hosts("ab"), x=("a", "s", group(policy)), y=("b", "s", group(policy)))
    answer = plan(objects, "rebalance", "--empty-hosts")
    assert (moves(answer), answer["bound"]) == ([], 0)


@pytest.mark.parametrize("policy", ["affinity", "soft-affinity"])
def test_a_gathered_group_stays_where_it_is(plan, policy):
    objects = fleet(*hosts("ab"), x=("a", "s", group(policy)), y=("a", "s", group(policy)))
    answer = plan(objects, "rebalance", "--even")
    assert (moves(answer), f"{policy} group" in stays(answer)["x"]) == ([], True)


def test_vms_that_are_unknown_busy_or_in_a_slot_stay_and_a_host_that_is_down_is_left_out(plan):
    down = host("down", conditions=[{"type": "Ready", "status": "False"}])
    objects = fleet(
        host("a", used=(2, 4), listed=["u"]), *hosts("bc"), down, x=("b", "s"), y=("c", "s")
    )
    objects += [
        build.hold("h", "a", 2, 4, "x"),
        build.slot("slot", "c", 4, 8, confirmed={"y": (2, 4)}),
    ]
    answer = plan([*objects, build.vm("z", "down", "s")], "rebalance", "--empty-hosts")
    assert (moves(answer), answer["before"], "down" in answer["warnings"][0]) == ([], 0, True)
    assert [text[:14] for _, text in sorted(stays(answer).items())] == [
        *("Its size is un", "It is being bu", "It runs in a c")
    ]
    assert (
        "evacuated"
        in plan([*objects, build.vm("z", "down", "s")], "drain", "down")["blockers"][0][
            "explanation"
        ]
    )


def test_even_goes_by_allocation_or_by_what_was_measured(plan):
    objects = fleet(
        *hosts("ab"), **{name: (on, "s") for name, on in zip("wxyz", "aabb", strict=True)}
    )
    assert moves(plan(objects, "rebalance", "--even")) == []
    assert "no telemetry" in plan(objects, "rebalance", "--even", "--by-telemetry")
    records = [{"InstanceUUID": name, "Host": "a", "AvgCores": 1.9} for name in "wx"]
    objects.append(build.knowledge("kvm-libvirt-domain-cpu-usage", records))
    answer = plan(objects, "rebalance", "--even", "--by-telemetry")
    assert (answer["before"], answer["after"], moves(answer)[0][1:]) == (50, 25, ("a", "b"))


def test_a_host_that_one_vm_fills_does_not_keep_the_others_uneven(plan):
    objects = fleet(*hosts("abc"), whole=("a", "wanted"), x=("b", "m"), y=("b", "s"))
    answer = plan(objects, "rebalance", "--even")
    assert (answer["before"], answer["after"]) == (75, 50)
    assert "The peak leaves out a" in answer["warnings"][0]


def test_a_host_that_is_alone_in_its_zone_does_not_keep_the_others_uneven(plan):
    vms = {"a1": ("a", "m"), "a2": ("a", "m"), "b1": ("b", "m"), "b2": ("b", "s")}
    answer = plan(fleet(*hosts("a", zone="far"), *hosts("bc"), **vms), "rebalance", "--even")
    assert (moves(answer), answer["after"]) == ([("b2", "b", "c")], 50)
    assert answer["warnings"] == ["The peak leaves out a, where no move would lower the load."]


def test_repair_says_that_it_sees_only_part_of_an_affinity_group(plan):
    vms = {"x": ("a", "s", group("affinity")), "y": ("b", "s", group("affinity"))}
    objects = fleet(host("a", labels={"rack": "r1"}), host("b"), **vms)
    [warning] = plan(objects, "rebalance", "--repair", "--label", "rack=r1")["warnings"]
    assert warning.startswith("Affinity group g also has members on hosts that were not chosen")


def test_a_peak_on_more_hosts_than_there_are_moves_is_explained(plan):
    vms = {f"{on}{n}": (on, "m") for on in "abc" for n in "12"}
    answer = plan(fleet(*hosts("abcdef"), **vms), "rebalance", "--even", "--max-moves", 2)
    assert answer["warnings"] == ["The peak is on 3 hosts, and lowering it takes at least 3 moves."]


def test_repair_mends_each_kind_of_violation(plan):
    tenant = {"uuid": "t", "metadata": {"filter_tenant_id": "p2"}}
    together = {"group": {"id": "t", "policy": "affinity"}}
    objects = fleet(
        *(*hosts("abc", 32, 64), host("small", 4, 32), host("far", zone="az-b")),
        host("kept", aggregates=[tenant]),
        **{f"apart{n}": ("a", "s", group("anti-affinity", max_server_per_host=2)) for n in "123"},
        **{f"near{n}": (on, "s", together) for n, on in enumerate("bbc")},
        stray=("a", "s", {"availabilityZone": "az-b"}),
        guest=("kept", "s", {"project": "p1"}),
        big=("small", "m"),
        extra=("small", "s"),
    )
    answer = plan(objects, "rebalance", "--repair")
    assert (answer["before"], answer["after"], answer["met"]) == (5, 0, True)
    by_vm = {one["instance"].rstrip("0123"): one for one in answer["moves"]}
    assert {name: one["reason"] for name, one in by_vm.items()} == {
        "apart": "a has 3 members of anti-affinity group g.",
        "near": "The affinity group t is split over b, c.",
        "stray": "stray does not belong on a: it is in zone az-a, not az-b.",
        "guest": "guest does not belong on kept: its aggregates keep it for project p2.",
        "extra": "small is overfull.",
    }
    assert (by_vm["near"]["destination"], by_vm["stray"]["destination"]) == ("b", "far")
    short = plan(objects, "rebalance", "--repair", "--max-moves", 3)
    assert (short["met"], len(short["unrepaired"]), len(short["moves"])) == (False, 2, 3)


def test_room_for_a_gpu_flavor_takes_the_plain_vms_off_the_gpu_host(plan):
    objects = fleet(
        specs={"wanted": {"resources:VGPU": "1"}}, x=("a", "m"), y=("b", "s"), z=("b", "s")
    )
    objects += build.described("a", 8, 32, used=(4, 8), listed=["x"])
    objects += [*build.described("b", 8, 32, used=(4, 8), listed=["y", "z"]), build.gpu("b")]
    assert sorted(moves(plan(objects, "rebalance", "--room-for", "wanted"))) == [
        *(("y", "b", "a"), ("z", "b", "a"))
    ]


def test_huge_pages_count_as_freed_only_where_the_cell_is_known(plan):
    pages = {"hw:mem_page_size": "1GB"}

    def answer(taken):
        objects = fleet(specs={"m": pages, "wanted": pages}, x=("a", "m"))
        for name, listed, huge, used in (("a", ["x"], 16, taken), ("b", [], 8, [0])):
            objects += build.described(
                name, 32, 64, used=(4, 8) if listed else (0, 0), listed=listed
            )
            cells = [
                build.cell(n, shared=16, huge=huge, huge_used=one) for n, one in enumerate(used)
            ]
            objects.append(build.topology(name, cells))
        return plan(objects, "rebalance", "--room-for", "wanted")

    assert moves(answer([8])) == moves(answer([0, 8])) == [("x", "a", "b")]
    unknown = answer([8, 8])
    assert (moves(unknown), "NUMA cells" in unknown["warnings"][0]) == ([], True)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ((), "give one goal"),
        (("--even", "--repair"), "give one goal"),
        (("--room-for", "wnted"), "did you mean 'wanted'"),
        (("--even", "--count", 2), "no other goal takes"),
        (("--repair", "--by-telemetry"), "only the goal even"),
        (("--even", "--zone", "az-x"), "unknown zone"),
        (("--even", "--execute", "--yes"), "is for a running system"),
        (("--even", "--wait"), "need --execute"),
        (("--even", "--reason", "x" * 201), "one line of up to 200"),
        (("--even", "--reason", "new\ndisks"), "one line of up to 200"),
    ],
)
def test_a_bad_question_is_refused(plan, words, complaint):
    assert complaint in plan(fleet(host("a")), "rebalance", *words)


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize(("most", "seconds"), [(15, 3), (150, 0.1)])
def test_on_an_aged_fleet_it_gains_at_least_what_greedy_does(plan, tmp_path, goal, most, seconds):
    limits = "--max-moves", most, "--time-limit", seconds
    answer = plan(aged_fleet(150, seed=5), "rebalance", *GOALS[goal], *limits)
    greedy = Greedy(tmp_path / "fleet.json").gain(goal, most)
    assert answer["bound"] - answer["before"] >= answer["after"] - answer["before"] >= greedy > 0
