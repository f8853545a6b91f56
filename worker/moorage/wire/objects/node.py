"""Node and MachinePool objects."""

from pydantic import Field

from moorage.model.inventory import cluster as model
from moorage.wire.fields import Items, Json, without_empty
from moorage.wire.objects.common import Document, Part, Quantities, Status, document
from moorage.wire.objects.selectors import Taint, dump_each, taints_of
from moorage.wire.quantity import amounts_of, dump_amounts

IRONCORE = "compute.ironcore.dev/v1alpha1"


class NodeSpec(Part):
    taints: Items[Taint] = ()
    unschedulable: bool = False


class NodeStatus(Status):
    capacity: Quantities = Field(default_factory=dict)
    allocatable: Quantities = Field(default_factory=dict)


class Node(Document):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    def value(self) -> model.Node:
        status, read = self.status, ("Ready", *model.PRESSURES)
        return model.Node(
            self.metadata.name,
            self.metadata.labels,
            taints_of(self.spec.taints),
            amounts_of(status.capacity),
            amounts_of(status.allocatable),
            {name: found.status for name in read if (found := status.condition(name))},
            self.spec.unschedulable,
        )


class Reference(Part):
    name: str = ""


class MachinePoolSpec(Part):
    taints: Items[Taint] = ()


class MachinePoolStatus(Part):
    available_machine_classes: Items[Reference] = ()


class MachinePool(Document):
    spec: MachinePoolSpec = MachinePoolSpec()
    status: MachinePoolStatus = MachinePoolStatus()

    def value(self) -> model.MachinePool:
        classes = frozenset(one.name for one in self.status.available_machine_classes)
        name, labels = self.metadata.name, self.metadata.labels
        return model.MachinePool(name, labels, taints_of(self.spec.taints), classes)


def dump_node(node: model.Node) -> Json:
    status = without_empty(
        capacity=dump_amounts(node.capacity),
        allocatable=dump_amounts(node.allocatable),
        conditions=[{"type": name, "status": value} for name, value in node.conditions.items()],
    )
    return _member("v1", node, without_empty(unschedulable=node.cordoned), status)


def dump_pool(pool: model.MachinePool) -> Json:
    classes = [{"name": name} for name in sorted(pool.classes)]
    return _member(IRONCORE, pool, {}, without_empty(availableMachineClasses=classes))


def _member(version: str, member: model.Node | model.MachinePool, spec: Json, status: Json) -> Json:
    spec |= without_empty(taints=dump_each(member.taints))
    dumped = document(version, member, spec, status)
    dumped["metadata"].update(without_empty(labels=dict(member.labels)))
    return dumped
