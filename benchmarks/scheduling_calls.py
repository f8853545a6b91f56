"""Times calls to two nova-schedulers in turns, as a conductor makes them. Runs in Nova's Python.

python benchmarks/scheduling_calls.py URL CALLS HOST HOST FLAG...    # prints each one's seconds
"""

import json
import os
import sys
import time
import uuid
import warnings
from urllib.request import urlopen

os.environ["OS_NOVA_DISABLE_EVENTLET_PATCHING"] = "true"
warnings.simplefilter("ignore")

from nova import monkey_patch  # noqa: E402

monkey_patch.patch()

from nova import config, context, objects  # noqa: E402

objects.register_all()

from nova.scheduler import rpcapi  # noqa: E402
from nova.scheduler.client import report  # noqa: E402

_PAUSE_SECONDS = 0.2  # For what the shim and Moorage do after a call.


def request_spec(admin: context.RequestContext) -> objects.RequestSpec:
    return objects.RequestSpec.from_components(
        admin,
        str(uuid.uuid4()),
        objects.ImageMeta.from_dict({"id": str(uuid.uuid4()), "properties": {}}),
        objects.Flavor.get_by_name(admin, "small"),
        None,
        None,
        {},
        None,
        None,
        project_id="project",
        user_id="user",
    )


def main(moorage_url: str, calls: int, hosts: list[str]) -> None:
    placement, seconds = report.SchedulerReportClient(), {host: [] for host in hosts}
    scheduler = rpcapi.SchedulerAPI()
    clients = {host: scheduler.client.prepare(server=host) for host in hosts}
    for host in hosts * calls:
        admin, scheduler.client = context.get_admin_context(), clients[host]
        spec, started = request_spec(admin), time.perf_counter()
        instances = [spec.instance_uuid]
        scheduler.select_destinations(
            admin, spec, instances, return_objects=True, return_alternates=True
        )
        seconds[host].append(time.perf_counter() - started)
        placement.delete_allocation_for_instance(admin, spec.instance_uuid, force=True)
        deletion = json.dumps({"type": "vm.deleted", "instance": spec.instance_uuid}).encode()
        urlopen(f"{moorage_url}/api/v1/events", deletion).close()  # noqa: S310
        time.sleep(_PAUSE_SECONDS)
    print(json.dumps(seconds))


config.parse_args([sys.argv[0], *sys.argv[5:]])
main(sys.argv[1], int(sys.argv[2]), sys.argv[3:5])
