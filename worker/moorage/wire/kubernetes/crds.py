"""Our CustomResourceDefinitions, from the models: python -m moorage.wire.kubernetes.crds FOLDER."""

import sys
from pathlib import Path
from typing import NamedTuple

import yaml
from pydantic import BaseModel

from moorage.wire.fields import Json
from moorage.wire.kubernetes import resources
from moorage.wire.kubernetes.decision import Decision
from moorage.wire.kubernetes.resources import Resource
from moorage.wire.kubernetes.structural import structural_schema
from moorage.wire.objects.capacity import FlavorGroupCapacity
from moorage.wire.objects.common import Status
from moorage.wire.objects.pipeline import Pipeline
from moorage.wire.objects.reservation import Reservation

_HEADER = "# Generated from the models by `make schemas`. Do not edit.\n"
_READY = '.status.conditions[?(@.type=="Ready")]'


class Column(NamedTuple):
    name: str
    path: str
    type: str = "string"
    wide: bool = False
    selectable: bool = False  # With --field-selector.


class Definition(NamedTuple):
    resource: Resource
    model: type[BaseModel]
    description: str
    short_name: str
    columns: tuple[Column, ...]


class _PipelineWithStatus(Pipeline):
    status: Status = Status()


_AGE = Column("Age", ".metadata.creationTimestamp", "date")
DEFINITIONS = (
    Definition(
        resources.PIPELINES,
        _PipelineWithStatus,
        "The filters and weighers that place a VM. It stands in for any other of its name.",
        "mpipe",
        (
            Column("Ready", f"{_READY}.status"),
            Column("Message", f"{_READY}.message"),
            _AGE,
        ),
    ),
    Definition(
        resources.DECISIONS,
        Decision,
        "A VM's latest decision and those before it. A copy: editing it changes nothing.",
        "mdec",
        (
            Column("Outcome", ".status.outcome", selectable=True),
            Column("Host", ".status.host", selectable=True),
            Column("Cause", ".status.cause"),
            Column("Intent", ".status.intent"),
            Column("Flavor", ".spec.flavor"),
            Column("Decided", ".status.at", "date"),
            Column("Project", ".spec.project", wide=True, selectable=True),
            Column("Instance", ".spec.instance", wide=True, selectable=True),
            Column("Why", f"{_READY}.message", wide=True),
        ),
    ),
    Definition(
        resources.RESERVATIONS,
        Reservation,
        "Room that is promised on a host. A copy: editing it changes nothing.",
        "mres",
        (
            Column("Type", ".spec.type", selectable=True),
            Column("Host", ".spec.targetHost", selectable=True),
            Column("CPU", ".spec.resources.cpu"),
            Column("Memory", ".spec.resources.memory"),
            Column("Ready", f"{_READY}.status"),
            Column("Ends", ".spec.endTime"),
            Column("VM", ".spec.inFlightReservation.vmID", wide=True, selectable=True),
            Column("Project", ".spec.*.projectID", wide=True),
            Column("Reason", f"{_READY}.reason", wide=True),
        ),
    ),
    Definition(
        resources.CAPACITIES,
        FlavorGroupCapacity,
        "What more of a flavor group fits in a zone. A copy: editing it changes nothing.",
        "mcap",
        (
            Column("Group", ".spec.flavorGroup", selectable=True),
            Column("Zone", ".spec.availabilityZone", selectable=True),
            Column("Free memory", ".status.freeCapacity.memory"),
            Column("Total memory", ".status.totalCapacity.memory"),
            Column("Running", ".status.runningInstances", "integer"),
            Column("Ready", f"{_READY}.status"),
            Column("Computed", ".status.lastReconcileAt", "date"),
            Column("Free cores", ".status.freeCapacity.cores", wide=True),
            Column("Committed slots", ".status.committedCapacity", "integer", wide=True),
        ),
    ),
)


def crd(definition: Definition) -> Json:
    resource, columns = definition.resource, definition.columns
    group, _, version = resource.api_version.partition("/")
    schema = {
        "type": "object",
        "description": definition.description,
        "required": ["spec"],
        "properties": structural_schema(definition.model),
    }
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": one.name, "jsonPath": one.path, "type": one.type, "priority": int(one.wide)}
            for one in columns
        ],
        "selectableFields": [{"jsonPath": one.path} for one in columns if one.selectable],
        "schema": {"openAPIV3Schema": schema},
    }
    names = {
        "kind": resource.kind,
        "plural": resource.plural,
        "shortNames": [definition.short_name],
        "categories": ["moorage"],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": resource.name},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": names,
            "versions": [{key: value for key, value in served.items() if value}],
        },
    }


def crd_files() -> dict[str, str]:
    return {
        f"{one.resource.name}.yaml": _HEADER + yaml.safe_dump(crd(one), sort_keys=False, width=100)
        for one in DEFINITIONS
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in crd_files().items():
        (folder / name).write_text(text)
