"""Objects in Kubernetes' format, which fleets, events, results and the journal all use."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import orjson

from moorage.model.errors import InvalidInputError
from moorage.model.objects import Object, needs_format_2
from moorage.model.observation import ObservedObject
from moorage.model.text import unknown_text
from moorage.wire import FORMAT_VERSION, NEWEST_VERSION
from moorage.wire.fields import Json, validated
from moorage.wire.objects import (
    capacity,
    commitment,
    descheduling,
    hypervisor,
    knowledge,
    migration,
    node,
    pipeline,
    pod,
    policy,
    provider,
    reservation,
    topology,
    vm,
)
from moorage.wire.objects.common import Document
from moorage.wire.quick_reader import QuickReader


class Codec(NamedTuple):
    document: type[Document]
    dump: Callable[[Any], Json]
    quick: QuickReader[Any] | None = None  # For kinds that are many, or change with every request.


CODECS = {
    "Hypervisor": Codec(hypervisor.Hypervisor, hypervisor.dump_host, hypervisor.QUICK),
    "ResourceProvider": Codec(provider.ResourceProvider, provider.dump_provider),
    "HostTopology": Codec(topology.HostTopology, topology.dump_topology),
    "Reservation": Codec(reservation.Reservation, reservation.dump_reservation, reservation.QUICK),
    "CommittedResource": Codec(commitment.CommittedResource, commitment.dump_commitment),
    "ProjectQuota": Codec(commitment.ProjectQuota, commitment.dump_quota),
    "Knowledge": Codec(knowledge.Knowledge, knowledge.dump_knowledge),
    "Flavor": Codec(vm.Flavor, vm.dump_flavor),
    "VirtualMachine": Codec(vm.VirtualMachine, vm.dump_vm, vm.QUICK),
    "Pipeline": Codec(pipeline.Pipeline, pipeline.dump_pipeline),
    "Policy": Codec(policy.Policy, policy.dump_policy),
    "FlavorGroupCapacity": Codec(capacity.FlavorGroupCapacity, capacity.dump_capacity),
    "Node": Codec(node.Node, node.dump_node),
    "Pod": Codec(pod.Pod, pod.dump_pod),
    "MachinePool": Codec(node.MachinePool, node.dump_pool),
    "Descheduling": Codec(descheduling.Descheduling, descheduling.dump_descheduling),
    "MigrationPlan": Codec(migration.MigrationPlan, migration.dump_plan),
    "Migration": Codec(migration.Migration, migration.dump_migration),
}
_OUR_OWN_KINDS = {"Pipeline", "Policy", "FlavorGroupCapacity", "Descheduling"}
_OUR_OWN_KINDS |= {"MigrationPlan", "Migration"}
FLEET_KINDS = tuple(kind for kind in CODECS if kind not in _OUR_OWN_KINDS)
_DUMPED_KIND = re.compile(rb'{"apiVersion":"[^"]*","kind":"(\w+)"')
_BY_LOWER_CASE = {kind.lower(): kind for kind in CODECS}


def kind_of(document: Any, kinds: Collection[str] = CODECS) -> str:
    if not isinstance(document, dict):
        raise InvalidInputError("must be an object with `kind` and `metadata`")
    written = document.get("kind")
    if not isinstance(written, str):
        raise InvalidInputError("is required", "kind")
    kind = _BY_LOWER_CASE.get(written.lower())
    if kind is None:
        raise InvalidInputError(unknown_text("kind", written, kinds), "kind")
    if kind not in kinds:
        raise InvalidInputError(f"a {kind} cannot stand here, only {', '.join(kinds)}", "kind")
    return kind


def read_object(document: Any, kinds: Collection[str] = CODECS) -> Object:
    codec = CODECS[kind_of(document, kinds)]
    quick = codec.quick.from_parsed(document) if codec.quick else None
    return (quick or validated(codec.document, document)).value()


def read_dumped_object(data: bytes) -> Object:
    """`read_object` for the JSON that we wrote. It need not be parsed into dicts first."""
    kind = found[1].decode() if (found := _DUMPED_KIND.match(data)) else ""
    reader = CODECS[kind].quick if kind in CODECS else None
    quick = reader.from_json(data) if reader else None
    return quick.value() if quick and quick.kind == kind else read_object(orjson.loads(data))


def name_of(kind: str, document: Any) -> str:
    """An object's name, read from the metadata alone, because a deletion has nothing else."""
    if kind == "Pod":
        return validated(pod.Pod, {"metadata": document.get("metadata")}).value().name
    return validated(Document, document).metadata.name


def dump_object(obj: Object) -> Json:
    return CODECS[obj.kind].dump(obj)


def version_of(objects: Iterable[Object]) -> int:
    """The oldest format that can hold these. A release that reads only an older one stops."""
    return NEWEST_VERSION if any(map(needs_format_2, objects)) else FORMAT_VERSION


def observed(obj: Object) -> ObservedObject:
    dumped = orjson.dumps(dump_object(obj), option=orjson.OPT_SORT_KEYS)
    return ObservedObject(obj, hashlib.blake2b(dumped, digest_size=8).hexdigest())
