"""Hypervisor objects. Fields that placement does not read are not kept."""

import json
import sys
from typing import Annotated, Any

from pydantic import Field

from moorage.model.inventory.host import HEALTHY, Aggregate, Host, Others, ServiceReport
from moorage.model.resources import Capacity, Resources
from moorage.wire import limits
from moorage.wire.fields import Items, Json, Time, without_empty
from moorage.wire.objects.common import (
    NO_RESOURCES,
    Document,
    Metadata,
    Part,
    ResourceMap,
    Status,
    StatusCondition,
    Words,
    document,
    dump_resources,
    dump_time,
    id_set,
    shared_set,
)
from moorage.wire.quantity import format_quantity
from moorage.wire.quick_reader import QuickReader


class HypervisorSpec(Part):
    custom_traits: Items[str] = ()
    allowed_projects: Items[str] = ()


class HostAggregate(Part):
    uuid: str = ""
    name: str = ""
    metadata: Words = Field(default_factory=dict)


class Instance(Part):
    id: str = ""
    name: str = ""


class Capabilities(Part):
    cpu_arch: str = ""


class DomainCapabilities(Part):
    hypervisor_type: str = ""
    supported_cpu_modes: Items[str] = ()
    supported_features: Items[str] = ()
    supported_devices: Items[str] = ()


class NovaService(Part):
    disabled: bool = False
    forced_down: bool = False
    reported_at: Time


class HypervisorStatus(Status):
    traits: Items[str] = ()
    aggregates: Items[HostAggregate] = ()
    instances: Items[Instance] = ()
    capacity: ResourceMap = NO_RESOURCES
    effective_capacity: ResourceMap | None = None
    allocation: ResourceMap = NO_RESOURCES
    capabilities: Capabilities = Capabilities()
    domain_capabilities: DomainCapabilities = DomainCapabilities()
    nova_service: NovaService | None = None
    hypervisor_version: Annotated[int, Field(ge=0, le=limits.USAGE)] = Field(
        0, description="As Nova writes it: 8002001 is 8.2.1."
    )
    cpu_info: dict[str, Any] = Field(default_factory=dict, description="As Nova reports it.")


class Hypervisor(Document):
    spec: HypervisorSpec = HypervisorSpec()
    status: HypervisorStatus = HypervisorStatus()

    def value(self) -> Host:
        status, domain = self.status, self.status.domain_capabilities
        effective, service = status.effective_capacity, status.nova_service
        capacity = effective if effective and effective.model_fields_set else status.capacity
        aggregates = (Aggregate(one.uuid, one.metadata) for one in status.aggregates)
        names = {one.uuid: one.name for one in status.aggregates if one.name}
        names |= {one.id: one.name for one in status.instances if one.name and one.id}
        return Host(
            name=self.metadata.name,
            capacity=Capacity(capacity.cpu, capacity.memory),
            allocation=status.allocation.resources(),
            instances=id_set(one.id for one in status.instances if one.id),
            labels=self.metadata.labels,
            traits=shared_set(status.traits + self.spec.custom_traits),
            allowed_projects=shared_set(self.spec.allowed_projects),
            aggregates=tuple(sorted(aggregates, key=lambda aggregate: aggregate.uuid)),
            conditions={name: c.status for name in HEALTHY if (c := status.condition(name))},
            hypervisor_type=domain.hypervisor_type,
            cpu_arch=status.capabilities.cpu_arch,
            cpu_modes=shared_set(domain.supported_cpu_modes),
            features=shared_set(domain.supported_features),
            devices=shared_set(domain.supported_devices),
            service=ServiceReport(service.disabled, service.forced_down, service.reported_at)
            if service
            else None,
            hypervisor_version=status.hypervisor_version,
            cpu_info=cpu_info_text(status.cpu_info),
            other_capacity=tuple(
                sorted(dict(status.capacity.others() + capacity.others()).items())
            ),
            other_allocation=status.allocation.others(),
            names=names,
        )


QUICK = QuickReader(
    Hypervisor,
    (
        *(Metadata, HypervisorSpec, HypervisorStatus, StatusCondition, HostAggregate, Instance),
        *(Capabilities, DomainCapabilities, NovaService),
    ),
    shared=(ResourceMap,),
)


def cpu_info_text(cpu_info: Json) -> str:
    return sys.intern(json.dumps(cpu_info, default=str)) if cpu_info else ""


def _amounts(size: Resources | Capacity, others: Others) -> Json:
    return dump_resources(size) | {name: format_quantity(amount) for name, amount in others}


def dump_host(host: Host) -> Json:
    service, names = host.service, host.names
    status = without_empty(
        capacity=_amounts(host.capacity, host.other_capacity),
        allocation=_amounts(host.allocation, host.other_allocation),
        hypervisorVersion=host.hypervisor_version,
        cpuInfo=host.cpu_info and json.loads(host.cpu_info),
        instances=[
            {"id": vm, "name": names[vm]} if vm in names else {"id": vm}
            for vm in sorted(host.instances)
        ],
        traits=sorted(host.traits),
        aggregates=[
            without_empty(uuid=uuid, name=names.get(uuid), metadata=dict(metadata))
            for uuid, metadata in host.aggregates
        ],
        capabilities=without_empty(cpuArch=host.cpu_arch),
        domainCapabilities=without_empty(
            hypervisorType=host.hypervisor_type,
            supportedCpuModes=sorted(host.cpu_modes),
            supportedFeatures=sorted(host.features),
            supportedDevices=sorted(host.devices),
        ),
        conditions=[{"type": name, "status": value} for name, value in host.conditions.items()],
        novaService=service
        and {
            "disabled": service.disabled,
            "forcedDown": service.forced_down,
            "reportedAt": dump_time(service.at),
        },
    )
    spec = without_empty(allowedProjects=sorted(host.allowed_projects))
    dumped = document("kvm.cloud.sap/v1", host, spec, status)
    dumped["metadata"].update(without_empty(labels=dict(host.labels)))
    return dumped
