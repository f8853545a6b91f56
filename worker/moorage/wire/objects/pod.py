"""Pod objects. A container's command and environment are never read or stored."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from moorage.model.inventory import cluster as model
from moorage.wire.fields import Items, Json, Label, without_empty
from moorage.wire.objects.common import (
    Document,
    NamespacedMetadata,
    Part,
    Quantities,
    Words,
    document,
)
from moorage.wire.objects.selectors import (
    LabelSelector,
    NodeSelectorTerm,
    Toleration,
    dump_requirements,
)
from moorage.wire.quantity import amounts_of, dump_amounts

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Requirements(Part):
    requests: Quantities = Field(default_factory=dict)
    limits: Quantities = Field(default_factory=dict)


class Port(Part):
    host_port: int = 0


class Container(Part):
    name: str = ""
    resources: Requirements = Requirements()
    restart_policy: str = ""
    ports: Items[Port] = ()


class NodeSelector(Part):
    node_selector_terms: Items[NodeSelectorTerm] = ()


class NodeAffinity(Part):
    required: NodeSelector | None = Field(None, alias=_REQUIRED)
    preferred: Items[Any] = Field((), alias=_PREFERRED)


class PodAffinityTerm(Part):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: Items[str] = ()
    namespace_selector: Any = None


class PodAffinity(Part):
    required: Items[PodAffinityTerm] = Field((), alias=_REQUIRED)
    preferred: Items[Any] = Field((), alias=_PREFERRED)


class Affinity(Part):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class Volume(Part):
    """The kinds that tie a pod to some nodes, or that a node can attach only so many of."""

    persistent_volume_claim: Any = None
    ephemeral: Any = None
    aws_elastic_block_store: Any = None
    azure_disk: Any = None
    cinder: Any = None
    gce_persistent_disk: Any = None
    iscsi: Any = None
    portworx_volume: Any = None
    rbd: Any = None
    vsphere_volume: Any = None


class Spread(Part):
    when_unsatisfiable: str = ""


class PodSpec(Part):
    node_name: Label = ""
    containers: Items[Container] = ()
    init_containers: Items[Container] = ()
    resources: Requirements = Requirements()
    overhead: Quantities = Field(default_factory=dict)
    node_selector: Words = Field(default_factory=dict)
    affinity: Affinity = Affinity()
    tolerations: Items[Toleration] = ()
    volumes: Items[Volume] = ()
    topology_spread_constraints: Items[Spread] = ()
    resource_claims: Items[Any] = ()
    workload_ref: Any = None


class ContainerStatus(Part):
    name: str = ""
    resources: Requirements = Requirements()
    allocated_resources: Quantities = Field(default_factory=dict)


class PodStatus(Part):
    phase: str = ""
    container_statuses: Items[ContainerStatus] = ()
    init_container_statuses: Items[ContainerStatus] = ()


class Pod(Document):
    kind: str = model.Pod.kind  # The items of a list come without a kind.
    metadata: NamespacedMetadata
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def namespace(self) -> str:
        """The namespace. In pods that Moorage writes, it is part of the name."""
        within, slash, _ = self.metadata.name.partition("/")
        return within if slash and within else self.metadata.namespace or model.DEFAULT_NAMESPACE

    @property
    def own_name(self) -> str:
        return self.metadata.name.rpartition("/")[2]

    def value(self) -> model.Pod:
        name = model.qualified(self.namespace, self.own_name)
        if not self.spec.node_name or self.status.phase in {"Succeeded", "Failed"}:
            return model.Pod(name, self.metadata.uid)
        repulsions = tuple(self._repulsions())
        return model.Pod(name, self.metadata.uid, self.spec.node_name, self.requests(), repulsions)

    def requests(self) -> dict[str, int]:
        """The pod's effective requests.

        A sidecar runs alongside the containers, and alongside every init container after it.
        """
        spec, status = self.spec, self.status
        statuses = {s.name: s for s in status.container_statuses + status.init_container_statuses}

        def of(container: Container) -> Counter[str]:
            asked = _counter(container.resources.limits | container.resources.requests)
            if resized := statuses.get(container.name):
                _raise_to(asked, resized.resources.requests, resized.allocated_resources)
            return asked

        total, peak = Counter[str](), Counter[str]()
        for container in spec.init_containers:
            beside_sidecars = of(container)
            beside_sidecars.update(total)
            _raise_to(peak, beside_sidecars)
            total = beside_sidecars if container.restart_policy == "Always" else total
        for container in spec.containers:
            total.update(of(container))
        _raise_to(total, peak)
        total = _counter(dict(total) | spec.resources.requests)
        total.update(spec.overhead)
        return amounts_of(total)

    def _repulsions(self) -> Iterator[model.Repulsion]:
        for term in self.spec.affinity.pod_anti_affinity.required:
            if term.label_selector is not None:
                # Moorage does not watch namespaces, so it assumes that a namespace selector matches
                # all of them.
                named = term.namespaces or (self.namespace,)
                namespaces = named if term.namespace_selector is None else None
                selector = term.label_selector.requirements()
                yield model.Repulsion(term.topology_key, selector, namespaces)


def _counter(quantities: Any) -> Counter[str]:
    """A Counter, whose `update` adds amounts and, unlike `+`, keeps a request for 0."""
    return Counter(quantities)


def _raise_to(amounts: Any, *others: Any) -> None:
    for other in others:
        for resource, amount in other.items():
            amounts[resource] = max(amounts[resource], amount)


def dump_pod(pod: model.Pod) -> Json:
    terms: list[Json] = [
        {"topologyKey": key, "labelSelector": {"matchExpressions": dump_requirements(selector)}}
        | _dump_namespaces(namespaces)
        for key, selector, namespaces in pod.repulsions
    ]
    spec = without_empty(
        nodeName=pod.node,
        containers=pod.requests and [{"resources": {"requests": dump_amounts(pod.requests)}}],
        affinity=terms and {"podAntiAffinity": {_REQUIRED: terms}},
    )
    dumped = document("v1", pod, spec)
    dumped["metadata"].update(without_empty(uid=pod.uid))
    return dumped


def _dump_namespaces(namespaces: tuple[str, ...] | None) -> Json:
    return {"namespaceSelector": {}} if namespaces is None else {"namespaces": list(namespaces)}
