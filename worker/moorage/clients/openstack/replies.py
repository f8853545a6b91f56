"""The rows of Nova's lists, with only the fields that we use."""

from typing import Any

from pydantic import AliasPath, Field, TypeAdapter
from pydantic.dataclasses import dataclass


def _at(*path: str, default: Any = ...) -> Any:
    return Field(default, validation_alias=AliasPath(*path))


@dataclass(frozen=True, slots=True)
class Hypervisor:
    id: str  # Also the UUID of its root provider.
    hypervisor_type: str
    host: str = _at("service", "host")
    hypervisor_hostname: str = ""
    cpu_arch: str | None = _at("cpu_info", "arch", default=None)


@dataclass(frozen=True, slots=True)
class Service:
    host: str
    state: str
    status: str
    zone: str | None = None
    forced_down: bool = False


@dataclass(frozen=True, slots=True)
class Aggregate:
    uuid: str
    hosts: tuple[str, ...] | None = None
    metadata: dict[str, str | None] | None = None


@dataclass(frozen=True, slots=True)
class Server:
    id: str
    status: str = ""
    tenant_id: str = ""
    host: str | None = _at("OS-EXT-SRV-ATTR:host", default=None)
    instance_name: str = _at("OS-EXT-SRV-ATTR:instance_name", default="")
    flavor: str | None = _at("flavor", "original_name", default=None)
    emulator_threads: str | None = _at(
        "flavor", "extra_specs", "hw:emulator_threads_policy", default=None
    )


@dataclass(frozen=True, slots=True)
class ServerInDetail:
    id: str
    status: str
    tenant_id: str = ""
    host: str | None = _at("OS-EXT-SRV-ATTR:host", default=None)
    task_state: str | None = _at("OS-EXT-STS:task_state", default=None)
    flavor: str = _at("flavor", "original_name", default="")
    vcpus: int = _at("flavor", "vcpus", default=1)
    ram: int = _at("flavor", "ram", default=1)
    extra_specs: dict[str, str | None] | None = _at("flavor", "extra_specs", default=None)


@dataclass(frozen=True, slots=True)
class Flavor:
    id: str
    name: str
    vcpus: int
    ram: int
    disk: int = 0
    extra_specs: dict[str, str | None] | None = None


@dataclass(frozen=True, slots=True)
class Group:
    id: str
    members: tuple[str, ...] = ()
    policies: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Migration:
    uuid: str
    instance_uuid: str | None = None
    id: int = 0
    created_at: str | None = None
    updated_at: str | None = None
    source_compute: str | None = None
    dest_compute: str | None = None
    status: str | None = None


SERVER = TypeAdapter(ServerInDetail)
GROUPS = TypeAdapter(list[Group])
MIGRATIONS = TypeAdapter(list[Migration])
