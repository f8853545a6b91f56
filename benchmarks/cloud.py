"""A synthetic but realistic cloud."""

import itertools
import random
import uuid
from collections.abc import Iterator

from moorage.core.sync import load
from moorage.engine.state import State
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.host import ZONE_LABEL, Aggregate, Host
from moorage.model.ledger.reservation import Assignment, Condition, Failover, Slot
from moorage.model.ledger.vm import Vm
from moorage.model.objects import Change, Object
from moorage.model.resources import GIB, NOTHING, Capacity, Resources
from moorage.settings.scheduler import SchedulerSettings
from moorage.sources.files import CONFIGURATION, FLEET, read_configuration
from moorage.wire.objects import read_object
from tests.support import build

NOW = 1_900_000_000.0
ZONES = ("az-a", "az-b", "az-c")
PROJECTS = [f"{number:032x}" for number in range(500)]
_TRAITS = ("HW_CPU_X86_AVX2", "HW_CPU_X86_AVX512F", "STORAGE_DISK_SSD", "CUSTOM_FAST_NETWORK")
# Ten series of flavors. They differ in their disks, their traits and settings for the guest.
_SERIES = [(), (), (), *itertools.combinations(_TRAITS, 1), _TRAITS[:2], _TRAITS[1:3], _TRAITS[2:]]
FLAVORS = [
    Flavor(
        f"s{series}.{version}.c{vcpus}.m{vcpus * ratio}",
        vcpus,
        vcpus * ratio * 1024,
        {
            "capabilities:hypervisor_type": "QEMU",
            "quota:hw_version": version,
            "quota:disk_total_iops_sec": str(1_000 * vcpus),
            **{f"trait:{trait}": "required" for trait in traits},
        },
        20 * series,
    )
    for series, traits in enumerate(_SERIES)
    for version, vcpus, ratio in itertools.product(("v1", "v2"), (1, 2, 4, 8, 16), (2, 4, 8))
]
_READY = Condition("True")


def new_id(draw: random.Random) -> str:
    return str(uuid.UUID(int=draw.getrandbits(128), version=4))


def objects(
    hosts: int,
    *,
    reservations: float = 0.2,
    records: bool = True,
    hardware: bool = False,
    vms_per_host: int = 30,
) -> Iterator[Object]:
    """The cloud's objects. `reservations` is per host.

    `records` adds a record for each VM, and `hardware` each host's providers and topology.
    """
    draw = random.Random(1)
    yield from FLAVORS
    for number in range(hosts):
        name, zone = f"compute-{number:06}", ZONES[number % 3]
        vms = {new_id(draw): draw.choice(FLAVORS) for _ in range(vms_per_host)}
        used = NOTHING
        for flavor in vms.values():
            used = used.plus(flavor.size)
        cores = draw.choice((384, 512, 768))
        private = {"filter_tenant_id": PROJECTS[number % 7]} if number % 20 == 7 else {}
        yield Host(
            name,
            Capacity(cores, cores * 4 * GIB),
            used,
            frozenset(vms),
            {ZONE_LABEL: zone},
            frozenset(_TRAITS) - set(_TRAITS[number % 10 :][:1]),  # A tenth lack each trait.
            aggregates=(Aggregate(zone, {}), Aggregate("tier", private)),
            conditions={"Ready": "False" if number % 50 == 49 else "True"},
            hypervisor_type="kvm",
            cpu_arch="x86_64",
        )
        yield from _hardware(name, cores, used, vms, gpus=number % 10 == 3) if hardware else ()
        for instance, flavor in vms.items() if records else ():
            project = draw.choice(PROJECTS)
            yield Vm(
                instance, name, flavor.size, flavor.name, project, since=NOW, listed_by_host=True
            )
        for index in range(int((number + 1) * reservations) - int(number * reservations)):
            yield _reservation(f"{name}-{index}", name, zone, vms, draw)


def _hardware(
    host: str, vcpus: int, used: Resources, vms: dict[str, Flavor], *, gpus: bool
) -> Iterator[Object]:
    """Two cells with hyperthreads, at four vCPUs to a thread."""
    stock = {
        "VCPU": {"total": vcpus // 4, "allocationRatio": 4.0, "used": int(used.cpu)},
        "MEMORY_MB": (vcpus * 4 * 1024, int(used.memory // 2**20)),
        "DISK_GB": (7_000, 40 * len(vms)),
    }
    cells = [
        build.cell(number, shared=vcpus // 8, dedicated=0, threads=2, gib=vcpus * 2, huge=64)
        for number in range(2)
    ]
    pools = [build.pool("101e", 63, number, "type-VF") for number in range(2)]
    parts = [build.provider(host, stock), *(build.gpu(host, n) for n in range(4 * gpus))]
    parts.append(build.topology(host, cells, pools, instances=sorted(vms)))
    return map(read_object, parts)


def _reservation(
    name: str, host: str, zone: str, vms: dict[str, Flavor], draw: random.Random
) -> Object:
    size = Resources(16, 128 * GIB)
    common = {"name": name, "size": size, "target_host": host, "host": host, "zone": zone}
    instance, flavor = draw.choice(list(vms.items()))
    if draw.random() < 0.4:
        protected = {new_id(draw): "elsewhere" for _ in range(3)}
        return Failover(**common, condition=_READY, group="v1", protected=protected)
    return Slot(
        **common,
        condition=_READY,
        project=draw.choice(PROJECTS[:50]),
        group=flavor.extra_specs["quota:hw_version"],
        assigned={instance: Assignment(flavor.size)},
        seen_on={instance: host},
    )


def state_of(hosts: int, **options: float) -> State:
    state = State()
    load(
        state,
        CONFIGURATION,
        read_configuration(SchedulerSettings.model_construct(), state.registry),
    )
    load(state, FLEET, {})
    for obj in objects(hosts, **options):
        state.apply(Change(None, obj))
    return state
