"""Nova's own filters and weighers on a fleet file's hosts. Runs in Nova's environment.

It reads {"conf": path, "fleet": objects, "requests": short requests} from its input. For each
request it writes the weight of every host that passes, the Placement query, and the filters' time.
"""

import json
import logging
import os
import sys
import time
import warnings
from collections import defaultdict

os.environ["OS_NOVA_DISABLE_EVENTLET_PATCHING"] = "true"
warnings.simplefilter("ignore")

from nova import monkey_patch  # noqa: E402

monkey_patch.patch()

from nova import conf, objects  # noqa: E402

objects.register_all()

from nova.pci import request as pci_request  # noqa: E402
from nova.scheduler import host_manager, utils  # noqa: E402
from nova.virt import hardware  # noqa: E402
from oslo_utils import timeutils  # noqa: E402


class HostManager(host_manager.HostManager):
    def refresh_cells_caches(self): ...

    def _init_aggregates(self): ...

    def _init_instance_info(self): ...


def numa_cell(cell):
    return objects.NUMACell(
        id=cell["id"],
        socket=cell["socket"],
        cpuset=set(cell["sharedCpus"]),
        pcpuset=set(cell["dedicatedCpus"]),
        pinned_cpus=set(cell["pinnedCpus"]),
        siblings=list(map(set, cell["siblings"])),
        memory=cell["memoryMb"],
        memory_usage=cell["usage"]["memoryMb"],
        cpu_usage=cell["usage"]["cpus"],
        mempages=[
            objects.NUMAPagesTopology(size_kb=p["sizeKb"], total=p["total"], used=p["used"])
            for p in cell["pages"]
        ],
    )


def device_pool(pool):
    return objects.PciDevicePool(
        vendor_id=pool["vendorId"],
        product_id=pool["productId"],
        numa_node=pool["numaCell"],
        count=pool["free"],
        tags={"dev_type": pool["deviceType"]},
    )


def host_state(name, parts):
    status, root, topology = parts["Hypervisor"], parts["ResourceProvider"], parts["HostTopology"]
    stock, used, arch = root["inventories"], root["usages"], status["capabilities"]["cpuArch"]

    def left(resource):
        return stock[resource]["total"] - stock[resource]["reserved"] - used[resource]

    node = objects.ComputeNode(
        uuid="00000000-0000-4000-8000-000000000000",
        hypervisor_hostname=name,
        hypervisor_type="QEMU",
        hypervisor_version=status["hypervisorVersion"],
        cpu_info=json.dumps(status["cpuInfo"] | {"arch": arch}),
        supported_hv_specs=[objects.HVSpec(arch=arch, hv_type="kvm", vm_mode="hvm")],
        vcpus=sum(stock[one]["total"] for one in ("VCPU", "PCPU") if one in stock),
        vcpus_used=used["VCPU"] + used.get("PCPU", 0),
        memory_mb=stock["MEMORY_MB"]["total"],
        free_ram_mb=left("MEMORY_MB"),
        local_gb=stock["DISK_GB"]["total"],
        local_gb_used=used["DISK_GB"],
        free_disk_gb=left("DISK_GB"),
        cpu_allocation_ratio=stock["VCPU"]["allocationRatio"],
        ram_allocation_ratio=1.0,
        disk_allocation_ratio=1.0,
        numa_topology=objects.NUMATopology(
            cells=list(map(numa_cell, topology["cells"]))
        )._to_json(),
        pci_device_pools=objects.PciDevicePoolList(
            objects=list(map(device_pool, topology["pciPools"]))
        ),
        stats={"num_instances": str(len(status["instances"]))},
        **dict.fromkeys(("host_ip", "metrics", "updated_at", "disk_available_least")),
    )
    aggregates = [objects.Aggregate(metadata=one["metadata"]) for one in status["aggregates"]]
    service = {"host": name, "disabled": False, "last_seen_up": timeutils.utcnow()}
    state = host_manager.HostState(name, name, "cell")
    state.update(node, service, aggregates, {one["id"]: None for one in status["instances"]})
    return state


def request_spec(request):
    flavor = objects.Flavor(ephemeral_gb=0, swap=0, **request["flavor"])
    image, group = objects.ImageMeta.from_dict(request["image"]), request.get("group")
    policy = hardware.get_pci_numa_policy_constraint(flavor, image)
    return objects.RequestSpec(
        instance_uuid="00000000-0000-4000-8000-000000000001",
        project_id=request["project"],
        flavor=flavor,
        image=image,
        numa_topology=hardware.numa_get_constraints(flavor, image),
        pci_requests=pci_request.get_pci_requests_from_flavor(flavor, policy),
        scheduler_hints=request.get("scheduler_hints", {}),
        instance_group=group
        and objects.InstanceGroup(
            policy=group["policy"], policies=[group["policy"]], members=group["members"], hosts=[]
        ),
        **dict.fromkeys(("ignore_hosts", "force_hosts", "force_nodes", "requested_destination")),
    )


def answer(manager, states, request):
    spec = request_spec(request)
    offered = [one for one in states if one.host in request.get("hosts", [one.host])]
    for state in offered:
        state.allocation_candidates = [{"mappings": {}}]
    started = time.process_time()
    passed = list(manager.get_filtered_hosts(offered, spec, 0))
    seconds = time.process_time() - started
    return {
        "weights": {one.obj.host: one.weight for one in manager.get_weighed_hosts(passed, spec)},
        "query": utils.ResourceRequest.from_request_spec(spec).to_querystring(),
        "seconds": seconds,
    }


def main():
    given = json.load(sys.stdin)
    conf.CONF([], project="nova", default_config_files=[given["conf"]], default_config_dirs=[])
    conf.CONF.set_override("service_down_time", 86_400)
    logging.disable(logging.WARNING)
    hosts = defaultdict(dict)
    for one in given["fleet"]:
        part = one["status" if one["kind"] == "Hypervisor" else "spec"]
        if "parent" not in part:
            hosts[one["metadata"]["name"]][one["kind"]] = part
    manager, states = HostManager(), [host_state(*pair) for pair in hosts.items()]
    json.dump([answer(manager, states, one) for one in given["requests"]], sys.stdout)


main()
