"""Requests that carry a Pod or an IronCore Machine as its API has it."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from moorage.model.inventory.cluster import Needs, qualified
from moorage.model.request import Request
from moorage.wire.fields import Items, Json, validated
from moorage.wire.objects.common import NamespacedMetadata, Part, Words
from moorage.wire.objects.node import Reference
from moorage.wire.objects.pod import Pod, PodSpec
from moorage.wire.objects.selectors import Toleration, terms_of, tolerations_of
from moorage.wire.requests.other_domains import Addressed, dump_needs, via_short_form


class PodRequest(Addressed):
    domain: Literal["pods"]
    pod: Pod


class MachineSpec(Part):
    machine_class_ref: Reference = Reference()
    machine_pool_selector: Words = Field(default_factory=dict)
    tolerations: Items[Toleration] = ()


class Machine(Part):
    metadata: NamespacedMetadata
    spec: MachineSpec = MachineSpec()


class MachineRequest(Addressed):
    domain: Literal["machines"]
    machine: Machine


def read_pod_request(fields: Json) -> Request:
    pod = validated(PodRequest, fields).pod
    spec, required = pod.spec, pod.spec.affinity.node_affinity.required
    needs = Needs(
        namespace=pod.namespace,
        name=pod.own_name,
        uid=pod.metadata.uid,
        labels=pod.metadata.labels,
        requests=pod.requests(),
        selector=spec.node_selector,
        affinity=None if required is None else terms_of(required.node_selector_terms),
        tolerations=tolerations_of(spec.tolerations),
        unsupported=tuple(_unsupported(spec)),
    )
    return via_short_form(
        fields,
        instance=qualified(needs.namespace, needs.name, "--"),
        project=needs.namespace,
        needs=dump_needs(needs),
        notes=[f"The pod's {wish} is not weighed." for wish in _unweighed(spec)],
    )


def read_machine_request(fields: Json) -> Request:
    machine = validated(MachineRequest, fields).machine
    metadata, spec = machine.metadata, machine.spec
    needs = Needs(
        namespace=metadata.namespace,
        name=metadata.name,
        uid=metadata.uid,
        selector=spec.machine_pool_selector,
        tolerations=tolerations_of(spec.tolerations),
        machine_class=spec.machine_class_ref.name,
    )
    return via_short_form(
        fields, instance=needs.name, project=needs.namespace, needs=dump_needs(needs)
    )


def _unsupported(spec: PodSpec) -> Iterator[str]:
    containers, spreads = spec.containers + spec.init_containers, spec.topology_spread_constraints
    asked = {
        "inter-pod affinity": spec.affinity.pod_affinity.required,
        "inter-pod anti-affinity": spec.affinity.pod_anti_affinity.required,
        "a topology spread": any(one.when_unsatisfiable != "ScheduleAnyway" for one in spreads),
        "a host port": any(port.host_port for one in containers for port in one.ports),
        "a persistent volume": any(volume.model_fields_set for volume in spec.volumes),
        "a resource claim": spec.resource_claims,
        "scheduling as a group": spec.workload_ref is not None,
        "a numeric toleration": any(one.operator in {"Gt", "Lt"} for one in spec.tolerations),
    }
    return (what for what, is_asked in asked.items() if is_asked)


def _unweighed(spec: PodSpec) -> Iterator[str]:
    affinity, spreads = spec.affinity, spec.topology_spread_constraints
    asked = {
        "preferred node affinity": affinity.node_affinity.preferred,
        "preferred inter-pod affinity": affinity.pod_affinity.preferred,
        "preferred inter-pod anti-affinity": affinity.pod_anti_affinity.preferred,
        "preferred spread": any(one.when_unsatisfiable == "ScheduleAnyway" for one in spreads),
    }
    return (what for what, is_asked in asked.items() if is_asked)
