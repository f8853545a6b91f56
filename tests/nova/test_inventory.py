"""What the OpenStack source makes of the real Placement and of Nova's lists."""

import pytest

from moorage.engine.names import names_of
from moorage.model.demand.profile import EXTRA_RESOURCES, IMAGE_UNKNOWN
from moorage.model.inventory.host import Aggregate
from moorage.model.resources import GIB, MIB, Capacity, Resources
from moorage.wire.objects import dump_object, read_object
from tests.nova import rows
from tests.nova.cloud import HOST, LARGE, SMALL, Follower, amounts
from tests.nova.placement import uuid_of
from tests.servers import free_port
from tests.support.build import SECRET, nova_request

VM, OTHER, MOVE = uuid_of("vm"), uuid_of("other"), uuid_of("move")
VMWARE = "VMware vCenter Server"


async def test_hosts_vms_flavors_and_groups(cloud, follower):
    cloud.add_host(
        "a",
        {
            "VCPU": {"total": 64, "reserved": 3, "allocation_ratio": 1.5},
            "MEMORY_MB": {"total": 262_144, "reserved": 512},
            "DISK_GB": 1000,
        },
        zone="az-north",
    )
    cloud.placement.add_provider("gpu", {"VGPU": 4}, parent="a.node")
    cloud.placement.set("a.node", "traits", ["HW_CPU_X86_AVX2"])
    cloud.placement.set("a.node", "aggregates", [uuid_of("segment")])
    cloud.nova.put("aggregates", rows.aggregate("tenants", ["a"], {"filter_tenant_id": "p1"}))
    specs = {"quota:hw_version": "v2", "vendor:licence": SECRET}
    cloud.nova.put("flavors", rows.flavor("private", 2, 8, specs, public=False))
    cloud.nova.put("flavors", rows.flavor("metal", 96, 768, {"resources:MEMORY_MB": "0"}))
    cloud.nova.put("server_groups", rows.group("web", [VM]))
    cloud.boot(VM, "a")

    await follower.poll()

    state = follower.state
    (host,) = state.hosts.values()
    assert (host.name, host.zone, host.faults) == ("a", "az-north", [])
    assert host.capacity == Capacity(91, 261_632 * MIB)
    assert (host.allocation, host.instances) == (Resources(4, 16 * GIB), {VM})
    assert host.traits == {"HW_CPU_X86_AVX2"}
    assert host.capabilities == {
        "hypervisor_type": "QEMU",
        "hypervisor_version": "8002000",
        "cpu_arch": "x86_64",
        "cpu_info:arch": "x86_64",
        "cpu_info:features": "['aes']",
    }
    assert dict(host.aggregates) == dict(
        [Aggregate(uuid_of("segment"), {}), (uuid_of("tenants"), {"filter_tenant_id": "p1"})]
    )
    vm = state.vms[VM]
    assert (vm.host, vm.flavor, vm.project, vm.group) == ("a", "small", "p1", uuid_of("web"))
    assert {name: one.extra_specs for name, one in state.flavors.items()} == {
        "private": {"quota:hw_version": "v2", "vendor:licence": ""}
    }
    assert SECRET.encode() not in b"".join(record.body for record in follower.records)
    assert read_object(dump_object(host)) == host
    assert await follower.poll() == 0


async def test_only_qemu_and_cloud_hypervisor_nodes_are_hosts(cloud, follower):
    cloud.add_host("kvm")
    cloud.add_host("ch", kind="CH")
    cloud.add_host("vc", kind=VMWARE)
    cloud.add_host("metal", {"DISK_GB": 1}, kind="ironic", node="blade-1")
    cloud.add_host("metal", {"DISK_GB": 1}, kind="ironic", node="blade-2")
    cloud.placement.add_provider("shared-disk", {"DISK_GB": 10_000})
    cloud.boot(VM, "vc")

    await follower.poll()

    kinds = {
        name: one.capabilities["hypervisor_type"] for name, one in follower.state.hosts.items()
    }
    assert kinds == {"kvm": "QEMU", "ch": "CH"}
    assert follower.send(nova_request(hosts=["metal", "metal"]))["outcome"] == "passed"
    records = follower.state.knowledge["host-utilization"].features
    assert [record["computeHost"] for record in records] == ["vc", "ch", "kvm"]
    assert records[0] == {
        "computeHost": "vc",
        "vcpusUsed": 4,
        "totalVCPUsAllocatable": 64,
        "ramUsedMB": 16_384,
        "totalRAMAllocatableMB": 262_144,
    }


async def test_a_hosts_size_sums_its_cpus_and_a_vm_takes_the_right_kind(cloud, follower):
    shared = {"total": 8, "allocation_ratio": 4.0, "max_unit": 8}
    cloud.add_host("mixed", HOST | {"VCPU": shared, "PCPU": 16})
    cloud.add_host("pinned", {"PCPU": 16, "MEMORY_MB": 65_536})
    specs = {"hw:cpu_policy": "dedicated", "hw:emulator_threads_policy": "isolate"}
    cloud.placement.claim({VM: {"mixed.node": {"PCPU": 5, "MEMORY_MB": 16_384}}})
    cloud.nova.put("servers", rows.server(VM, "mixed", rows.flavor("pinned", 4, 16, specs)))
    cloud.boot(OTHER, "mixed")

    await follower.poll()

    mixed = follower.state.hosts["mixed"]
    assert (mixed.capacity.cpu, mixed.allocation.cpu) == (32 + 16, 5 + 4)
    assert follower.state.vms[VM].size.cpu == 4
    assert follower.send(nova_request(cpu=16, hosts=["pinned"], specs=specs))["hosts"] == []
    assert follower.send(nova_request(cpu=15, hosts=["pinned"], specs=specs))["hosts"] == ["pinned"]
    assert follower.send(nova_request(cpu=9, hosts=["mixed"]))["hosts"] == []  # Above max_unit.


async def test_child_and_sharing_providers_are_read_with_their_usage(cloud, follower):
    placement, storage = cloud.placement, [uuid_of("storage")]
    cloud.add_host("a")
    placement.add_provider("card", {"VGPU": 2}, parent="a.node")
    placement.add_provider("ceph", {"DISK_GB": 100})
    placement.set("ceph", "traits", ["MISC_SHARES_VIA_AGGREGATE"])
    for name in ("ceph", "a.node"):
        placement.set(name, "aggregates", storage)
    await follower.poll()
    specs = {"resources:VGPU": "1", "resources:DISK_GB": "40"}
    assert follower.send(nova_request(VM, hosts=["a"], specs=specs))["held"] == ["a"]

    placement.claim({VM: {"a.node": amounts(SMALL), "card": {"VGPU": 1}, "ceph": {"DISK_GB": 40}}})
    cloud.nova.put("servers", rows.server(VM, "a", rows.flavor("small", 4, 16, specs)))
    await follower.reread("a")

    providers = follower.state.providers
    assert {name: (one.host, one.parent, one.usages) for name, one in providers.items()} == {
        "a": ("a", "", amounts(SMALL)),
        "card": ("a", "a", {"VGPU": 1}),
        "ceph": ("", "", {"DISK_GB": 40}),
    }
    outcomes = [follower.send(nova_request(vm, specs=specs))["outcome"] for vm in ("one", "two")]
    assert outcomes == ["placed", "no_host"]
    cloud.delete(VM)
    await follower.poll()
    assert (providers["card"].usages, providers["ceph"].usages) == ({}, {})


@pytest.mark.parametrize("version", ["2.100", "2.65"])
async def test_a_server_has_its_own_flavor_image_and_group(cloud, follower, version):
    cloud.nova.newest_version, is_new = version, version == "2.100"
    cloud.add_host("a", HOST | {"NET_BW_EGR_KILOBIT_PER_SEC": 1000})
    cloud.nova.put("flavors", rows.flavor("small", 1, 1))  # It was changed after the boot.
    cloud.nova.put("server_groups", rows.group("web", [VM]))
    cloud.placement.claim({VM: {"a.node": amounts(SMALL) | {"NET_BW_EGR_KILOBIT_PER_SEC": 10}}})
    own = {"os_type": "linux", "os_command_line": SECRET}
    image = {"id": uuid_of("image")} | ({"properties": own} if is_new else {})
    cloud.nova.images[image["id"]] = own | {"os_type": "windows", "trait:CUSTOM_GOLD": "required"}
    cloud.boot(OTHER, "a")  # From a volume.
    row = rows.server(VM, "a", rows.flavor("small", 4, 16, {"hw:numa_nodes": "2"}))
    cloud.nova.put("servers", row | {"image": image})

    await follower.poll()

    profile = follower.state.vms[VM].profile
    assert (profile.flavor.vcpus, profile.flavor.disk_gb, profile.is_bfv) == (4, 20, False)
    assert (profile.flavor.extra_specs, profile.group_policy) == (
        {"hw:numa_nodes": "2"},
        "anti-affinity",
    )
    assert dict(profile.image.properties) == {
        "os_type": "linux" if is_new else "windows",  # Nova has it as it was at the boot.
        "trait:CUSTOM_GOLD": "required",
    }
    assert profile.unchecked == (EXTRA_RESOURCES,)
    from_volume = follower.state.vms[OTHER].profile
    assert (from_volume.is_bfv, from_volume.unchecked) == (True, (IMAGE_UNKNOWN,))
    assert SECRET.encode() not in b"".join(record.body for record in follower.records)


async def test_a_cell_database_that_is_down_stops_nothing_else(cloud):
    cloud.add_host("a")
    url = f"mysql+pymysql://nova:{SECRET}@127.0.0.1:{free_port()}/nova"
    follower = Follower(openstack_cell_databases=url)

    await follower.poll()
    await follower.reader.close()

    assert follower.send(nova_request(hosts=["a"]))["held"] == ["a"]
    trouble = follower.state.sources["openstack"].error
    assert trouble == "cannot read cell database nova on 127.0.0.1: OperationalError"


async def test_disabled_and_dead_services_take_no_vms(cloud, follower):
    states = {
        "a": {"status": "disabled"},
        "b": {"state": "down"},
        "c": {"forced_down": True},
        "d": {},
    }
    for name in states:
        cloud.add_host(name)
    await follower.poll()
    for name, changes in states.items():
        cloud.nova.update("services", uuid_of(f"service/{name}"), changes)

    await follower.poll()

    assert follower.send(nova_request(hosts=list(states)))["hosts"] == ["d"]


async def test_a_server_counts_once_from_its_hold_to_its_deletion(cloud, follower):
    cloud.add_host("a")
    await follower.poll()
    follower.send(nova_request(VM, hosts=["a"]))
    await follower.poll()
    assert (follower.held(VM), follower.free_gib()) == (["a"], {"a": 240})

    cloud.claim(VM, "a")  # Nova's own lists do not have it yet.
    await follower.poll()
    assert (follower.held(VM), follower.free_gib()) == ([], {"a": 240})

    cloud.nova.put("servers", rows.server(VM, "a", SMALL))
    await follower.poll()
    assert follower.free_gib() == {"a": 240}

    cloud.delete(VM)
    await follower.poll()
    assert (follower.free_gib(), follower.state.vms) == ({"a": 256}, {})


async def test_a_claim_on_an_alternate_moves_the_room_there(cloud, follower):
    cloud.add_host("a")
    cloud.add_host("b")
    await follower.poll()
    assert follower.send(nova_request(VM, hosts=["a", "b"]))["held"] == ["a"]

    cloud.claim(VM, "b")
    await follower.poll()

    assert (follower.held(VM), follower.free_gib()) == ([], {"a": 256, "b": 240})


async def test_a_move_that_takes_another_host_and_is_rolled_back(cloud, follower):
    for name in "abc":
        cloud.add_host(name)
    cloud.boot(VM, "a")
    await follower.poll()
    cloud.start_move(VM, MOVE, "a")
    assert follower.send(nova_request(VM, hosts=["b", "c"], ignore_hosts=["a"]))["held"] == ["b"]

    cloud.claim(VM, "c")
    await follower.poll()
    assert (follower.held(VM), follower.free_gib()) == ([], {"a": 240, "b": 256, "c": 240})

    cloud.placement.claim({VM: {"a.node": amounts(SMALL)}, MOVE: {}})
    cloud.nova.update("migrations", MOVE, {"status": "error"})
    await follower.poll()
    assert follower.free_gib() == {"a": 240, "b": 256, "c": 256}
    assert follower.state.hosts_running(VM) == ("a",)


async def test_a_resize_counts_the_old_size_on_the_source_and_the_new_on_the_target(
    cloud, follower
):
    cloud.add_host("a")
    cloud.add_host("b")
    cloud.boot(VM, "a")
    await follower.poll()
    both = {"a": 240, "b": 224}

    cloud.start_move(VM, MOVE, "a")
    await follower.poll()
    assert follower.state.hosts_running(VM) == ("a",)
    follower.send(nova_request(VM, 8, 32, hosts=["b"], hints={"_nova_check_type": "resize"}))
    await follower.poll()
    assert (follower.held(VM), follower.free_gib()) == (["b"], both)

    cloud.claim(VM, "b", LARGE)
    await follower.poll()
    assert (follower.held(VM), follower.free_gib()) == ([], both)

    cloud.nova.put("servers", rows.server(VM, "b", LARGE))
    await follower.poll()
    assert follower.free_gib() == both

    cloud.end_move(MOVE)
    await follower.poll()
    await follower.poll()
    assert follower.free_gib() == {"a": 256, "b": 224}
    assert follower.state.hosts_running(VM) == ("b",)


@pytest.mark.parametrize("notified", [True, False])
@pytest.mark.parametrize(
    ("status", "allowed"), [("finished", []), ("confirming", ["a"]), ("confirmed", ["a"])]
)
async def test_a_member_keeps_its_group_off_its_source_only_while_it_can_go_back(
    cloud, follower, status, allowed, notified
):
    cloud.add_host("a")
    cloud.add_host("b")
    cloud.nova.put("server_groups", rows.group("web", [VM]))
    cloud.boot(VM, "a")
    await follower.poll()
    cloud.start_move(VM, MOVE, "a")
    cloud.claim(VM, "b")
    if notified:
        follower.event("vm.resized", instance=VM, host="b")
    cloud.nova.put("servers", rows.server(VM, "b", SMALL) | {"status": "VERIFY_RESIZE"})
    await follower.poll()

    cloud.nova.update("migrations", MOVE, {"status": status})  # And then its source dies.
    await follower.poll(after=400)

    assert follower.free_gib() == {"a": 240, "b": 240}
    group = {"uuid": uuid_of("web"), "policy": "anti-affinity", "members": [VM], "hosts": ["b"]}
    marked = {"options": {"vetted": True}}
    member = nova_request(OTHER, hosts=["a"], instance_group=group, body=marked)
    assert follower.send(member)["hosts"] == allowed


async def test_a_resize_in_place_counts_both_sizes_and_not_the_hold(cloud, follower):
    cloud.add_host("a")
    cloud.boot(VM, "a")
    await follower.poll()
    cloud.start_move(VM, MOVE, "a")
    follower.send(nova_request(VM, 8, 32, hosts=["a"], hints={"_nova_check_type": "resize"}))
    await follower.poll()
    assert (follower.held(VM), follower.free_gib()) == (["a"], {"a": 208})

    cloud.claim(VM, "a", LARGE)
    await follower.poll()

    assert (follower.held(VM), follower.free_gib()) == ([], {"a": 208})


async def test_an_evacuated_server_keeps_its_claim_on_the_dead_host(cloud, follower):
    cloud.add_host("a")
    cloud.add_host("b")
    cloud.boot(VM, "a")
    await follower.poll()
    hints = {"_nova_check_type": "evacuate"}
    follower.send(nova_request(VM, hosts=["b"], hints=hints, ignore_hosts=["a"]))

    cloud.placement.claim({VM: {"a.node": amounts(SMALL), "b.node": amounts(SMALL)}})
    await follower.poll()

    assert (follower.held(VM), follower.free_gib()) == ([], {"a": 240, "b": 240})
    assert follower.state.vms[VM].host == "b"


async def test_a_claim_on_vmware_ends_the_hold_as_the_records_start_to_count_it(cloud, follower):
    cloud.add_host("vc", kind=VMWARE)
    await follower.poll()
    follower.send(nova_request(VM, hosts=["vc"], specs={"capabilities:hypervisor_type": VMWARE}))
    assert follower.held(VM) == ["vc"]

    cloud.claim(VM, "vc")
    await follower.poll()

    assert follower.held(VM) == []
    assert follower.state.knowledge["host-utilization"].features[0]["ramUsedMB"] == 16_384
    await follower.poll(after=400)
    assert follower.state.vms == {}


async def test_an_object_beyond_our_limits_is_left_out_and_the_rest_is_read(cloud, follower):
    cloud.add_host("a")
    cloud.nova.put("flavors", rows.flavor("absurd", 10**6, 1))
    cloud.nova.put("flavors", SMALL)

    await follower.poll()

    assert follower.observation.unreadable == {"Flavor/absurd"}
    assert (list(follower.state.flavors), list(follower.state.hosts)) == (["small"], ["a"])


async def test_names_are_read_and_keystone_may_refuse_them(cloud, follower):
    cloud.add_host("a")
    cloud.boot(VM, "a")
    cloud.nova.update("servers", VM, {"name": "web"})
    cloud.nova.projects = None
    await follower.poll()
    assert names_of(follower.state, [VM], ["p1"]) == {VM: "web"}
    assert follower.observation.trouble == ""

    cloud.nova.projects = {"p1": "Shop"}
    cloud.nova.update("servers", VM, {"name": "www"})
    await follower.poll(after=3_600)
    assert names_of(follower.state, [VM], ["p1"]) == {VM: "www", "p1": "Shop"}
