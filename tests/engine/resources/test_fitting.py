"""Which hosts a VM fits on, what it holds there, and how a refusal reads."""

import json

import pytest

from moorage.engine.resources.host import HostResources
from tests.support import build
from tests.support.build import cell, described, gpu, pool, provider, request, topology
from tests.support.core import Core

VGPU, PINNED = {"resources:VGPU": "1"}, {"hw:cpu_policy": "dedicated"}
ALIAS = json.dumps({"name": "a100", "vendor_id": "10de", "product_id": "20b0"})
WITH_ALIAS = build.pipeline("site", [build.step("filter_has_enough_capacity", pciAliases=[ALIAS])])
WITH_ALIAS["spec"]["default"] = True


def with_disk(gb, instance="vm", **fields):
    asked = request(instance, **fields)
    asked["flavor"]["root_gb"] = gb
    return asked


def pinning(name="c4", cells=None, **stock):
    cells = cells or [cell(0, pinned=1), cell(1, pinned=1)]
    pcpus = tuple(sum(len(one[key]) for one in cells) for key in ("dedicatedCpus", "pinnedCpus"))
    return [*described(name, 8, 64, stock={"PCPU": pcpus, **stock}), topology(name, cells)]


def shared_storage(gb):
    member = {"aggregates": [{"uuid": "ceph"}]}
    storage = provider(
        "ceph", {"DISK_GB": gb}, traits=["MISC_SHARES_VIA_AGGREGATE"], aggregates=["ceph"]
    )
    return [*described("a", **member), *described("b", **member), storage]


LAST_OF = {
    "VGPU": ([*described("a"), gpu("a", 0), gpu("a", 1)], request(specs=VGPU), 2),
    "disk": (described("a", stock={"DISK_GB": 2000}), with_disk(900), 2),
    "shared disk": (shared_storage(1000), with_disk(300), 3),
    "custom": (
        described("a", stock={"CUSTOM_SEAT": (4, 1)}),
        request(specs={"resources:CUSTOM_SEAT": "1", "resources:VCPU": "0"}, cpu=999),
        3,
    ),
    "pinned": (pinning(), request(cpu=2, gib=1, specs=PINNED), 2),
    "emulator": (
        pinning(cells=[cell(0, dedicated=6)]),
        request(cpu=2, gib=1, specs=PINNED | {"hw:emulator_threads_policy": "isolate"}),
        2,
    ),
    "whole cores": (
        pinning(cells=[cell(0, dedicated=10, threads=2)]),
        request(cpu=3, gib=1, specs=PINNED),
        3,
    ),
    "huge pages": (
        pinning(cells=[cell(0, huge=10), cell(1, huge=10, huge_used=3)]),
        request(cpu=1, gib=4, specs={"hw:mem_page_size": "large"}),
        3,
    ),
    "PCI": (
        [*described("a"), topology("a", pools=[pool("20b0", 2), pool("20b0", 1, 0)]), WITH_ALIAS],
        request(specs={"pci_passthrough:alias": "a100:1"}),
        3,
    ),
}


@pytest.mark.parametrize("then", ["held", "landed", "landed with a size"])
@pytest.mark.parametrize("kind", LAST_OF)
def test_two_requests_never_get_the_last_one(kind, then):
    fleet, asked, fitting = LAST_OF[kind]
    core, outcomes = Core(*fleet), []

    for number in range(fitting + 1):
        decision = core.send(asked | {"instance": f"vm-{number}"})
        outcomes.append(decision["outcome"])
        if decision["host"] and then != "held":
            size = {key: asked["flavor"][key] for key in ("vcpus", "memory_mb")}
            sized = size if "size" in then and kind != "custom" else {}
            core.event("vm.landed", f"vm-{number}", host=decision["host"], **sized)

    assert outcomes == ["placed"] * fitting + ["no_host"]
    assert core.send(asked | {"instance": "vm-0"})["outcome"] == (
        "placed" if then == "held" else "no_host"
    )
    core.event("vm.deleted", "vm-0")
    assert core.send(asked | {"instance": "another"})["outcome"] == "placed"


@pytest.mark.parametrize(
    ("fleet", "asked", "words"),
    [
        (
            pinning(),
            request(cpu=4, specs=PINNED),
            "c4 has 6 free pinned CPUs, but no NUMA cell has 4.",
        ),
        (
            pinning(),
            request(cpu=7, specs=PINNED),
            "c4 has 6 free pinned CPUs, and the VM needs 7 pinned CPUs.",
        ),
        (
            pinning(),
            request(cpu=3, gib=3, specs={"hw:numa_nodes": "3"}),
            "c4 reports 2 NUMA cells, and the VM needs 3.",
        ),
        (
            pinning(),
            request(cpu=2, specs=PINNED | {"hw:cpu_thread_policy": "require"}),
            "HW_CPU_HYPERTHREADING",
        ),
        (
            pinning(cells=[cell(0, huge=6), cell(1, huge=6)]),
            request(gib=8, specs={"hw:mem_page_size": "1GB"}),
            "c4 has 12 GiB free in 1 GiB pages, but no NUMA cell has 8 GiB.",
        ),
        (
            described("a", stock={"DISK_GB": (1000, 200)}),
            with_disk(900),
            "a has 800 GB of free disk, and the VM needs 900 GB of disk.",
        ),
        (
            described("a", stock={"DISK_GB": {"total": 999, "stepSize": 10}}),
            with_disk(25),
            "multiples of 10 GB of disk (step_size)",
        ),
        (described("a"), request(specs=VGPU), "a has no VGPUs."),
        (
            [*described("a"), gpu("a", 0), gpu("a", 1)],
            request(specs={"resources:VGPU": "2"}),
            "a has 2 free VGPUs, but no one provider has 2",
        ),
        (
            [*described("a"), gpu("a")],
            request(specs={"resources1:VGPU": "1", "resources2:VGPU": "1"}),
            "no group_policy",
        ),
    ],
)
def test_a_refusal_names_the_resource(fleet, asked, words):
    assert words in Core(*fleet, *described("z-tiny", 1, 1)).send(asked)["explanation"]


def test_a_refusal_says_who_holds_the_rest():
    core = Core(*described("a"), gpu("a"))
    core.send(request("first", specs=VGPU))
    assert "the rest is held for VMs on their way" in core.send(request(specs=VGPU))["explanation"]


def test_a_trait_counts_only_on_a_provider_that_supplies_the_vm():
    core = Core(*described("a"), gpu("a", 0, traits=["CUSTOM_A100"]), gpu("a", 1))
    wanted = {"trait:CUSTOM_A100": "required"}

    outcomes = [core.send(request(vm, specs=VGPU | wanted))["outcome"] for vm in ("one", "two")]

    assert outcomes == ["placed", "no_host"]
    assert core.ask(request(specs=wanted))["outcome"] == "no_host"
    assert core.ask(request(specs=VGPU | {"trait:CUSTOM_A100": "forbidden"}))["host"] == "a"


def test_a_volume_takes_the_place_of_the_root_disk_only():
    core = Core(*described("a", stock={"DISK_GB": 10}))
    asked = with_disk(900, is_bfv=True)
    assert core.ask(asked)["host"] == "a"
    asked["flavor"] |= {"ephemeral_gb": 9, "swap": 1025}
    assert core.ask(asked)["host"] is None


def test_overused_shared_cpus_leave_the_pinned_ones_free():
    core = Core(*described("a", 8, used=(12, 0), stock={"PCPU": 8}))
    assert core.send(request(cpu=8, specs=PINNED))["held"] == ["a"]
    assert core.send(request("shared", cpu=1))["outcome"] == "no_host"


def test_a_slot_keeps_the_kind_of_cpu_that_its_flavor_needs():
    slot = build.slot("s", "a", 6, 8)
    slot["spec"]["committedResourceReservation"]["resourceName"] = "pinned"
    core = Core(*described("a", 8, stock={"PCPU": 8}), build.flavor("pinned", 6, 8, PINNED), slot)
    assert core.ask(request(cpu=8))["host"] == "a"
    assert core.ask(request(cpu=3, specs=PINNED))["host"] is None


def test_the_inventory_takes_over_from_a_claim_part_by_part():
    def observe(*, listed, in_topology):
        objects = described(
            "a", 8, used=(0, int(listed)), stock={"PCPU": (8, 4 * listed)}, listed=["vm"] * listed
        )
        cells = [cell(0, dedicated=8, pinned=4 * in_topology)]
        core.observe(
            *objects, topology("a", cells, instances=["vm"] * in_topology, observedAt=core.now)
        )
        return [core.ask(request("next", cpu, 1, specs=PINNED))["outcome"] for cpu in (4, 5)]

    core = Core()
    observe(listed=False, in_topology=False)
    core.send(request("vm", 4, 1, specs=PINNED))

    for listed, in_topology in ((False, False), (False, True), (True, False), (True, True)):
        assert observe(listed=listed, in_topology=in_topology) == ["placed", "no_host"]


def test_a_claim_follows_its_hold_to_an_alternate():
    core = Core(*described("a"), gpu("a"), *described("b"), gpu("b"))
    assert core.send(request("vm", specs=VGPU))["host"] == "a"

    core.event("hold.claimed", "vm", host="b")

    assert core.ask(request("next", specs=VGPU))["hosts"] == ["a"]


def test_a_vm_of_the_fleet_file_takes_what_its_flavor_needs():
    fleet = [*described("a"), gpu("a"), build.flavor("g", 2, 2, VGPU)]
    vm = build.vm("old", "a", "g", resources=build.resources(2, 2))
    assert Core(*fleet, vm).ask(request(specs=VGPU))["outcome"] == "no_host"


def test_nova_is_believed_over_an_old_inventory_but_not_over_a_hold_that_it_cannot_see():
    def vetted(instance):
        body = {"options": {"vetted": True}}
        return core.send(build.nova_request(instance, hosts=["a"], specs=VGPU, body=body))

    core = Core(*described("a"), gpu("a", vgpus=(1, 1)))

    first = vetted("first")

    assert first["held"] == ["a"]
    assert "By our inventory, it has 0 free VGPUs" in first["warnings"][0]
    assert vetted("second")["outcome"] == "no_host"


def test_the_check_at_commit_refuses_a_claim_that_a_wrong_cache_allowed(monkeypatch):
    core = Core(*described("a"), gpu("a"))
    core.send(request("first", specs=VGPU))
    stale = HostResources.of(core.state.tree_of("a"))
    monkeypatch.setattr(core.state.resources, "free", lambda *_: stale)

    decision = core.send(request("second", specs=VGPU))

    assert (decision["outcome"], decision["cause"]) == ("failed", "overbooking")
    assert core.held("second") == []


def test_a_search_that_has_no_end_is_cut_short():
    cards = [gpu("a", number, vgpus=(100, number)) for number in range(12)]
    specs = {f"resources{n}:VGPU": "1" for n in range(13)} | {"group_policy": "isolate"}
    assert (
        "in 5,000 tries" in Core(*described("a"), *cards).ask(request(specs=specs))["explanation"]
    )
