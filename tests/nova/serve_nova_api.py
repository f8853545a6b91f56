"""Run by Nova's own interpreter: its API, on a cell with three hosts and a resize under way.

Only the caller's identity and Neutron are stand-ins. `POST /delete/<id>` deletes a server.
"""

from nova import monkey_patch

monkey_patch.patch()

import sys  # noqa: E402
import uuid  # noqa: E402
from pathlib import Path  # noqa: E402
from unittest import mock  # noqa: E402
from wsgiref.simple_server import make_server  # noqa: E402
from wsgiref.util import shift_path_info  # noqa: E402

from nova import config, context, objects  # noqa: E402

objects.register_all()

from inside_nova import cloud  # noqa: E402
from nova.api.openstack.compute.routes import APIRouterV21  # noqa: E402
from nova.network.model import NetworkInfo  # noqa: E402
from oslo_utils import timeutils  # noqa: E402

CONFIG = """
[DEFAULT]
transport_url = fake:/
service_down_time = 1000000
[api]
max_limit = 2
[api_database]
connection = sqlite:///{folder}/api.sqlite
sqlite_synchronous = false
[database]
connection = sqlite:///{folder}/cell.sqlite
sqlite_synchronous = false
"""


def uuid_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


def fill(admin, cell):
    for host in ("unmapped", "h0", "h1", "h2"):
        cloud.add_node(cell, host, 1024, node_uuid=uuid_of(f"{host}.node"))
    objects.HostMapping.get_by_host(admin, "unmapped").destroy()
    zone = objects.Aggregate(admin, name="north", metadata={"availability_zone": "az-north"})
    zone.create()
    zone.add_host("h0")
    for number in range(3):
        flavor = objects.Flavor(
            admin,
            name=f"f{number}",
            flavorid=f"id-{number}",
            vcpus=4,
            memory_mb=16_384,
            root_gb=0,
            is_public=number > 0,
            extra_specs={"quota:hw_version": "v2"},
        )
        flavor.create()
        owner = {"project_id": f"tenant-{number}", "user_id": "u1"}
        server, host = uuid_of(f"vm-{number}"), f"h{number}"
        objects.Instance(
            admin,
            uuid=server,
            host=host,
            vm_state="active",
            flavor=flavor,
            image_ref="",
            launched_at=timeutils.utcnow(),
            **owner,
        ).create()
        networks = objects.InstanceInfoCache.new(admin, server)
        networks.network_info = NetworkInfo()
        networks.save()
        objects.InstanceGroup(
            admin,
            uuid=uuid_of(f"g{number}"),
            name="g",
            policy="affinity",
            members=[server],
            **owner,
        ).create()
        objects.InstanceMapping(admin, instance_uuid=server, cell_mapping=cell, **owner).create()
        move = objects.Migration(
            admin, uuid=uuid_of(f"move-{number}"), instance_uuid=server, migration_type="resize"
        )
        move.create()
        move.source_compute, move.status = host, "pre-migrating"
        move.save()
        objects.RequestSpec(admin, instance_uuid=server, flavor=flavor, **owner).create()
    for number, (source, destination) in enumerate((("h0", "h1"), ("h1", "h2"))):
        move = objects.Migration(
            admin, uuid=uuid_of(f"past-{number}"), instance_uuid=server, migration_type="evacuation"
        )
        move.create()
        move.source_compute, move.dest_compute, move.status = source, destination, "done"
        move.save()


def main(folder, port):
    (folder / "nova.conf").write_text(CONFIG.format(folder=folder))
    config.parse_args(["nova-api"], default_config_files=[str(folder / "nova.conf")])
    admin = context.get_admin_context()
    fill(admin, cloud.create_cell(f"sqlite:///{folder}/cell.sqlite"))
    mock.patch(
        "nova.network.security_group_api.get_instances_security_groups_bindings", return_value={}
    ).start()
    mock.patch("nova.network.neutron.API.list_ports", return_value={"ports": []}).start()
    mock.patch(
        "nova.network.neutron.API.instance_has_extended_resource_request", return_value=False
    ).start()
    api = APIRouterV21()

    def application(environ, respond):
        if shift_path_info(environ) == "delete":
            # Nova's compute manager and its API both end a deletion with these steps.
            server = objects.Instance.get_by_uuid(admin, shift_path_info(environ))
            server.vm_state = "deleted"
            server.save()
            server.destroy()
            respond("204 No Content", [])
            return []
        roles = ["admin", "member", "reader"]
        environ["nova.context"] = context.RequestContext("moorage", "service", roles=roles)
        return api(environ, respond)

    make_server("127.0.0.1", port, application).serve_forever()


main(Path(sys.argv[1]), int(sys.argv[2]))
