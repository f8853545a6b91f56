"""The rows of Nova's lists, with only the fields that we use."""

from typing import Annotated, Any

from pydantic import (
    AliasChoices,
    AliasPath,
    BeforeValidator,
    Field,
    InstanceOf,
    TypeAdapter,
    model_validator,
)
from pydantic.dataclasses import dataclass

from moorage.model.demand.keys import kept_hints, kept_properties, kept_specs
from moorage.model.demand.profile import IMAGE_UNKNOWN, Image, Profile
from moorage.model.inventory import flavor as flavors
from moorage.wire.objects.hypervisor import cpu_info_text
from moorage.wire.objects.profile import shared_profile

_Swap = Annotated[int, BeforeValidator(lambda swap: swap or 0)]  # Nova writes "" for none.


def _cpu_info(info: Any) -> str:
    return cpu_info_text(info) if isinstance(info, dict) else ""


def _at(*path: str, default: Any = ...) -> Any:
    return Field(default, validation_alias=AliasPath(*path))


@dataclass(frozen=True, slots=True)
class Hypervisor:
    id: str  # Also the UUID of its root provider.
    hypervisor_type: str
    host: str = _at("service", "host")
    hypervisor_hostname: str = ""
    hypervisor_version: int | None = None
    cpu_info: Annotated[str, BeforeValidator(_cpu_info)] = ""  # As JSON.
    cpu_arch: str | None = _at("cpu_info", "arch", default=None)


@dataclass(frozen=True, slots=True)
class Service:
    host: str
    state: str
    status: str
    zone: str | None = None
    forced_down: bool = False
    id: str | int = ""
    disabled_reason: str | None = None


@dataclass(frozen=True, slots=True)
class Aggregate:
    uuid: str
    name: str = ""
    hosts: tuple[str, ...] | None = None
    metadata: dict[str, str | None] | None = None

    @property
    def properties(self) -> dict[str, str]:
        return {key: text or "" for key, text in (self.metadata or {}).items()}


@dataclass(frozen=True, slots=True)
class _MadeFrom:
    name: str = _at("flavor", "original_name", default="")
    vcpus: int = _at("flavor", "vcpus")
    ram: int = _at("flavor", "ram")
    disk: int = _at("flavor", "disk", default=0)
    ephemeral: int = _at("flavor", "ephemeral", default=0)
    swap: _Swap = _at("flavor", "swap", default=0)
    extra_specs: dict[str, str | None] | None = _at("flavor", "extra_specs", default=None)
    image_id: str = _at("image", "id", default="")  # Empty if it boots from a volume.
    properties: dict[str, Any] | None = _at("image", "properties", default=None)
    scheduler_hints: dict[str, Any] | None = None

    def profile(self) -> Profile:
        specs, disks = kept_specs(self.extra_specs or {}), (self.disk, self.ephemeral, self.swap)
        return shared_profile(
            Profile(
                flavors.Flavor(self.name, self.vcpus, self.ram, specs, *disks),
                Image(self.image_id, "", kept_properties(self.properties or {})),
                is_bfv=not self.image_id,
                hints=kept_hints(self.scheduler_hints or {}),
                unchecked=(IMAGE_UNKNOWN,),
            )
        )


_MADE_FROM = TypeAdapter(_MadeFrom)


@dataclass(frozen=True, slots=True)
class ServerId:
    id: str


@dataclass(frozen=True, slots=True)
class Server:
    id: str
    status: str = ""
    tenant_id: str = ""
    host: str | None = _at("OS-EXT-SRV-ATTR:host", default=None)
    instance_name: str = _at("OS-EXT-SRV-ATTR:instance_name", default="")
    flavor: str | None = _at("flavor", "original_name", default=None)
    pinned_availability_zone: str | None = None
    profile: InstanceOf[Profile] | None = None
    name: str | None = None
    unplaced_since: str | None = None  # Only of a server that has no host, to save memory.

    @model_validator(mode="before")
    @classmethod
    def _with_profile(cls, row: Any) -> Any:
        """Servers share their profiles. One for each would take ten times the memory."""
        if not (isinstance(row, dict) and "vcpus" in (row.get("flavor") or ())):
            return row
        since = None if row.get("OS-EXT-SRV-ATTR:host") else row.get("updated")
        return row | {"profile": _MADE_FROM.validate_python(row).profile(), "unplaced_since": since}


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
    ephemeral: int = _at("OS-FLV-EXT-DATA:ephemeral", default=0)
    swap: _Swap = 0
    extra_specs: dict[str, str | None] | None = None


@dataclass(frozen=True, slots=True)
class Group:
    id: str
    members: tuple[str, ...] = ()
    policy: str = Field(
        default="", validation_alias=AliasChoices("policy", AliasPath("policies", 0))
    )
    limit: int = _at("rules", "max_server_per_host", default=1)


@dataclass(frozen=True, slots=True)
class Project:
    id: str
    name: str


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


@dataclass(frozen=True, slots=True)
class ActionEvent:
    event: str
    result: str | None = None
    details: str | None = None


@dataclass(frozen=True, slots=True)
class Action:
    action: str
    request_id: str
    message: str | None = None
    events: tuple[ActionEvent, ...] = ()


SERVER = TypeAdapter(ServerInDetail)
GROUPS = TypeAdapter(list[Group])
MIGRATIONS = TypeAdapter(list[Migration])
