"""A hypervisor that runs nothing and reports itself as KVM.

It takes its hardware from `hardware.json` in the service's state folder. Other files there make it
misbehave: `fail-STEP` makes that step raise, and `stall-STEP` holds it up until the file is gone.
"""

import json
import time
from pathlib import Path

from nova import conf, exception, objects
from nova.virt import fake


def _state(name):
    return Path(conf.CONF.state_path, name)


def _fails(step, is_cut_short=bool):
    while _state(f"stall-{step}").exists() and not is_cut_short():
        time.sleep(0.05)
    return _state(f"fail-{step}").exists()


def _inventory(total):
    return {"total": total, "min_unit": 1, "max_unit": total, "step_size": 1}


class Driver(fake.FakeDriver):
    capabilities = fake.FakeDriver.capabilities | {"supports_pcpus": True}

    def __init__(self, virtapi, read_only=False):
        self._hardware = hardware = json.loads(_state("hardware.json").read_text())
        self.vcpus, self.local_gb = hardware["shared_cpus"], hardware["disk_gb"]
        self.memory_mb = hardware["memory_gib"] * 1024
        super().__init__(virtapi, read_only)
        self._aborted = set()
        self._uuid = _state("compute_id").read_text()
        self.host_status_base |= {
            "hypervisor_type": "QEMU",
            "supported_instances": [("x86_64", kind, "hvm") for kind in ("kvm", "qemu")],
        }

    def init_host(self, host):
        self._host, self._nodes = host, [self._hardware["node"]]

    def get_host_ip_addr(self):
        return conf.CONF.my_ip

    def get_nodenames_by_uuid(self, refresh=False):
        return {self._uuid: self._hardware["node"]}

    def get_available_resource(self, nodename):
        resources = super().get_available_resource(nodename) | {"uuid": self._uuid}
        if self._hardware["numa_cells"]:
            resources["numa_topology"] = self._numa_topology()._to_json()
        return resources

    def update_provider_tree(self, provider_tree, nodename, allocations=None):
        super().update_provider_tree(provider_tree, nodename, allocations)
        if pinned := self._hardware["pinned_cpus"]:
            usual = provider_tree.data(nodename).inventory
            provider_tree.update_inventory(nodename, usual | {"PCPU": _inventory(pinned)})
        for number, vgpus in enumerate(self._hardware["gpus"]):
            card = f"{nodename}_gpu{number}"
            if not provider_tree.exists(card):
                provider_tree.new_child(card, nodename)
            provider_tree.update_inventory(card, {"VGPU": _inventory(vgpus)})
            provider_tree.add_traits(card, "CUSTOM_A100")

    def spawn(self, context, instance, *arguments, **keywords):
        if _fails("spawn"):
            raise exception.InternalError("this host was told to fail spawns")
        super().spawn(context, instance, *arguments, **keywords)

    def check_can_live_migrate_destination(self, *arguments, **keywords):
        if _fails("precheck"):
            raise exception.MigrationPreCheckError(reason="this host was told to refuse")
        return super().check_can_live_migrate_destination(*arguments, **keywords)

    def live_migration(self, context, instance, dest, post, recover, block=False, data=None):
        if _fails("live", lambda: instance.uuid in self._aborted) or instance.uuid in self._aborted:
            self._aborted.discard(instance.uuid)
            recover(context, instance, dest, data)
        else:
            post(context, instance, dest, block, data)

    def live_migration_abort(self, instance):
        self._aborted.add(instance.uuid)

    def post_live_migration(self, context, instance, block_device_info, migrate_data=None):
        self.destroy(context, instance, None)

    def post_live_migration_at_destination(self, context, instance, *arguments, **keywords):
        # The server runs already, so a host that fails spawns still takes it.
        super().spawn(context, instance, None, None, None, None)

    def _numa_topology(self):
        return objects.NUMATopology(
            cells=list(map(self._cell, range(self._hardware["numa_cells"])))
        )

    def _cell(self, number):
        cells, huge = self._hardware["numa_cells"], self._hardware["huge_pages"]
        cpus, memory_mb = range(self.vcpus + self._hardware["pinned_cpus"]), self.memory_mb // cells
        shared, pinned = (
            set(part[number::cells]) for part in (cpus[: self.vcpus], cpus[self.vcpus :])
        )
        totals = {4: (memory_mb - huge * 1024) * 256, 1024**2: huge}
        return objects.NUMACell(
            id=number,
            socket=number,
            cpuset=shared,
            pcpuset=pinned,
            siblings=[{cpu} for cpu in sorted(shared | pinned)],
            pinned_cpus=set(),
            cpu_usage=0,
            memory=memory_mb,
            memory_usage=0,
            mempages=[
                objects.NUMAPagesTopology(size_kb=size, total=total, used=0, reserved=0)
                for size, total in totals.items()
            ],
        )
