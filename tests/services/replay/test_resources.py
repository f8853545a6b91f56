"""`capacity`, `drain`, `replay` and `import-nova` on fleets with special flavors."""

import json

import pytest
import yaml

from moorage.wire.capture.anonymise import Anonymiser
from moorage.wire.capture.lines import journal_line, start_lines
from tests.support import build
from tests.support.build import SECRET, cell, described, flavor, gpu, host, topology, vm
from tests.support.core import Core

PINNED, VGPU = {"hw:cpu_policy": "dedicated"}, {"resources:VGPU": "1"}
BIG_DISK = flavor("big-disk", 2, 4)
BIG_DISK["spec"]["diskGB"] = 900
FLAVORS = [
    flavor("small", 2, 8),
    flavor("pinned", 4, 4, PINNED),
    flavor("a100", 2, 4, VGPU | {"trait:CUSTOM_A100": "required"}),
    flavor("ssd", 4, 16, {"aggregate_instance_extra_specs:ssd": "true"}),
    BIG_DISK,
]


@pytest.fixture
def ask(cli, tmp_path):
    def run(objects, *words):
        fleet = build.write_fleet(tmp_path / "fleet.json", [*FLAVORS, *objects])
        ran = cli(*words, "--fleet", fleet, "--json")
        assert ran.status < 2, ran.err
        return ran.results[0]

    return run


def figures(record):
    return {one["flavorName"]: one for one in record["status"]["flavors"]}


def test_capacity_counts_what_runs_out(ask):
    fleet = [
        *described(
            "c3", stock={"DISK_GB": (2000, 900)}, aggregates=[{"metadata": {"ssd": "true"}}]
        ),
        *described("c4", 8, stock={"PCPU": (8, 2)}),
        topology("c4", [cell(0, pinned=1), cell(1, pinned=1)]),
        *described("c5"),
        gpu("c5", 0, (2, 1), ["CUSTOM_A100"]),
        gpu("c5", 1, 2),
    ]

    found = figures(ask(fleet, "capacity"))

    keys = ("placeableVms", "totalCapacityVmSlots", "limitedBy")
    assert {name: tuple(map(one.get, keys)) for name, one in found.items() if name != "small"} == {
        "pinned": (0, 2, "numa"),
        "a100": (1, 2, "providers"),
        "big-disk": (1, 2, "DISK_GB"),
        "ssd": (16, 16, "both"),
    }
    assert "6 free pinned CPUs, but no NUMA cell has 4" in found["pinned"]["explanation"]
    assert not any("warnings" in one for one in found.values())


def test_capacity_counts_shared_storage_once(ask):
    shares = ["MISC_SHARES_VIA_AGGREGATE"]
    fleet = [one for name in "abc" for one in described(name, aggregates=[{"uuid": "ceph"}])]
    fleet.append(build.provider("ceph", {"DISK_GB": 4000}, traits=shares, aggregates=["ceph"]))
    assert figures(ask(fleet, "capacity", "--flavor", "big-disk"))["big-disk"]["placeableVms"] == 4


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("pinned", "hw:cpu_policy"),
        ("a100", "resources:VGPU"),
        ("big-disk", "DISK_GB"),
        ("ssd", ":ssd"),
    ],
)
def test_capacity_and_drain_say_what_the_inventory_cannot(ask, cli, tmp_path, name, named):
    fleet = [host("a"), host("b"), vm("vm", "a", name)]

    counted, plan = (
        figures(ask(fleet, "capacity", "--flavor", name))[name],
        ask(fleet, "drain", "a"),
    )

    assert counted["placeableVms"] > 0
    assert plan["fits"]
    assert named in " ".join(counted["warnings"])
    assert named in " ".join(plan["warnings"])
    for words in (("capacity", "--flavor", name), ("drain", "a")):
        assert named in cli(*words, "--fleet", tmp_path / "fleet.json").out


@pytest.mark.parametrize("name", ["pinned", "a100", "big-disk"])
def test_each_move_of_a_drain_takes_all_its_resources(ask, name):
    def special(host_name):
        stock = {"PCPU": 6, "DISK_GB": 1000}
        cells = topology(host_name, [cell(0, dedicated=6)])
        return [*described(host_name, stock=stock), cells, gpu(host_name, traits=["CUSTOM_A100"])]

    fleet = [*special("a"), *special("b"), *special("c"), *described("plain")]
    fleet += [vm("one", "a", name), vm("two", "b", name)]

    assert [move["destination"] for move in ask(fleet, "drain", "a")["moves"]] == ["c"]
    plan = ask(fleet, "drain", "a", "b")
    assert (plan["fits"], len(plan["moves"]), len(plan["blockers"])) == (False, 1, 1)


def test_load_that_no_vm_explains_must_find_room_too(ask):
    fleet = [host("a", used=(2, 208), listed=["vm"]), host("b", gib=128), vm("vm", "a", "small")]
    [blocker] = ask(fleet, "drain", "a")["blockers"]
    assert (blocker["instance"], blocker["memory_mb"]) == ("load of a", 200 * 1024)


def test_a_gpu_that_no_vm_explains_gives_a_warning(ask):
    plan = ask([*described("a"), gpu("a", vgpus=(2, 1)), *described("b")], "drain", "a")
    assert "a has 1 VGPU in use that no known VM accounts for" in plan["warnings"][0]


def test_a_vm_that_is_held_in_a_slot_is_not_counted_with_the_slot(ask):
    slot = build.slot("slot", "a", 8, 32, pending={"vm": (8, 32)})
    plan = ask([host("a"), host("b", 8, 32), slot, build.hold("h", "a", 8, 32, "vm")], "drain", "a")
    assert (plan["fits"], plan["reservation_moves"]) == (True, [])


def test_an_affinity_group_moves_only_by_force_and_each_member_needs_its_gpu(ask):
    def fleet(vgpus):
        members = [vm(name, "a", "a100", group="g") for name in ("one", "two")]
        cards = [gpu("a", vgpus=2, traits=["CUSTOM_A100"]), gpu("b", 0, vgpus, ["CUSTOM_A100"])]
        return [*described("a"), *described("b"), *cards, *members]

    plan = ask(fleet(2), "drain", "a")

    assert plan["fits"]
    assert "The moves of one, two must be forced" in plan["warnings"][0]
    assert len(ask(fleet(1), "drain", "a")["blockers"]) == 2


@pytest.mark.parametrize("anonymous", [False, True])
def test_a_capture_with_claims_replays_to_the_same_decisions(cli, tmp_path, anonymous):
    cells = topology("acme-1", [cell(0), cell(1)], [build.pool("20b0", 1, 0)])
    core = Core(*described("acme-1", stock={"PCPU": 8}), gpu("acme-1", vgpus=2), cells)
    image = {"properties": {"hw_cpu_policy": "dedicated"}}
    core.send(build.request("before", 3, 1, specs=VGPU, image=image))
    lines, core.records = list(start_lines(core.state, (), core.now)), []
    outcomes = [
        core.send(build.request(f"vm-{n}", 3, 1, specs=VGPU, image=image))["outcome"]
        for n in (1, 2)
    ]
    lines += filter(None, map(journal_line, core.records))
    lines = list(map(Anonymiser().line, lines)) if anonymous else lines
    capture = build.write_stream(tmp_path / "capture.jsonl", lines)

    ran = cli("replay", capture, "--verify", "--json")

    assert (ran.status, outcomes) == (0, ["placed", "no_host"]), ran.out + ran.err
    assert ("acme" in capture.read_text()) != anonymous


NOVA_CONF = f"""\
[DEFAULT]
transport_url = rabbit://nova:{SECRET}@mq/
packing = -10
[FILTER_SCHEDULER]
; The last value counts, and may go on over several lines.
ram_weight_multiplier = 1
ram_weight_multiplier: $packing
enabled_filters = ComputeFilter,
    PciPassthroughFilter, JsonFilter
host_subset_size = 3
[pci]
alias = '{{"name": "a100", "vendor_id": "10de", "product_id": "20b0"}}'
[pci]
alias = {{"name": "a100", "vendor_id": "10de",
         "product_id": "20b5"}}
"""


def test_an_imported_configuration_serves_every_question_and_has_no_secret(ask, cli, tmp_path):
    (conf := tmp_path / "nova.conf").write_text(NOVA_CONF)
    pipelines = tmp_path / "nova.yaml"

    ran = cli("import-nova", conf, "-o", pipelines)

    assert [line.split()[3:6] for line in ran.err.splitlines()[:-1]] == [
        ["The", "filter", "JsonFilter."],
        ["[filter_scheduler]", "host_subset_size.", "Moorage"],
    ]
    assert SECRET not in pipelines.read_text() + ran.err
    assert yaml.safe_load(cli("import-nova", conf).out) == yaml.safe_load(pipelines.read_text())
    devices = topology("full", pools=[build.pool("20b0", 1), build.pool("20b5", 2)])
    fleet = [*described("empty"), *described("full", used=(0, 100)), devices]
    fleet.append(flavor("passthrough", 1, 1, {"pci_passthrough:alias": "a100:1"}))
    stream = build.write_stream(tmp_path / "stream.jsonl", [build.request()])
    decision = ask(fleet, "place", stream, "--pipelines", pipelines)
    assert (decision["pipeline"], decision["hosts"]) == ("nova", ["full", "empty"])
    counted = figures(ask(fleet, "capacity", "--pipelines", pipelines))["passthrough"]
    assert (counted["placeableVms"], counted["limitedBy"]) == (3, "pci")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"[a]\n{SECRET}\n", "line 2 is not valid"),
        (f"password = {SECRET}\n", "line 1 is not valid"),
        (f"[filter_scheduler]\nram_weight_multiplier = {SECRET}\n", "must be a number"),
        ("[filter_scheduler]\nram_weight_multiplier = nan\n", "must be a number"),
        ("[filter_scheduler]\nram_weight_multiplier = $ram_weight_multiplier\n", "itself"),
        (f"[pci]\nalias = {SECRET}\n", "alias number 1 must be a JSON object"),
        (
            "[pci]\n"
            + "".join(
                f"alias = {json.dumps({'name': 'a', 'numa_policy': p})}\n"
                for p in ("legacy", "socket")
            ),
            "two NUMA",
        ),
    ],
    ids=range(7),
)
def test_a_wrong_configuration_is_refused_without_quoting_it(cli, tmp_path, text, problem):
    (conf := tmp_path / "nova.conf").write_text(text)

    ran = cli("import-nova", conf, "-o", tmp_path / "nova.yaml")

    assert (ran.status, problem in ran.err, SECRET in ran.err) == (2, True, False), ran.err
    assert not (tmp_path / "nova.yaml").exists()
