"""The rule that says what is free on a Kubernetes node: allocatable, less bound and held pods."""

from collections import Counter

from moorage.engine.objects.store import ObjectStore
from moorage.model.inventory.cluster import POD_COUNT, Amounts, Node, Pod, PodHold

_UNLIMITED = 2**61


def charge_of(requests: Amounts) -> dict[str, int]:
    """What a pod takes. As in Kubernetes, a request of zero asks nothing of the node."""
    return {resource: amount for resource, amount in requests.items() if amount} | {POD_COUNT: 1}


def allocatable(node: Node, resource: str) -> int:
    return node.allocatable.get(resource, _UNLIMITED if resource == POD_COUNT else 0)


def count_taken(objects: ObjectStore, node: str, without_hold: str = "") -> Counter[str]:
    """What the bound and the held pods take."""
    pods: list[Pod | PodHold] = [*objects.index.pods_on[node].values()]
    pods += (one for one in objects.index.pod_holds_on[node].values() if one.name != without_hold)
    taken: Counter[str] = Counter()
    for pod in pods:
        taken.update(charge_of(pod.requests))
    return taken


def pod_fits(objects: ObjectStore, node: Node, hold: PodHold) -> bool:
    """Whether the hold fits, in place of the pod's earlier one. This trusts no cache."""
    taken = count_taken(objects, node.name, without_hold=hold.name)
    charge = charge_of(hold.requests)
    return all(taken[name] + charge[name] <= allocatable(node, name) for name in charge)
