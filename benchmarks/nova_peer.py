"""CPU time of Nova's own default filters and weighers. Runs in Nova's environment.

Nova's database reads, Placement query and RPC are all left out, which favours Nova.

    python benchmarks/nova_peer.py HOSTS DECISIONS    # prints the median in milliseconds
"""

import logging
import os
import random
import statistics
import sys
import time
import uuid
import warnings

os.environ["OS_NOVA_DISABLE_EVENTLET_PATCHING"] = "true"
warnings.simplefilter("ignore")

from nova import monkey_patch  # noqa: E402

monkey_patch.patch()

from nova import conf, objects  # noqa: E402

objects.register_all()

from nova.pci import stats  # noqa: E402
from nova.scheduler import host_manager  # noqa: E402
from oslo_utils import timeutils  # noqa: E402

draw = random.Random(1)


class HostManagerWithoutDatabase(host_manager.HostManager):
    def refresh_cells_caches(self) -> None: ...

    def _init_aggregates(self) -> None: ...

    def _init_instance_info(self) -> None: ...


def new_id() -> str:
    return str(uuid.UUID(int=draw.getrandbits(128)))


def host_state(number: int) -> host_manager.HostState:
    name, cores, now = f"compute-{number:06}", draw.choice((96, 128, 192)), timeutils.utcnow()
    state = host_manager.HostState(name, name, "cell")
    vars(state).update(
        uuid=new_id(),
        hypervisor_hostname=name,
        hypervisor_type="QEMU",
        hypervisor_version=9_000_000,
        supported_instances=[["x86_64", "kvm", "hvm"]],
        vcpus_total=cores,
        vcpus_used=draw.randrange(120, 260),
        cpu_allocation_ratio=4.0,
        total_usable_ram_mb=cores * 16_384,
        free_ram_mb=draw.randrange(cores * 8_192),
        ram_allocation_ratio=1.0,
        total_usable_disk_gb=8_000,
        free_disk_mb=draw.randrange(8_000_000),
        disk_allocation_ratio=1.0,
        instances=dict.fromkeys(new_id() for _ in range(30)),
        num_instances=30,
        stats={},
        metrics=objects.MonitorMetricList(objects=[]),
        pci_stats=stats.PciDeviceStats(objects.NUMATopology(cells=[])),
        service={
            "host": name,
            "disabled": number % 50 == 49,
            "last_seen_up": now,
            "created_at": now,
        },
    )
    return state


def request_spec(number: int, fleet: list[host_manager.HostState]) -> objects.RequestSpec:
    member_hosts = draw.sample(fleet, 3)
    group = objects.InstanceGroup(
        uuid=new_id(),
        policy="anti-affinity",
        policies=["anti-affinity"],
        rules={},
        hosts=[host.host for host in member_hosts],
        members=[next(iter(host.instances)) for host in member_hosts],
    )
    specs = {"capabilities:hypervisor_type": "QEMU"}
    absent = ("ignore_hosts", "force_hosts", "force_nodes", "numa_topology", "pci_requests")
    return objects.RequestSpec(
        instance_uuid=new_id(),
        project_id="project",
        flavor=objects.Flavor(vcpus=4, memory_mb=16_384, extra_specs=specs),
        image=objects.ImageMeta.from_dict({"properties": {"hw_architecture": "x86_64"}}),
        instance_group=group if number % 4 == 3 else None,
        scheduler_hints={},
        requested_destination=None,
        **dict.fromkeys(absent),
    )


def main(hosts: int, decisions: int) -> None:
    conf.CONF([], project="nova", default_config_files=[], default_config_dirs=[])
    conf.CONF.set_override("service_down_time", 86_400)
    logging.disable(logging.INFO)
    manager, fleet = HostManagerWithoutDatabase(), list(map(host_state, range(hosts)))
    samples = []
    for number in range(decisions + 1):
        spec, started = request_spec(number, fleet), time.process_time()
        ranked = manager.get_weighed_hosts(manager.get_filtered_hosts(fleet, spec, 0), spec)
        samples.append(time.process_time() - started)
        if len(ranked) < 0.9 * hosts:
            sys.exit(f"Nova kept only {len(ranked)} hosts, so its weighers had too little to do")
    print(1000 * statistics.median(samples[1:]))


main(*map(int, sys.argv[1:]))
