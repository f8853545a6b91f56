"""Whether a node is up, has room for a pod, and has no pod that repels it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Mask
from moorage.engine.columns.facets import HEALTHY
from moorage.engine.columns.nodes import CORDONED, label_facet
from moorage.engine.context import SchedulingContext
from moorage.engine.objects.free_on_node import charge_of
from moorage.engine.step import Filter, RefusalOrder
from moorage.model.decision import Check
from moorage.model.domain import PODS
from moorage.model.inventory.cluster import CORDON, POD_COUNT, PodHold, amounts_text, pod_hold_name
from moorage.model.inventory.selectors import untolerated
from moorage.model.reason import Reason


def room_for(run: SchedulingContext, resource: str) -> NDArray[np.int64]:
    """Free (row 0) and capacity (row 1) per candidate. The pod's own hold counts as free."""
    room: NDArray[np.int64] = run.candidates.select(run.world.nodes.room(resource))
    hold = run.world.reservations.get(pod_hold_name(run.request.needs.key))
    if isinstance(hold, PodHold) and hold.target_host in run.candidates.position:
        node = run.world.nodes.members[hold.target_host]
        room = room.copy()
        own = charge_of(hold.requests).get(resource, 0)
        room[0, run.candidates.position[node.name]] = run.world.nodes.free(node, resource) + own
    return room


class NodeAvailable(Filter):
    name = "nodeavailable"
    domains = (PODS.name,)
    topic = "health"

    def keep(self, run: SchedulingContext) -> Mask:
        healthy = run.candidates.tagged(HEALTHY)
        return healthy & ~run.candidates.tagged(CORDONED) if _minds_cordon(run) else healthy

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        node = run.world.nodes.members[host]
        cordon = [Reason("cordoned")] if node.cordoned and _minds_cordon(run) else []
        return node.faults + cordon

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable node is ready and schedulable."


def _minds_cordon(run: SchedulingContext) -> bool:
    return bool(untolerated([CORDON], run.request.needs.tolerations))


class NodeCapacity(Filter):
    name = "nodecapacity"
    domains = (PODS.name,)
    topic = "capacity"
    refusal_order = RefusalOrder.ROOM
    keeps = Check.CAPACITY

    def keep(self, run: SchedulingContext) -> Mask:
        mask = run.candidates.all()
        for resource, amount in charge_of(run.request.needs.requests).items():
            mask &= room_for(run, resource)[0] >= amount
        return mask

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        at = run.candidates.position[host]
        short = {name: int(row[at]) for name, row in _shortfalls(run).items() if row[at]}
        full = short.pop(POD_COUNT, 0)
        reasons = [Reason("node_full", short=short)] if short else []
        return [*reasons, Reason("too_many_pods")] if full else reasons

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        charge, positions = charge_of(run.request.needs.requests), np.flatnonzero(removed)
        missing = {name: row[positions] / charge[name] for name, row in _shortfalls(run).items()}
        # Name only the resources of which no node has enough, if there are such.
        scarce = [name for name, row in missing.items() if row.all()]
        lacking = scarce or [name for name, row in missing.items() if row.any()]
        is_large = np.all([room_for(run, name)[1, positions] >= charge[name] for name in charge], 0)
        distances = np.where(is_large, np.sum([*missing.values()], axis=0), np.inf)
        closest = run.candidates.names[positions[distances.argmin()]]
        nodes = "node" if removed.all() else "suitable node"
        need = amounts_text({name: charge[name] for name in lacking})
        if not is_large.any():
            return f"No {nodes} has room for {need}, even when empty."
        return f"No {nodes} has room for {need}. Closest: {closest}; {self.verdict(run, closest)}."


def _shortfalls(run: SchedulingContext) -> dict[str, NDArray[np.int64]]:
    return {
        resource: np.maximum(amount - room_for(run, resource)[0], 0)
        for resource, amount in charge_of(run.request.needs.requests).items()
    }


class PodAntiAffinity(Filter):
    """The required anti-affinity of pods that are already bound. A pod's own is not evaluated."""

    name = "podantiaffinity"
    domains = (PODS.name,)
    topic = "other pods' anti-affinity"
    keeps = Check.ANTI_AFFINITY

    def keep(self, run: SchedulingContext) -> Mask | None:
        barred = {(label_facet(key), value) for _, key, value in _repelled_from(run)}
        mask = run.candidates.all()
        for tag in barred:
            mask &= ~run.candidates.tagged(tag)
        return mask if barred else None

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        labels = run.world.nodes.members[host].labels
        pod, key, value = min(one for one in _repelled_from(run) if labels.get(one[1]) == one[2])
        return [Reason("repelled", pod=pod, key=key, value=value)]

    def headline(self, run: SchedulingContext) -> str:
        return "Other pods' anti-affinity rules out every suitable node."


def _repelled_from(run: SchedulingContext) -> Iterator[tuple[str, str, str]]:
    """Each pod that repels this one, with the label and value of the nodes that it bars."""
    needs, nodes = run.request.needs, run.world.nodes
    for pod in nodes.repelling.values():
        labels = node.labels if (node := nodes.members.get(pod.node)) else {}
        for key, selector, namespaces in pod.repulsions:
            in_reach = key in labels and (namespaces is None or needs.namespace in namespaces)
            if in_reach and all(one.holds(needs.labels) for one in selector):
                yield pod.name, key, labels[key]
