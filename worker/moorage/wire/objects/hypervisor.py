"""Hypervisor objects. Fields that placement does not read are not kept."""

import sys
from functools import lru_cache
from typing import Any

from pydantic import Field, field_validator

from moorage.model.inventory.host import HEALTHY, Aggregate, Host, ServiceReport
from moorage.model.resources import Capacity
from moorage.wire.fields import Json, Time, without_empty
from moorage.wire.objects.common import (
    NO_RESOURCES,
    Document,
    Part,
    ResourceMap,
    Status,
    Words,
    document,
    dump_resources,
    dump_time,
)


class HypervisorSpec(Part):
    custom_traits: tuple[str, ...] = ()
    allowed_projects: tuple[str, ...] = ()


class HostAggregate(Part):
    uuid: str = ""
    metadata: Words = Field(default_factory=dict)


class Instance(Part):
    id: str = ""


class Capabilities(Part):
    cpu_arch: str = ""


class DomainCapabilities(Part):
    hypervisor_type: str = ""
    supported_cpu_modes: tuple[str, ...] = ()
    supported_features: tuple[str, ...] = ()
    supported_devices: tuple[str, ...] = ()


class NovaService(Part):
    disabled: bool = False
    forced_down: bool = False
    reported_at: Time


class HypervisorStatus(Status):
    traits: tuple[str, ...] = ()
    aggregates: tuple[HostAggregate, ...] = ()
    instances: tuple[Instance, ...] = ()
    capacity: ResourceMap = NO_RESOURCES
    effective_capacity: ResourceMap | None = None
    allocation: ResourceMap = NO_RESOURCES
    capabilities: Capabilities = Capabilities()
    domain_capabilities: DomainCapabilities = DomainCapabilities()
    nova_service: NovaService | None = None

    @field_validator("effective_capacity", mode="before")
    @classmethod
    def _empty_is_absent(cls, value: Any) -> Any:
        return None if value == {} else value


class Hypervisor(Document):
    spec: HypervisorSpec = HypervisorSpec()
    status: HypervisorStatus = HypervisorStatus()

    def value(self) -> Host:
        status, domain = self.status, self.status.domain_capabilities
        capacity, service = status.effective_capacity or status.capacity, status.nova_service
        aggregates = (Aggregate(one.uuid, one.metadata) for one in status.aggregates)
        return Host(
            name=self.metadata.name,
            capacity=Capacity(capacity.cpu, capacity.memory),
            allocation=status.allocation.resources(),
            instances=frozenset(sys.intern(one.id) for one in status.instances if one.id),
            labels=self.metadata.labels,
            traits=_shared(status.traits + self.spec.custom_traits),
            allowed_projects=_shared(self.spec.allowed_projects),
            aggregates=tuple(sorted(aggregates, key=lambda aggregate: aggregate.uuid)),
            conditions={name: c.status for name in HEALTHY if (c := status.condition(name))},
            hypervisor_type=domain.hypervisor_type,
            cpu_arch=status.capabilities.cpu_arch,
            cpu_modes=_shared(domain.supported_cpu_modes),
            features=_shared(domain.supported_features),
            devices=_shared(domain.supported_devices),
            service=ServiceReport(service.disabled, service.forced_down, service.reported_at)
            if service
            else None,
        )


@lru_cache(maxsize=256)
def _shared(names: tuple[str, ...]) -> frozenset[str]:
    """Share equal sets to save memory. Most hosts have the same hundred traits."""
    return frozenset(names)


def dump_host(host: Host) -> Json:
    service = host.service
    status = without_empty(
        capacity=dump_resources(host.capacity),
        allocation=dump_resources(host.allocation),
        instances=[{"id": instance} for instance in sorted(host.instances)],
        traits=sorted(host.traits),
        aggregates=[
            without_empty(uuid=uuid, metadata=dict(metadata)) for uuid, metadata in host.aggregates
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
