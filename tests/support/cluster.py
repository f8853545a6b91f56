"""Nodes, pods, pools and machines as Kubernetes has them."""

from tests.support.build import READY, SECRET

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def node(name, cpu=4, gib=16, *, labels=None, taints=(), conditions=READY, more=(), **spec):
    room = {"cpu": str(cpu), "memory": f"{gib}Gi", "pods": "110", **dict(more)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"taints": list(map(taint, taints)), **spec},
        "status": {"capacity": room, "allocatable": room, "conditions": conditions},
    }


def taint(text):
    """From `key=value:Effect`."""
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}


def container(name="main", fields=(), **requests):
    # Kubernetes wants a limit for each extended resource.
    limits = {key: amount for key, amount in requests.items() if "/" in key}
    return {
        "name": name,
        "image": "none",
        "env": [{"name": "PASSWORD", "value": SECRET}],
        "resources": {"requests": requests, "limits": limits},
        **dict(fields),
    }


def pod(name="web", cpu="1", memory="1Gi", *, namespace="shop", labels=None, uid=None, **spec):
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata | ({"uid": uid} if uid else {}),
        "spec": {"containers": [container(cpu=cpu, memory=memory)], **spec},
    }


def requirement(key, operator, *values):
    return {"key": key, "operator": operator, **({"values": list(values)} if values else {})}


def affinity(*terms):
    """A list stands for a term of expressions."""
    listed = [{"matchExpressions": one} if isinstance(one, list) else one for one in terms]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": listed}}}


def pod_affinity(kind, key, labels, **term):
    term |= {"topologyKey": key, "labelSelector": {"matchLabels": labels}}
    return {kind: {REQUIRED: [term]}}


def pool(name, *, labels=None, taints=(), classes=()):
    return {
        "apiVersion": "compute.ironcore.dev/v1alpha1",
        "kind": "MachinePool",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"taints": list(map(taint, taints))},
        "status": {"availableMachineClasses": [{"name": one} for one in classes]},
    }


def machine(name="m1", size="small", **spec):
    return {
        "apiVersion": "compute.ironcore.dev/v1alpha1",
        "kind": "Machine",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"machineClassRef": {"name": size}, "ignitionRef": {"name": SECRET}, **spec},
    }


def for_pod(*arguments, **fields):
    return {"domain": "pods", "pod": pod(*arguments, **fields)}


def for_machine(*arguments, **fields):
    return {"domain": "machines", "machine": machine(*arguments, **fields)}
