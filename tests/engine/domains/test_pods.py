"""Pods and machines in the core. Agreement with kube-scheduler is in tests/kubernetes."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.core.explain.fixes import find_fixes
from moorage.core.sync import plan_retirement
from moorage.engine.domains.cluster import BOUND_PODS, NODES
from moorage.engine.pipeline import Registry, compile_pipeline
from moorage.model.domain import DOMAINS
from moorage.model.errors import InvalidInputError
from moorage.wire.inbound import read_request
from moorage.wire.journal.checkpoint import Snapshot, decode_checkpoint, encode_checkpoint
from moorage.wire.objects import dump_object, read_object
from moorage.wire.redaction import without_secrets
from moorage.wire.requests.short import dump_request
from tests.support import build
from tests.support.cluster import (
    affinity,
    container,
    for_machine,
    for_pod,
    node,
    pod,
    pod_affinity,
    pool,
    requirement,
)
from tests.support.core import Core

SIDECAR = {"restartPolicy": "Always"}


def core_of(*objects):
    return Core(*objects, domains=tuple(DOMAINS))


def applied(obj):
    return {"type": "object.applied", "object": obj}


def free_cpu(core, name="a"):
    nodes = core.state.nodes
    return nodes.free(nodes.members[name], "cpu")


def test_a_domain_is_off_until_it_is_named():
    decision = Core(node("a")).send(for_pod())
    assert (decision["outcome"], decision["domain"]) == ("rejected", "pods")
    assert "pods is off; the workers' MOORAGE_DOMAINS is nova" in decision["explanation"]
    only_pods = Core(node("a"), build.host("a"), domains=("pods",))
    assert only_pods.send(build.request())["outcome"] == "rejected"


def test_a_placed_pod_has_the_common_decision():
    core = core_of(node("a"), node("b"), pod("old", "2", nodeName="b"))
    decision = core.send(for_pod("web", "500m"))
    assert decision["explanation"] == (
        "Placed pod shop--web (500m CPU and 1 GiB) on b; 2 of 2 nodes could take it. It leads a "
        "by 0.265, mostly through binpack. With it, b would be 38% full and a 9%."
    )
    assert (decision["pipeline"], decision["held"]) == ("pods-scheduler", ["b"])
    asked = decision["request"]
    assert (asked["instance"], asked["intent"], asked["vcpus"]) == ("shop--web", None, None)
    assert [record.topic for record in core.records] == [
        "decision.pods.placed",
        "reservation.applied",
    ]


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        ({"containers": [container(cpu="250m"), container("b", cpu="1")]}, 1250),
        ({"initContainers": [container(cpu="3"), container("b", cpu="2")]}, 3000),
        ({"initContainers": [container("side", SIDECAR, cpu="2")]}, 3000),
        ({"initContainers": [container("side", SIDECAR, cpu="2"), container(cpu="3")]}, 5000),
        ({"initContainers": [container(cpu="4"), container("side", SIDECAR, cpu="2")]}, 4000),
        ({"overhead": {"cpu": "100m"}}, 1100),
        ({"resources": {"requests": {"cpu": "2"}}, "overhead": {"cpu": "1"}}, 3000),
        ({"containers": [{"resources": {"limits": {"cpu": "2"}}}]}, 2000),
        ({"containers": [container(cpu="100u")]}, 1),
    ],
)
def test_a_pods_request_is_counted_as_kubernetes_does(spec, cpu):
    assert read_request(for_pod(**spec)).needs.requests["cpu"] == cpu


def test_a_pod_that_is_being_resized_counts_at_the_larger_size():
    status = {"containerStatuses": [{"name": "main", "allocatedResources": {"cpu": "3"}}]}
    assert free_cpu(core_of(node("a"), pod(nodeName="a") | {"status": status})) == 1000


def test_ended_and_waiting_pods_take_no_room():
    ended = pod("ended", nodeName="a") | {"status": {"phase": "Succeeded"}}
    assert free_cpu(core_of(node("a"), ended, pod("waiting"))) == 4000


def test_a_hold_counts_until_the_pod_is_seen_and_never_twice():
    core = core_of(node("a"))
    for _ in range(2):
        assert core.send(for_pod("web", "3", uid="u2"))["held"] == ["a"]
        assert free_cpu(core) == 1000
    refusal = core.send(for_pod("other", "2"))
    assert refusal["explanation"] == "No node has room for 2 vCPUs. Closest: a; it is 1 vCPU short."

    core.send(applied(pod("web", "1", uid="u1", nodeName="a")))
    assert free_cpu(core) == 0, "an earlier pod of that name confirms nothing"
    core.send(applied(pod("web", "3", uid="u2", nodeName="a")))
    assert (free_cpu(core), core.state.reservations) == (1000, {})
    again = core.send(for_pod("web", "3", uid="u2"))
    assert (again["outcome"], again["host"], core.state.reservations) == ("passed", "a", {})
    core.send({"type": "object.deleted", "object": pod("web")})
    assert free_cpu(core) == 4000


def test_a_repeated_request_gets_the_node_that_it_holds():
    core = core_of(node("a"), node("b"))
    core.send(for_pod())
    core.send(applied(pod("big", "3", nodeName="b")))
    again = core.send(for_pod())
    assert (again["host"], again["ordered_by"]) == ("a", "hold")
    assert again["explanation"].endswith("because the pod already holds room there.")


def test_a_hold_ends_by_expiry_or_release_and_leaves_nothing():
    core = core_of(node("a"))
    before = list(core.state)
    core.send(for_pod())
    core.wait(901)
    assert list(core.state) == before
    core.send({"domain": "pods", "instance": "short", "request_id": "r1"})
    assert "no such hold" in core.event("hold.released", "short", request_id="r2")["explanation"]
    core.event("hold.released", "short", request_id="r1", host="a")
    assert (list(core.state), free_cpu(core)) == (before, 4000)


def test_a_hypervisor_and_a_node_of_one_name_share_no_room():
    core = core_of(node("a"), build.host("a", 4, 16))
    assert core.send(for_pod("web", "4", "16Gi"))["outcome"] == "placed"
    assert core.send(build.request("shop--web", 4, 16))["outcome"] == "placed"
    assert (free_cpu(core), core.free_gib()) == (0, {"a": 0})


def test_the_closest_node_is_one_that_could_take_the_pod():
    core = core_of(node("small", 2), node("large", 8), pod("busy", "8", nodeName="large"))
    assert "Closest: large; it is 3 vCPUs short." in core.send(for_pod("p", "3"))["explanation"]
    refusal = core.send(for_pod("p", "9"))["explanation"]
    assert refusal == "No node has room for 9 vCPUs, even when empty."


def test_pod_slots_and_extended_resources_run_out_too():
    core = core_of(
        node("a", more={"pods": "2", "example.com/gpu": "1"}), node("b", more={"pods": "0"})
    )
    gpu = {"containers": [container(**{"example.com/gpu": "1"})]}
    assert core.send(for_pod("one", **gpu))["hosts"] == ["a"]
    assert (
        "room for 1 example.com/gpu. Closest: a" in core.send(for_pod("two", **gpu))["explanation"]
    )
    assert core.send(for_pod("three", containers=[container(**{"x.io/none": "0"})]))["host"] == "a"
    assert core.send(for_pod("four"))["explanation"].endswith("as many pods as it allows.")


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"conditions": []}, "condition Ready is missing"),
        ({"conditions": [{"type": "Ready", "status": "Unknown"}]}, "condition Ready is Unknown"),
        ({"conditions": [*build.READY, {"type": "PIDPressure", "status": "True"}]}, "PIDPressure"),
        ({"unschedulable": True}, "it is cordoned"),
        ({"taints": ["gpu=yes:NoExecute"]}, "the taint gpu=yes:NoExecute, which the pod does not"),
    ],
)
def test_a_refusal_says_what_is_wrong_with_the_node(fields, why):
    decision = core_of(node("a", **fields)).send(for_pod())
    assert decision["outcome"] == "no_host"
    assert why in decision["explanation"]


def test_a_refusal_names_the_label_that_is_lacking():
    core = core_of(node("a", labels={"disk": "hdd"}))
    assert core.send(for_pod(nodeSelector={"disk": "ssd"}))["explanation"] == (
        "No node has the labels that the pod selects. "
        "The only candidate is a: it does not meet disk=ssd (it has 'hdd')."
    )
    wanted = affinity([requirement("cores", "Gt", "8")], {})
    assert core.send(for_pod(affinity=wanted))["explanation"].endswith(
        "it does not meet cores Gt (8) (it has no such label)."
    )


@pytest.mark.parametrize(
    ("spec", "what"),
    [
        ({"affinity": pod_affinity("podAffinity", "zone", {})}, "inter-pod affinity"),
        ({"affinity": pod_affinity("podAntiAffinity", "zone", {})}, "inter-pod anti-affinity"),
        (
            {"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]},
            "a topology spread",
        ),
        ({"containers": [{"ports": [{"hostPort": 80}]}]}, "a host port"),
        ({"volumes": [{"persistentVolumeClaim": {"claimName": "c"}}]}, "a persistent volume"),
        ({"volumes": [{"ephemeral": {}}]}, "a persistent volume"),
        ({"resourceClaims": [{"name": "gpu"}]}, "a resource claim"),
        ({"tolerations": [{"key": "sla", "operator": "Gt", "value": "9"}]}, "a numeric toleration"),
    ],
)
def test_what_is_not_evaluated_is_refused_also_after_redaction(spec, what):
    for body in (for_pod(**spec), without_secrets(for_pod(**spec))):
        decision = core_of(node("a")).send(body)
        assert (decision["outcome"], decision["cause"]) == ("no_host", "unsupported")
        assert decision["explanation"].startswith(
            f"The pod asks for {what}, which Moorage does not"
        )


def test_a_mere_preference_gives_a_warning():
    spread = [{"whenUnsatisfiable": "ScheduleAnyway"}]
    body = for_pod(topologySpreadConstraints=spread, volumes=[{"configMap": {"name": "c"}}])
    decision = core_of(node("a")).send(body)
    assert (decision["host"], decision["warnings"]) == (
        "a",
        ["The pod's preferred spread is not weighed."],
    )


def test_binpack_weighs_what_is_reserved_bound_and_asked():
    lean = node("lean", 8, 16)
    lean["status"]["allocatable"] = {"cpu": "6", "memory": "16Gi"}
    bare = node("bare")
    del bare["status"]["allocatable"]
    weigher = build.step("binpack", resourceWeights={"cpu": 3.0})
    own = build.obj("Pipeline", "own", {"schedulingDomain": "pods", "weighers": [weigher]})
    core = core_of(lean, bare, node("tiny", 1, 1), own, pod("old", "1", "4Gi", nodeName="lean"))
    decision = core.ask(for_pod("web", "2", "4Gi") | {"pipeline": "own"})
    expected = {"lean": (3 * (2 + 1 + 2) / 8 + (4 + 4) / 16) / 4, "tiny": 1, "bare": 0}
    assert decision["activations"] == {"binpack": pytest.approx(expected)}
    assert decision["exempt"] == ["capacity"]


def test_nodes_without_their_pods_are_not_trusted_and_nova_goes_on():
    core = core_of(build.host("h"))
    assert "has no nodes" in core.send(for_pod())["explanation"]
    core.source = NODES
    core.observe(node("a"))
    assert "not loaded yet from source 'kubernetes-pods'" in core.send(for_pod())["explanation"]
    core.source = BOUND_PODS
    core.observe()
    assert core.send(for_pod())["outcome"] == "placed"
    core.fail()
    core.wait(901)
    assert core.send(for_pod())["outcome"] == "failed"
    assert core.send(build.request())["outcome"] == "placed"


def watched(*nodes):
    core = core_of()
    core.source = NODES
    core.observe(*nodes)
    core.source = BOUND_PODS
    core.observe()
    return core


def test_a_hold_outlives_its_time_while_bound_pods_cannot_be_seen():
    core = watched(node("a"))
    core.send(for_pod("unseen", "4"))
    core.wait(40)
    core.fail()
    core.wait(861)
    assert core.send(for_pod("second", "4"))["outcome"] == "no_host"
    core.observe()
    core.wait(1)
    assert core.send(for_pod("second", "4"))["outcome"] == "placed"


def test_sources_that_were_retired_must_both_be_loaded_again():
    core = watched(node("a"))
    core.observe(pod("full", "4", nodeName="a"))
    for source in (NODES, BOUND_PODS):
        core._carry_out(plan_retirement(core.state, source.name))
    core.source = NODES
    core.observe(node("a"))
    assert core.send(for_pod())["outcome"] == "failed"
    core.source = BOUND_PODS
    core.fail()
    assert core.send(for_pod())["outcome"] == "failed"
    core.observe(pod("full", "4", nodeName="a"))
    assert core.send(for_pod())["outcome"] == "no_host"


@pytest.mark.parametrize("size", ["2Ei", "1e100", "9" * 50, "1e-200", "129e6"])
def test_a_pod_counts_whatever_size_kubernetes_lets_it_name(size):
    resources = {"requests": {"cpu": "4"}, "limits": {"memory": size}}
    bound = pod("/odd", nodeName="a", containers=[{"resources": resources}])
    assert free_cpu(core_of(node("a"), bound)) == 0
    assert read_object(dump_object(read_object(bound))) == read_object(bound)


def test_fixes_are_found_for_pods():
    nodes = (
        node("small", 2, labels={"disk": "ssd"}),
        node("plain"),
        node("gpu", labels={"disk": "ssd"}, taints=["gpu:NoSchedule"]),
    )
    core = core_of(*nodes)
    request = read_request(for_pod("web", "3", nodeSelector={"disk": "ssd"}))
    assert {(fix.text, fix.host) for fix in find_fixes(core.state, request, core.now)[1]} == {
        ("Tolerate the taint gpu:NoSchedule.", "gpu"),
        ("Request only 2 vCPUs.", "small"),
        ("Drop the selector disk=ssd.", "plain"),
    }


def test_machines_take_the_first_pool_that_they_may_use_and_hold_nothing():
    core = core_of(
        pool("a", taints=["lab:NoSchedule"]),
        pool("b", classes=["large"]),
        pool("c", classes=["small"]),
        pool("d", labels={"rack": "7"}),
    )
    plain = core.send(for_machine())
    assert (plain["hosts"], plain["held"], plain["request"]["instance"]) == (["c", "d"], [], "m1")
    assert core.send(for_machine(tolerations=[{"operator": "Exists"}]))["host"] == "a"
    assert core.send(for_machine(machinePoolSelector={"rack": "7"}))["hosts"] == ["d"]
    refusal = core.send(for_machine(machinePoolSelector={"rack": "8"}))
    assert refusal["explanation"].startswith("No pool has the labels that the machine selects.")
    assert not core.state.reservations


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"schedulingDomain": "machines", "weighers": [{"name": "noop"}]}, "list it under filters"),
        ({"filters": [{"name": "taint"}]}, "is for schedulingDomain pods or machines, not nova"),
        ({"schedulingDomain": "pods", "filters": [{"name": "taints"}]}, "did you mean 'taint'?"),
    ],
)
def test_each_domain_has_its_own_steps(spec, message):
    with pytest.raises(InvalidInputError, match=message):
        compile_pipeline(read_object(build.obj("Pipeline", "p", spec)), Registry())


RICH = for_pod(
    "n" * 253,
    labels={"app": "web"},
    uid="u1",
    nodeSelector={"disk": "ssd"},
    tolerations=[{"key": "a", "value": "b"}, {"operator": "Exists", "effect": "NoExecute"}],
    affinity=affinity(
        [requirement("z", "In", "1")], {"matchFields": [requirement("metadata.name", "In", "a")]}
    ),
)


@pytest.mark.parametrize(
    "body", [RICH, for_pod("web", "1", "129e6", affinity=affinity()), for_machine()]
)
def test_a_request_reads_back_from_the_journal_and_loses_its_secrets(body):
    request = read_request(body)
    assert read_request(dump_request(request)) == read_request(without_secrets(body)) == request
    assert build.SECRET in json.dumps(body)
    assert build.SECRET not in json.dumps([dump_request(request), without_secrets(body)])


def test_a_pod_in_an_event_loses_its_secrets_too():
    event = without_secrets(applied(pod(nodeName="a")))
    assert build.SECRET not in json.dumps(event)
    assert read_object(event["object"]) == read_object(pod(nodeName="a"))


def test_objects_and_holds_come_back_from_a_checkpoint():
    repelling = [
        pod_affinity("podAntiAffinity", "zone", {"app": "db"}, **scope)
        for scope in ({}, {"namespaces": ["x"]}, {"namespaceSelector": {}})
    ]
    pods = [pod(f"p{n}", nodeName="a", uid="u", affinity=one) for n, one in enumerate(repelling)]
    core = core_of(
        node("a", 8, labels={"disk": "ssd"}, taints=["a=b:NoSchedule"]),
        pool("p", classes=["c"]),
        *pods,
    )
    assert core.send(RICH)["held"] == ["a"]
    assert all(read_object(dump_object(obj)) == obj for obj in core.state)
    restored = decode_checkpoint(encode_checkpoint(Snapshot.of(core.state)))
    assert restored.by_kind == core.state.by_kind
    assert restored.nodes.room("cpu").tolist() == core.state.nodes.room("cpu").tolist()


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ({"domain": "pod", "instance": "x"}, "did you mean 'pods'?"),
        ({"domain": "pods", "instance": "x", "hosts": ["a"]}, "hosts: cannot be given"),
        (for_pod(cpu="lots"), "pod.spec.containers[0].resources.requests.cpu: must be a quantity"),
        (for_pod(affinity=affinity([requirement("k", "Exists")] * 1_001)), "more than 1,000"),
    ],
    ids=range(4),
)
def test_bad_requests_name_their_fault(body, text):
    decision = core_of(node("a")).send(body)
    assert decision["outcome"] == "rejected"
    assert text in decision["explanation"]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["ask", "ask", "bind", "delete", "release"]),
            st.integers(0, 7),
            st.integers(1, 9),
        ),
        max_size=40,
    )
)
def test_no_node_is_overbooked_and_none_with_room_is_passed_over(actions):
    core, bound, held = core_of(node("a", 1), node("b", 2)), {}, {}
    room = {"a": 1000, "b": 2000}

    def left(name, without=None):
        everything = {**bound, **held}
        return room[name] - sum(
            cpu for one, (on, cpu) in everything.items() if on == name and one != without
        )

    for action, number, size in actions:
        name, cpu = f"p{number}", 100 * size
        if action == "ask" and name not in bound:
            decision = core.send(for_pod(name, f"{cpu}m", "1Mi"))
            assert set(decision["hosts"]) == {one for one in room if left(one, name) >= cpu}
            held |= {name: (decision["host"], cpu)} if decision["host"] else {}
        elif action == "bind" and name in held:
            on, cpu = bound[name] = held.pop(name)
            core.send(applied(pod(name, f"{cpu}m", "1Mi", nodeName=on)))
        elif action == "delete" and bound.pop(name, None):
            core.send({"type": "object.deleted", "object": pod(name)})
        elif action == "release" and held.pop(name, None):
            core.event("hold.released", f"shop--{name}")
        assert all(0 <= free_cpu(core, one) == left(one) for one in room)
