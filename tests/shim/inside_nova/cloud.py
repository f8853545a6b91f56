"""Nova's API and cell databases, on SQLite, filled with compute nodes."""

import json
import uuid

from nova import context, objects

try:
    from nova.db.api import models as api_models
    from nova.db.api.api import get_engine as api_engine
    from nova.db.main import models as cell_models
    from nova.db.main.api import get_engine as cell_engine

    API_TABLES = api_models.BASE.metadata
except ImportError:  # Before Nova 24.
    from nova.db.sqlalchemy import api_models
    from nova.db.sqlalchemy import models as cell_models
    from nova.db.sqlalchemy.api import get_api_engine as api_engine
    from nova.db.sqlalchemy.api import get_engine as cell_engine

    API_TABLES = api_models.API_BASE.metadata

# Stands wherever Nova keeps something that must not leave it.
SECRET = "CANARY"


def create_cell(url):
    API_TABLES.create_all(api_engine())
    cell_models.BASE.metadata.create_all(cell_engine())
    cell = objects.CellMapping(
        context.get_admin_context(),
        uuid=str(uuid.uuid4()),
        name="cell1",
        database_connection=url,
        transport_url=f"none://nova:{SECRET}@localhost/",
        disabled=False,
    )
    cell.create()
    return cell


def add_node(cell, host, free_mb, node=None, failed_builds=0, node_uuid=None):
    """Returns the node's uuid. Nova's own weighers prefer more free memory."""
    admin = context.get_admin_context()
    if not objects.ServiceList.get_by_host(admin, host):
        objects.Service(admin, host=host, binary="nova-compute", topic="compute").create()
        objects.HostMapping(admin, host=host, cell_mapping=cell).create()
    compute = objects.ComputeNode(
        admin,
        uuid=node_uuid or str(uuid.uuid4()),
        host=host,
        hypervisor_hostname=node or f"{host}.test",
        hypervisor_type="QEMU",
        hypervisor_version=9_000_000,
        supported_hv_specs=[objects.HVSpec(arch="x86_64", hv_type="kvm", vm_mode="hvm")],
        cpu_info=json.dumps({"arch": "x86_64"}),
        vcpus=64,
        vcpus_used=0,
        memory_mb=1 << 20,
        memory_mb_used=(1 << 20) - free_mb,
        free_ram_mb=free_mb,
        local_gb=1000,
        local_gb_used=0,
        free_disk_gb=1000,
        cpu_allocation_ratio=1.0,
        ram_allocation_ratio=1.0,
        disk_allocation_ratio=1.0,
        stats={"failed_builds": str(failed_builds)},
    )
    compute.create()
    return compute.uuid


def add_server(instance, host, task_state):
    objects.Instance(
        context.get_admin_context(),
        uuid=instance,
        host=host,
        task_state=task_state,
        project_id="tenant",
        user_id=SECRET,
    ).create()
