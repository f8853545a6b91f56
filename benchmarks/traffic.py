"""The boots, deletions and host changes of the synthetic cloud, drawn from a seed.

Popularity falls with rank, as in real clouds: the tenth flavor, image or project is asked for a
tenth as often as the first.
"""

import itertools
import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import orjson

from benchmarks.cloud import FLAVORS, PROJECTS, ZONES, new_id
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.host import Host
from moorage.model.resources import Resources
from moorage.wire.fields import Json
from moorage.wire.objects import dump_object

T = TypeVar("T")
BOOTS_PER_HOST_CHANGE = 10
_CHANGES_PER_OUTAGE = 20
_POLICIES = ("anti-affinity", "anti-affinity", "soft-anti-affinity", "soft-affinity")
_DISTROS = ("ubuntu", "debian", "rhel", "sles", "windows", "fedora-coreos")
_GROUP_SIZE = 5
_TIME = "2030-01-31T12:00:00Z"


class Boot(NamedTuple):
    instance: str
    project: str
    zone: str | None
    flavor: Flavor
    image: Json
    is_bfv: bool
    group: Json | None

    def short(self, max_hosts: int = 0) -> bytes:
        group = self.group and {"id": self.group["uuid"], "policy": self.group["policy"]}
        return orjson.dumps(
            {
                "instance": self.instance,
                "project": self.project,
                "zone": self.zone,
                "flavor": self._flavor(),
                "image": self.image,
                "is_bfv": self.is_bfv,
                "group": group,
                "options": {"max_candidates": max_hosts} if max_hosts else None,
            }
        )

    def nova(self, weights: Mapping[str, float] | None = None, **more: Any) -> bytes:
        """The whole request spec and context, as the hook gets them. `weights` offers hosts."""
        hosts = [{"host": name, "hypervisor_hostname": f"{name}.example"} for name in weights or ()]
        body = {"spec": self._spec(), "context": self._context()}
        body |= dict.fromkeys(("rebuild", "resize", "live", "vmware"), False)
        return orjson.dumps(body | {"hosts": hosts, "weights": weights or {}} | more)

    def _flavor(self) -> Json:
        flavor = self.flavor
        size = {"vcpus": flavor.vcpus, "memory_mb": flavor.memory_mb, "root_gb": flavor.disk_gb}
        return {"name": flavor.name, **size, "extra_specs": flavor.extra_specs}

    def _spec(self) -> Json:
        times = {"created_at": _TIME, "updated_at": _TIME}
        flavor = self._flavor() | times | {"id": 7, "flavorid": self.flavor.name, "swap": 0}
        flavor |= {"ephemeral_gb": 0, "rxtx_factor": 1.0, "vcpu_weight": 0, "description": None}
        flavor |= {"disabled": False, "is_public": True, "deleted": False, "deleted_at": None}
        image = self.image | times | {"name": "image", "status": "active", "visibility": "public"}
        image |= {"checksum": "0" * 32, "owner": PROJECTS[0], "size": 2**30, "protected": False}
        image |= {"container_format": "bare", "tags": [], "min_ram": 0, "min_disk": 0}
        image["properties"] = _object("ImageMetaProps", **image["properties"])
        network = _object("NetworkRequest", network_id=self.instance, port_id=None, tag=None)
        security_group = _object("SecurityGroup", name="default")
        aggregates = [self.zone] if self.zone else None
        return _object(
            "RequestSpec",
            id=1,
            instance_uuid=self.instance,
            project_id=self.project,
            user_id=self.project[::-1],
            availability_zone=self.zone,
            num_instances=1,
            is_bfv=self.is_bfv,
            flavor=_object("Flavor", **flavor),
            image=_object("ImageMeta", **image),
            instance_group=self.group and _object("InstanceGroup", **self.group),
            scheduler_hints={"group": [self.group["uuid"]]} if self.group else {},
            pci_requests=_object("InstancePCIRequests", instance_uuid=self.instance, requests=[]),
            requested_destination=_object(
                "Destination", aggregates=aggregates, forbidden_aggregates=None
            ),
            requested_resources=[],
            requested_networks=_object("NetworkRequestList", objects=[network]),
            security_groups=_object("SecurityGroupList", objects=[security_group]),
            request_level_params=_object(
                "RequestLevelParams",
                root_required=["OWNER_NOVA"],
                root_forbidden=["COMPUTE_STATUS_DISABLED"],
                same_subtree=[],
            ),
            limits=_object(
                "SchedulerLimits",
                **dict.fromkeys(("numa_topology", "vcpu", "disk_gb", "memory_mb")),
            ),
            **dict.fromkeys(
                ("numa_topology", "ignore_hosts", "force_hosts", "force_nodes", "retry")
            ),
        )

    def _context(self) -> Json:
        user, endpoint = self.project[::-1], {"region": "one", "publicURL": "https://example"}
        return {
            "request_id": f"req-{self.instance}",
            "global_request_id": f"req-{self.instance[::-1]}",
            "user_identity": f"{user} {self.project} - default default",
            "roles": ["member", "reader"],
            "timestamp": _TIME,
            "read_deleted": "no",
            "remote_address": "192.0.2.1",
            "service_catalog": [{"type": "placement", "endpoints": [endpoint]}],
            **dict.fromkeys(("user", "user_id", "user_name"), user),
            **dict.fromkeys(("project", "project_id", "project_name"), self.project),
            **dict.fromkeys(("user_domain", "project_domain"), "default"),
            **dict.fromkeys(("is_admin", "is_admin_project", "read_only", "show_deleted"), False),
            **dict.fromkeys(("system_scope", "domain", "resource_uuid", "quota_class")),
        }


def _object(kind: str, /, **fields: Any) -> Json:
    return {
        "nova_object.name": kind,
        "nova_object.namespace": "nova",
        "nova_object.version": "1.0",
        "nova_object.data": fields,
        "nova_object.changes": sorted(fields),
    }


def _image(draw: random.Random) -> Json:
    distro = draw.choice(_DISTROS)
    properties = {"os_distro": distro, "os_type": "windows" if distro == "windows" else "linux"}
    optional = {
        "hw_architecture": "x86_64",
        "img_hv_type": "kvm",
        "hw_disk_bus": draw.choice(("virtio", "scsi")),
        "hw_firmware_type": "uefi",
        "hw_qemu_guest_agent": "yes",
    }
    properties |= {key: value for key, value in optional.items() if draw.random() < 0.5}
    return {"id": new_id(draw), "disk_format": "qcow2", "properties": properties}


def _by_popularity(draw: random.Random, choices: Sequence[T]) -> Callable[[], T]:
    ranked = draw.sample(choices, len(choices))
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(ranked) + 1)))
    return lambda: draw.choices(ranked, cum_weights=weights)[0]


def boots(seed: int = 2) -> Iterator[Boot]:
    """A quarter name no zone, a quarter are in a server group, and a third boot from a volume."""
    draw, members = random.Random(0), list[str]()
    images = [_image(draw) for _ in range(200)]
    project, flavor, image = (_by_popularity(draw, some) for some in (PROJECTS, FLAVORS, images))
    draw.seed(seed)  # Another seed gives other boots of the same cloud.
    for number in itertools.count():
        instance, group = new_id(draw), None
        if number % 4 == 3:
            members = [*members, instance] if len(members) < _GROUP_SIZE else [instance]
            policy = _POLICIES[number // (4 * _GROUP_SIZE) % 4]
            group = {"uuid": members[0][::-1], "policy": policy, "members": members, "hosts": []}
        zone = draw.choice((*ZONES, None))
        yield Boot(instance, project(), zone, flavor(), image(), number % 3 == 0, group)


def deletion(instance: str) -> bytes:
    return orjson.dumps({"type": "vm.deleted", "instance": instance})


def with_deletions(living: int = 200, seed: int = 2) -> Iterator[tuple[Boot, bytes | None]]:
    """Each boot with the deletion of an older VM."""
    older = deque[str]()
    for boot in boots(seed):
        older.append(boot.instance)
        yield boot, deletion(older.popleft()) if len(older) > living else None


def host_changes(hosts: Sequence[Host]) -> Iterator[bytes]:
    """Events that change a host's usage. Now and then one takes a host down, and the next up."""
    draw = random.Random(3)
    for number in itertools.count():
        if number % _CHANGES_PER_OUTAGE != 1:
            host = draw.choice(hosts)
        changed = replace(host, allocation=host.allocation.plus(Resources(draw.randint(1, 8), 0)))
        if number % _CHANGES_PER_OUTAGE == 0:
            changed = replace(changed, conditions={"Ready": "False"})
        yield orjson.dumps({"type": "object.applied", "object": dump_object(changed)})
