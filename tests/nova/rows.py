"""Rows of Nova's lists at microversion 2.61, with every field of its API reference."""

from tests.nova.placement import uuid_of
from tests.support.build import SECRET

THEN = "2025-01-01T00:00:00Z"
THEN_WITHOUT_ZONE = "2025-01-01T00:00:00.000000"


def links(kind, name):
    return [{"rel": "self", "href": f"http://nova.invalid/v2.1/{kind}/{name}"}]


def hypervisor(host, node, kind="QEMU"):
    return {
        "id": uuid_of(node),
        "hypervisor_hostname": node,
        "hypervisor_type": kind,
        "hypervisor_version": 8002000,
        "host_ip": "192.0.2.1",
        "state": "up",
        "status": "enabled",
        "service": {"id": uuid_of(f"service/{host}"), "host": host, "disabled_reason": None},
        "cpu_info": {"arch": "x86_64", "features": ["aes"]} if kind in {"QEMU", "CH"} else {},
        # Nova's own figures know nothing of ratios and reservations, and must not be used.
        **dict.fromkeys(("vcpus", "memory_mb", "local_gb", "free_ram_mb", "free_disk_gb"), 1),
        **dict.fromkeys(("vcpus_used", "memory_mb_used", "local_gb_used", "running_vms"), 0),
        "current_workload": 0,
        "disk_available_least": 0,
    }


def service(host, zone):
    return {
        "id": uuid_of(f"service/{host}"),
        "binary": "nova-compute",
        "host": host,
        "zone": zone,
        "state": "up",
        "status": "enabled",
        "disabled_reason": None,
        "forced_down": False,
        "updated_at": THEN_WITHOUT_ZONE,
    }


def aggregate(name, hosts, metadata):
    return {
        "id": 1,
        "uuid": uuid_of(name),
        "name": name,
        "availability_zone": metadata.get("availability_zone"),
        "hosts": hosts,
        "metadata": metadata,
        "created_at": THEN_WITHOUT_ZONE,
        "updated_at": None,
        "deleted": False,
        "deleted_at": None,
    }


def flavor(name, cpu, gib, specs=None, *, public=True):
    return {
        "id": f"id-{name}",
        "name": name,
        "description": None,
        "vcpus": cpu,
        "ram": gib * 1024,
        "disk": 20,
        "swap": "",
        "rxtx_factor": 1.0,
        "extra_specs": specs or {},
        "OS-FLV-DISABLED:disabled": False,
        "OS-FLV-EXT-DATA:ephemeral": 0,
        "os-flavor-access:is_public": public,
        "links": links("flavors", f"id-{name}"),
    }


def server(uuid, host, flavor_row):
    embedded = {key: flavor_row[key] for key in ("vcpus", "ram", "disk", "extra_specs")}
    attributes = {
        "host": host,
        "hostname": "web",
        "hypervisor_hostname": host and f"{host}.node",
        "instance_name": "instance-00000001",
        "kernel_id": "",
        "launch_index": 0,
        "ramdisk_id": "",
        "reservation_id": "r-1",
        "root_device_name": "/dev/vda",
        "user_data": SECRET,
    }
    return {
        "id": uuid,
        "name": "web",
        "description": None,
        "status": "ACTIVE" if host else "BUILD",
        "host_status": "UP",
        "hostId": "",
        "tenant_id": "p1",
        "user_id": "u1",
        "flavor": embedded | {"original_name": flavor_row["name"], "ephemeral": 0, "swap": 0},
        "image": "",
        "created": THEN,
        "updated": THEN,
        "accessIPv4": "",
        "accessIPv6": "",
        "addresses": {},
        "config_drive": "",
        "key_name": None,
        "locked": False,
        "metadata": {"password": SECRET},
        "progress": 0,
        "tags": [],
        "links": links("servers", uuid),
        "os-extended-volumes:volumes_attached": [],
        "OS-DCF:diskConfig": "MANUAL",
        "OS-EXT-AZ:availability_zone": "az-a",
        "OS-EXT-STS:power_state": 1,
        "OS-EXT-STS:task_state": None,
        "OS-EXT-STS:vm_state": "active",
        "OS-SRV-USG:launched_at": THEN_WITHOUT_ZONE,
        "OS-SRV-USG:terminated_at": None,
        **{f"OS-EXT-SRV-ATTR:{key}": value for key, value in attributes.items()},
    }


def group(name, members):
    return {
        "id": uuid_of(name),
        "name": name,
        "policies": ["anti-affinity"],
        "members": members,
        "metadata": {},
        "project_id": "p1",
        "user_id": "u1",
    }


def migration(uuid, instance, source):
    return {
        "id": 1,
        "uuid": uuid,
        "instance_uuid": instance,
        "migration_type": "resize",
        "status": "pre-migrating",
        "source_compute": source,
        "source_node": f"{source}.node",
        "dest_compute": None,
        "dest_host": None,
        "dest_node": None,
        "old_instance_type_id": 1,
        "new_instance_type_id": 2,
        "created_at": THEN_WITHOUT_ZONE,
        "updated_at": THEN_WITHOUT_ZONE,
    }
