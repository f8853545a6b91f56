"""The shipped pipelines do what their names say."""

import random
from collections import Counter

import pytest

from tests.support.build import host, request
from tests.support.core import Core

each_pipeline = pytest.mark.parametrize(
    "pipeline",
    [
        "kvm-general-purpose-load-balancing",
        "kvm-even-spread",
        "kvm-hana-bin-packing",
        "kvm-dense-packing",
    ],
)
UNEVENLY_USED = host("a"), host("b", used=(32, 128)), host("c", used=(32, 128))
MIXED = host("a", 32, 128), host("b", 256, 2048, used=(100, 800)), host("c", 256, 2048)


def boot(core, pipeline, policy, count, **group):
    group = {"id": "g", "policy": policy, **group}
    bodies = (request(f"vm-{n}", 1, 4, pipeline=pipeline, group=group) for n in range(count))
    return [core.send(body)["host"] for body in bodies]


@each_pipeline
@pytest.mark.parametrize("hosts", [UNEVENLY_USED, MIXED], ids=["unevenly used", "mixed"])
def test_soft_anti_affinity_gives_no_host_a_member_while_another_has_fewer(pipeline, hosts):
    chosen = boot(Core(*hosts), pipeline, "soft-anti-affinity", 30)
    assert {frozenset(chosen[at : at + 3]) for at in range(0, 30, 3)} == {frozenset("abc")}


@each_pipeline
@pytest.mark.parametrize("weights", [{}, {"empty": -1e6}], ids=["not offered", "vetoed"])
def test_a_host_that_cannot_be_chosen_does_not_weaken_it(pipeline, weights):
    core, weights = Core(*UNEVENLY_USED, host("empty")), dict.fromkeys("abc", 0) | weights
    fields = {"pipeline": pipeline, "hosts": list(weights), "weights": weights}
    group = {"id": "g", "policy": "soft-anti-affinity"}
    chosen = [core.send(request(f"vm-{n}", 1, 4, group=group, **fields))["host"] for n in range(15)]
    assert Counter(chosen) == dict.fromkeys("abc", 5)


@each_pipeline
def test_soft_affinity_keeps_members_together_until_their_host_is_full(pipeline):
    chosen = boot(Core(*(host(name, 8) for name in "abc")), pipeline, "soft-affinity", 12)
    assert list(Counter(chosen).values()) == [8, 4]
    assert len(set(chosen[:8])) == 1


@each_pipeline
def test_the_hosts_that_the_request_gives_for_the_group_count_too(pipeline):
    for taken in ("ab", "ac", "bc"):
        [chosen] = boot(Core(*MIXED), pipeline, "soft-anti-affinity", 1, hosts=list(taken))
        assert chosen not in taken


@each_pipeline
def test_a_soft_policy_does_not_send_a_vm_to_a_host_that_has_just_failed(pipeline):
    core = Core(host("a"), host("b"))
    [first] = boot(core, pipeline, "soft-affinity", 1)
    core.send(request("doomed", pipeline=pipeline, force_hosts=[first]))
    core.event("hold.released", "doomed", host=first, host_failed=True)
    group = {"id": "g", "policy": "soft-affinity"}
    assert core.send(request("next", pipeline=pipeline, group=group))["host"] != first


@pytest.mark.parametrize("gib_per_vcpu", [1, 8], ids=["CPUs run out", "memory runs out"])
def test_even_spread_fills_small_and_large_hosts_alike(gib_per_vcpu):
    sizes = {f"small-{n}": (64, 256) for n in range(4)}
    sizes |= {f"large-{n}": (384, 1536) for n in range(2)}
    core, draw, used = (
        Core(*(host(name, *sizes[name]) for name in sizes)),
        random.Random(1),
        Counter(),
    )
    total = 1024 * min(1, 4 / gib_per_vcpu)  # The vCPUs of the VMs that would fill the fleet.
    while used.total() < 0.7 * total:
        cpu = draw.choice([1, 2, 4])
        body = request(f"vm-{used.total()}", cpu, cpu * gib_per_vcpu, pipeline="kvm-even-spread")
        used[core.send(body)["host"]] += cpu
    shares = [used[name] / (total * sizes[name][0] / 1024) for name in sizes]
    assert shares == pytest.approx([0.7] * 6, abs=0.07)
