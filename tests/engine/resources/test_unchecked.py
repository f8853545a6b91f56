"""What Moorage cannot check is named in a warning, and refuses nothing."""

import json
from itertools import combinations

import pytest

from moorage.core.explain.fixes import find_fixes
from moorage.wire.inbound import read_request
from tests.support import build
from tests.support.build import SECRET, cell, described, gpu, host, request, topology
from tests.support.core import Core

VGPU, PINNED = {"resources:VGPU": "1"}, {"hw:cpu_policy": "dedicated"}


@pytest.mark.parametrize(
    ("asked", "named"),
    [
        (request(specs=VGPU), "resources:VGPU"),
        (request(specs=VGPU | {"trait:CUSTOM_A100": "required"}), "CUSTOM_A100"),
        (request(specs={"resources1:VCPU": "1", "trait1:X": "required"}), "trait1:X"),
        (request(specs={"resources:VGPU": "many"}), "this value of resources:VGPU"),
        (request(specs={"resources:VGPU": "9" * 40}), "this value of resources:VGPU"),
        (request(specs={"trait:CUSTOM_A100": "Required"}), "this value of trait:CUSTOM_A100"),
        (request(specs=PINNED), "hw:cpu_policy"),
        (request(specs={"hw:mem_page_size": "large"}), "hw:mem_page_size"),
        (request(specs={"hw:numa_nodes": "3"}), "hw:numa_nodes=3 does not divide"),
        (request(specs={"pci_passthrough:alias": "a100:1"}), "PCI alias a100"),
        (request(specs={"hw:mem_encryption": "true"}), "hw:mem_encryption"),
        (request(specs={"vendor:licence": SECRET}), "vendor:licence"),
        (request(specs={"tier": SECRET}), "tier"),
        (request(specs={"aggregate_instance_extra_specs:ssd": "true"}), "specs:ssd"),
        (request(specs={"capabilities:cpu_info:vendor": "AMD"}), "cpu_info:vendor"),
        (request(image={"properties": {"hw_tpm_version": "2.0"}}), "hw_tpm_version"),
        (request(image={"properties": {"hw_cpu_policy": "dedicated"}}), "hw_cpu_policy"),
        (request(image={"properties": {"architecture": "aarch64"}}), "hw_architecture"),
        (request(scheduler_hints={"same_host": ["other"]}), "hint same_host"),
        (request(scheduler_hints={"query": SECRET}), "hint query"),
        ({"instance": "vm", "flavor": {"vcpus": 1, "memory_mb": 1, "root_gb": 9}}, "DISK_GB"),
        (build.nova_request(requested_resources=[{"x": SECRET}]), "its ports"),
    ],
)
def test_the_answer_goes_on_and_names_it(asked, named):
    core = Core(host("a"))

    decision = core.send(asked)

    assert decision["host"] == "a"
    assert any(text.startswith("Not checked: ") and named in text for text in decision["warnings"])
    stored = [(one.body.decode(), repr(one.request())) for one in core.records]
    assert SECRET not in json.dumps(stored)


def test_what_was_checked_or_asks_nothing_of_a_host_gives_no_warning():
    core = Core(
        *described("a", stock={"PCPU": 4, "DISK_GB": 99}), gpu("a"), topology("a", [cell(0)])
    )
    specs = VGPU | PINNED | {"hw_rng:allowed": "true", "os:secure_boot": "disabled"}
    image = {"properties": {"os_type": "linux", "owner_specified.note": "x"}}
    assert core.ask(request(specs=specs, image=image))["warnings"] == []


def test_a_plain_boot_that_nova_has_offered_hosts_for_gives_no_warning():
    asked = build.nova_request(hosts=["a"], specs={"catalog:name": "x", "tier": "gold"})
    asked["spec"]["nova_object.data"]["flavor"]["nova_object.data"]["root_gb"] = 20
    assert Core(host("a")).ask(asked)["warnings"] == []


def test_a_host_that_is_known_to_fit_goes_before_one_that_may():
    core = Core(host("a", gib=64), *described("b", gib=512), gpu("b"))
    assert core.ask(request())["hosts"] == ["a", "b"]

    decision = core.ask(request(specs=VGPU))

    assert (decision["hosts"], decision["warnings"]) == (["b", "a"], [])


def test_a_flavor_stays_in_its_aggregate():
    fast = host("ssd", aggregates=[{"uuid": "u", "metadata": {"ssd": "true"}}])
    asked = request(specs={"aggregate_instance_extra_specs:ssd": "true"})
    assert Core(host("hdd"), fast).ask(asked)["hosts"] == ["ssd"]


def test_a_policy_of_format_1_decides_as_before():
    core = Core(host("a"), *described("b"), gpu("b"), format_version=1)
    assert core.state.providers == {}
    assert core.ask(request(specs=VGPU))["warnings"] == []
    assert core.ask(request(specs={"capabilities:cpu_info:vendor": "AMD"}))["outcome"] == "no_host"
    assert core.send({"type": "object.applied", "object": gpu("a")})["cause"] == "irrelevant"


@pytest.mark.parametrize(
    ("fleet", "asked", "texts"),
    [
        (
            [*described("a"), gpu("a", vgpus=(4, 3))],
            request(specs={"resources:VGPU": "2"}),
            {"Ask for only 1 VGPU.", "Free 1 VGPU on a, by moving VMs or reservations away."},
        ),
        (
            [
                *described("a", stock={"PCPU": (8, 2)}),
                topology("a", [cell(0, pinned=1), cell(1, pinned=1)]),
            ],
            request(cpu=4, specs=PINNED),
            {"Ask for only 3 pinned CPUs.", "Drop the extra spec hw:cpu_policy=dedicated."},
        ),
        (
            described("a", stock={"DISK_GB": (1000, 200)}),
            {"instance": "vm", "flavor": {"vcpus": 1, "memory_mb": 1, "root_gb": 900}},
            {
                "Ask for only 800 GB of disk.",
                "Boot it from a volume.",
                "Free 100 GB of disk on a, by moving VMs or reservations away.",
            },
        ),
        (
            described("a", used=(0, 250)),
            request(),
            {"Free 10 GiB on a, by moving VMs or reservations away."},
        ),
    ],
)
def test_the_fixes_count_every_resource(fleet, asked, texts):
    core = Core(*fleet)
    _, fixes = find_fixes(core.state, read_request(asked), core.now)
    assert texts <= {fix.text for fix in fixes}
    assert not any(
        a.kind == b.kind == "size" and a.request == b.request for a, b in combinations(fixes, 2)
    )
