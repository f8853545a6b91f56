"""Each weigher's activations, and how they become scores."""

import math

import pytest

from tests.support.build import failover, hold, host, knowledge, pipeline, request, slot, step
from tests.support.core import Core


def decide(weighers, body, *objects, hosts=None):
    core = Core(pipeline("only", weighers=weighers, gather=hosts is None), *objects)
    offered = {"hosts": list(hosts), "weights": hosts} if hosts else {}
    return core.ask(body | offered | {"pipeline": "only", "options": {"limit_to_request": False}})


def activations(name, body, *objects, hosts=None, **params):
    decision = decide([step(name, **params)], body, *objects, hosts=hosts)
    return pytest.approx(decision["activations"][name])


def bounds(family, lower, upper, at_lower, at_upper):
    names = ("LowerBound", "UpperBound", "ActivationLowerBound", "ActivationUpperBound")
    return dict(
        zip((family + name for name in names), (lower, upper, at_lower, at_upper), strict=True)
    )


def test_binpack_counts_holds_but_no_other_reservations():
    objects = [
        host("a", 40, 100, used=(16, 24)),
        host("b", 40, 100),
        host("no-cpu", capacity={"memory": "32Gi"}),
        host("nothing", capacity={}),
        hold("x", "b", 6, 34, "other"),
        hold("own", "a", 6, 34, "vm"),
        slot("s", "a", 8, 32),
    ]
    expected = {"a": (0.5 + 3 * 0.4) / 4, "b": (0.25 + 3 * 0.5) / 4, "no-cpu": 0.5, "nothing": 0}
    weights = {"cpu": 1, "memory": 3}
    assert activations("kvm_binpack", request(), *objects, resourceWeights=weights) == expected


def test_prefer_smaller_hosts():
    hosts = [host("s", 64, 100), host("m", 64, 150), host("l", 64, 300), host("x", capacity={})]
    weights = {"cpu": 5, "memory": 1}
    expected = {"s": 1, "m": 0.75, "l": 0, "x": 0}
    assert (
        activations("kvm_prefer_smaller_hosts", request(), *hosts, resourceWeights=weights)
        == expected
    )


@pytest.mark.parametrize(
    ("policy", "sign"), [("soft-affinity", 1), ("soft-anti-affinity", -1), ("affinity", 0)]
)
def test_soft_affinity_counts_each_member_once(policy, sign):
    objects = [
        host("a", listed=["m1", "vm"]),
        host("b"),
        hold("x", "a", 1, 1, "m1"),
        hold("y", "b", 1, 1, "m2"),
    ]
    body = request(group={"policy": policy, "members": ["vm", "m1", "m2"]})
    assert activations("kvm_instance_group_soft_affinity", body, *objects) == {
        "a": 2 * sign,
        "b": sign,
    }


def test_failover_evacuation():
    objects = [host("a"), host("b"), failover("f", "a", 1, 1, protects=["vm"])]
    objects.append(failover("g", "b", 1, 1, protects=["vm"], ready=False))
    name = "kvm_failover_evacuation"
    assert activations(name, request(intent="evacuate"), *objects) == {"a": 1, "b": 0.1}
    assert activations(name, request(), *objects) == {"a": 0, "b": 0}


def test_failover_consolidation():
    placed = [("a", "g"), ("a", "h"), ("b", "g"), ("elsewhere", "g")]
    objects = [failover(f"f{n}", on, 1, 1, group=group) for n, (on, group) in enumerate(placed)]
    body = request(intent="reserve_for_failover", resource_group="h")
    found = activations(
        "kvm_failover_reservation_consolidation", body, host("a"), host("b"), *objects
    )
    assert found == {"a": 2 / 4 - 0.1 / 4, "b": 1 / 4}


def test_committed_resource_reservation_wants_a_slot_with_room_in_the_zone():
    objects = [
        *map(host, "abcd"),
        slot("roomy", "a", 4, 32, pending={"x": (1, 16)}),
        slot("tight", "b", 4, 32, confirmed={"y": (1, 17)}),
        slot("far", "c", 4, 32, availabilityZone="az-b"),
        slot("foreign", "d", 4, 32, project="p2"),
    ]
    name, own = (
        "kvm_committed_resource_reservation",
        {"project": "p1", "specs": {"quota:hw_version": "v1"}},
    )
    assert activations(name, request(zone="az-a", **own), *objects) == {
        "a": 1,
        "b": 0.1,
        "c": 0.1,
        "d": 0.1,
    }
    assert activations(name, request(**own), *objects) == {"a": 1, "b": 0.1, "c": 1, "d": 0.1}
    assert activations(name, request(project="p1"), *objects) == dict.fromkeys("abcd", 0)


def test_migration_slot_wants_a_waiting_slot_or_room_for_the_slot_to_follow():
    objects = [
        host("waiting", gib=64),
        host("roomy", gib=64),
        host("tight", gib=63),
        slot("source", "old", 4, 64, confirmed={"vm": (4, 16)}),
        slot("empty", "waiting", 4, 64),
    ]
    body = request(project="p1", intent="live_migration")
    assert activations("kvm_cr_migration_slot", body, *objects) == {
        "waiting": 0.1,
        "roomy": 0.1,
        "tight": 0,
    }
    stranger = activations("kvm_cr_migration_slot", body | {"instance": "other"}, *objects)
    assert stranger == {"waiting": 0, "roomy": 0, "tight": 0}


def test_vmware_binpack_truncates_takes_the_last_record_and_counts_holds():
    def record(name, used, total):
        return {"computeHost": name, "ramUsedMB": used, "totalRAMAllocatableMB": total}

    records = [
        record("a", 0, 1),
        record("a", 1024.9, 8192.9),
        record("b", 0, 8192),
        record("c", 5, 0.9),
    ]
    objects = [knowledge("host-utilization", records), hold("x", "b", 1, 3, "other")]
    hosts, weights = dict.fromkeys("abcd", 0), {"memory": 1}
    found = activations(
        "vmware_binpack", request(gib=1), *objects, hosts=hosts, resourceWeights=weights
    )
    assert found == {"a": 0.25, "b": 0.5, "c": 0, "d": 0}


@pytest.mark.parametrize("term", ["long", "short"])
def test_contention_is_scaled_and_clamped(term):
    records = [
        {"ComputeHost": "a", "AvgCPUContention": 4, "MaxCPUContention": 50},
        {"computehost": "b", "avgcpucontention": -3},
    ]
    params = bounds("avgCPUContention", 0, 10, 0, -0.75) | bounds(
        "maxCPUContention", 0, 10, 0, -0.25
    )
    source = knowledge(f"vmware-{term}-term-contended-hosts", records)
    name, hosts = f"vmware_avoid_{term}_term_contended_hosts", dict.fromkeys("abc", 0)
    assert activations(name, request(), source, hosts=hosts, **params) == {
        "a": -0.55,
        "b": 0,
        "c": 0,
    }


def test_noisy_projects_reads_only_the_requests_project():
    records = [
        {"Project": "p1", "ComputeHost": "a", "AvgCPUOfProject": 60},
        {"Project": "p2", "ComputeHost": "b", "AvgCPUOfProject": 100},
    ]
    source, params = (
        knowledge("vmware-project-noisiness", records),
        bounds("avgCPUUsage", 20, 100, 0, -1),
    )
    name, hosts = "vmware_anti_affinity_noisy_projects", dict.fromkeys("ab", 0)
    assert activations(name, request(project="p1"), source, hosts=hosts, **params) == {
        "a": -0.5,
        "b": 0,
    }


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([], "does not exist"),
        ([knowledge("host-utilization", [])], "is empty"),
        (
            [
                knowledge(
                    "host-utilization", [{}], conditions=[{"type": "Ready", "status": "False"}]
                )
            ],
            "not ready",
        ),
        (
            [knowledge("host-utilization", [{"ramUsedMB": "lots"}])],
            "ramUsedMB that is not a number",
        ),
        ([knowledge("host-utilization", ["text"])], "not an object"),
    ],
)
def test_unusable_knowledge_costs_one_weigher_and_says_so(objects, cause):
    weigher = step("vmware_binpack", resourceWeights={"memory": 1})
    decision = decide([weigher], request(), host("h"), *objects, hosts={"a": 1, "b": 2})
    assert decision["scores"] == pytest.approx({"b": math.tanh(2), "a": math.tanh(1)})
    assert decision["activations"] == {}
    assert any("vmware_binpack" in text and cause in text for text in decision["warnings"])


def test_without_weighers_the_raw_weights_decide_and_ties_go_by_name():
    decision = decide([], request(), host("h"), hosts={"z": 5, "y": -40, "x": 5})
    assert list(decision["scores"].items()) == [("x", 5), ("z", 5), ("y", -40)]


def test_the_multiplier_stands_outside_the_tanh():
    weigher = step("kvm_binpack", multiplier=-3, resourceWeights={"memory": 1})
    decision = decide([weigher], request(gib=16), host("a", gib=32), hosts={"a": 0.5})
    assert decision["scores"] == pytest.approx({"a": math.tanh(0.5) - 3 * math.tanh(0.5)})
