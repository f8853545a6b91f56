"""What following a large cloud costs a worker, and how many calls it makes.

    python -m benchmarks.openstack_source [--hosts 5000] [--vms-per-host 20]

Placement and Nova are stand-ins in another process that answer at once, so this measures our
side alone. docs/reference/benchmarks.md has the method.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import resource
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Connection
from threading import Thread

from moorage.core.step import step
from moorage.core.sync import plan_sync
from moorage.engine.state import State
from moorage.settings.nova import OpenStackSettings
from moorage.sources.openstack.source import OPENSTACK, OpenStackSource
from tests.nova import rows
from tests.nova.cloud import SMALL, amounts
from tests.nova.nova_api import NovaApi
from tests.nova.placement import uuid_of

TRAITS = [f"CUSTOM_TRAIT_{number}" for number in range(80)]
INVENTORIES = {"VCPU": {"total": 256}, "MEMORY_MB": {"total": 2**20}}


class Placement(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), PlacementHandler)
        self.claims: dict[str, dict] = {}
        self.calls: list[str] = []


class PlacementHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.server.calls.append(self.path)
        claims = self.server.claims
        _, provider, part = f"/{self.path}".rsplit("/", 2)
        if part == "resource_providers":
            value = [{"uuid": uuid, "generation": len(one)} for uuid, one in claims.items()]
        else:
            parts = {"inventories": INVENTORIES, "traits": TRAITS, "aggregates": []}
            value = parts.get(part, claims[provider])
        data = json.dumps({part: value}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_: object) -> None:
        pass


def serve(pipe: Connection, hosts: int, vms_per_host: int) -> None:
    """For each number received, boot that many VMs and reply with the API calls made meanwhile."""
    placement = Placement()
    Thread(target=placement.serve_forever, daemon=True).start()
    nova = NovaApi(f"http://127.0.0.1:{placement.server_port}")
    nova.max_limit = 1_000
    nova.put("flavors", SMALL)

    def boot(host: str) -> None:
        server = uuid_of(f"vm-{len(nova.rows['servers'])}")
        nova.put("servers", rows.server(server, host, SMALL))
        placement.claims.setdefault(uuid_of(host), {})[server] = {"resources": amounts(SMALL)}

    for host in (f"kvm-{number}" for number in range(hosts)):
        nova.put("hypervisors", rows.hypervisor(host, host))
        nova.put("services", rows.service(host, "az-a"))
        for _ in range(vms_per_host):
            boot(host)
    nova.now += 3_600
    pipe.send(nova.variables())
    while True:
        for number in range(pipe.recv()):
            boot(f"kvm-{number % hosts}")
        pipe.send((len(placement.calls), len(nova.calls)))
        placement.calls.clear()
        nova.calls.clear()


async def measure(pipe: Connection) -> None:
    source, state, now = OpenStackSource(OpenStackSettings(openstack=True)), State(), time.time()
    print("poll          placement  nova  wall s  cpu s  entries")
    for name, boots in (("first", 0), ("no change", 0), ("100 new VMs", 100)):
        pipe.send(boots)
        pipe.recv()
        now += source.interval
        wall, cpu, seq = time.perf_counter(), time.process_time(), state.seq
        for message in plan_sync(state, OPENSTACK, await source.poll(now), now).messages:
            step(state, message, now)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        pipe.send(0)
        placement, nova = pipe.recv()
        print(
            f"{name:<13} {placement:>9,} {nova:>5} {wall:>7.2f} {cpu:>6.2f} {state.seq - seq:>8,}"
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{len(state.hosts):,} hosts, {len(state.vms):,} VMs, {peak:.0f} MiB at the peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=5_000)
    parser.add_argument("--vms-per-host", type=int, default=20)
    options = parser.parse_args()
    ours, theirs = multiprocessing.Pipe()
    sizes = (theirs, options.hosts, options.vms_per_host)
    multiprocessing.Process(target=serve, args=sizes, daemon=True).start()
    for name in [name for name in os.environ if name.startswith("OS_")]:
        del os.environ[name]
    os.environ.update(ours.recv())
    asyncio.run(measure(ours))


if __name__ == "__main__":
    main()
