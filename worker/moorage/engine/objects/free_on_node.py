"""What is free on a Kubernetes node. A node is one provider, and each pod has a claim on it."""

from moorage.engine.objects.store import ObjectStore
from moorage.engine.resources.host import HostResources
from moorage.model.inventory.cluster import POD_COUNT, Amounts, Node, Pod, PodHold
from moorage.model.inventory.provider import Inventory, Provider
from moorage.model.ledger.claim import Allocation, Claim

_UNLIMITED = 2**61


def charge_of(requests: Amounts) -> dict[str, int]:
    """What a pod takes. As in Kubernetes, a request of zero asks nothing of the node."""
    return {resource: amount for resource, amount in requests.items() if amount} | {POD_COUNT: 1}


def claim_of(node: str, pod: Pod | PodHold) -> Claim:
    return Claim(tuple(Allocation(node, *pair) for pair in charge_of(pod.requests).items()))


def free_on_node(objects: ObjectStore, node: Node, without_hold: str = "") -> HostResources:
    """Allocatable, less the bound and the held pods. This trusts no cache."""
    totals = {POD_COUNT: _UNLIMITED, **node.allocatable}
    inventories = {
        resource: Inventory(total, allocation_ratio=1) for resource, total in totals.items()
    }
    free = HostResources.of([Provider(node.name, node.name, inventories=inventories)])
    for pod in objects.index.pods_on[node.name].values():
        free.take(claim_of(node.name, pod))
    for name, hold in objects.index.pod_holds_on[node.name].items():
        if name != without_hold:
            free.take(claim_of(node.name, hold))
    return free


def pod_fits(objects: ObjectStore, node: Node, hold: PodHold) -> bool:
    """Whether the hold fits, in place of the pod's earlier one."""
    return free_on_node(objects, node, hold.name).covers(claim_of(node.name, hold))
