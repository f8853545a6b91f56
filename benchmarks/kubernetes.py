"""A large cluster as the inventory: loading, status noise, a change, failover, and the mirror.

python -m benchmarks.kubernetes [--hypervisors 50 5000]
"""

import argparse
import asyncio
import signal
import statistics
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from moorage.client import connect
from moorage.wire.kubernetes.resources import HYPERVISORS
from tests.kubernetes.cluster import Cluster, checked
from tests.servers import Postgres, RabbitMQ
from tests.servers.polling import until
from tests.support.build import host, request
from tests.support.processes import Daemon

TRAITS = [f"HW_CPU_X86_FEATURE_{number:03}" for number in range(100)]
NOISY_UPDATES = 500
MIRRORED_VMS = 200


def hypervisor(number: int) -> dict[str, Any]:
    """About 7 KB, with 100 traits and 40 VMs."""
    instances = [
        {"id": str(uuid.UUID(int=number * 100 + vm)), "name": f"instance-{vm:08x}", "active": True}
        for vm in range(40)
    ]
    return host(f"node-{number:05}", 256, 2048, used=(80, 320), traits=TRAITS, instances=instances)


def metric(daemon: Daemon, name: str) -> float:
    families = text_string_to_metric_families(daemon.get("/metrics").text)
    return sum(one.value for family in families for one in family.samples if one.name == name)


def cpu(daemon: Daemon) -> float:
    return metric(daemon, "process_cpu_seconds_total")


class Run(ExitStack):
    def __init__(self, cluster: Cluster, broker_url: str, database_url: str, hosts: int) -> None:
        super().__init__()
        self._cluster, self._hosts = cluster, hosts
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._urls = {"broker_url": broker_url, "database_url": database_url}

    def start(self, part: str, **settings: object) -> Daemon:
        kubeconfig = self._cluster.kubeconfig_of(part)
        daemon = Daemon(self._folder, part, kubeconfig=kubeconfig, **self._urls, **settings)
        return self.enter_context(daemon).ready()

    def standby(self) -> Daemon:
        """Start a standby, and wait until it has listed the cluster and been idle for a moment."""
        worker = self.start("worker")
        until(lambda: any(one["resource"] == HYPERVISORS.name for one in worker.logged("listed")))
        time.sleep(1)
        return worker

    def place(self, count: int = 1) -> None:
        async def send() -> None:
            async with connect(self._urls["broker_url"]) as client:
                for _ in range(count):
                    decision = await client.place(request(uuid.uuid4().hex))
                    if decision.outcome != "placed":
                        raise RuntimeError(decision.explanation)

        asyncio.run(send())

    def patch(self, number: int, status: dict[str, Any]) -> None:
        path = f"{HYPERVISORS.path('')}/node-{number % self._hosts:05}"
        headers = {"content-type": "application/merge-patch+json"}
        checked(self._cluster.admin.patch(path, json={"status": status}, headers=headers))

    def load(self) -> Daemon:
        started = time.monotonic()
        leader = self.start("worker")
        until(lambda: metric(leader, "moorage_hosts") == self._hosts)
        seconds = time.monotonic() - started
        print(f"  start to all hosts in the journal: {seconds:.1f} s, {cpu(leader):.1f} s CPU")
        print(f"  memory: {metric(leader, 'process_resident_memory_bytes') / 2**20:.0f} MiB")
        return leader

    def noise(self, leader: Daemon) -> None:
        seq, before = metric(leader, "moorage_journal_seq"), cpu(leader)
        for number in range(NOISY_UPDATES):
            self.patch(number, {"heartbeat": time.time()})
        time.sleep(1)
        entries = metric(leader, "moorage_journal_seq") - seq
        used = cpu(leader) - before
        print(f"  {NOISY_UPDATES} unread status updates: {entries:.0f} entries, {used:.2f} s CPU")

    def changes(self, leader: Daemon) -> None:
        delays = []
        for number in range(10):
            seq, started = metric(leader, "moorage_journal_seq"), time.monotonic()
            self.patch(number, {"allocation": {"cpu": str(81 + self._hosts % 97)}})
            until(lambda seq=seq: metric(leader, "moorage_journal_seq") > seq)
            delays.append(time.monotonic() - started)
        print(f"  a change reaches the journal: median {statistics.median(delays):.2f} s")

    def failover(self, leader: Daemon, how: signal.Signals, repeats: int) -> Daemon:
        delays, used = [], []
        for _ in range(repeats):
            successor = self.standby()
            self.place()
            before, started = cpu(successor), time.monotonic()
            leader.process.send_signal(how)
            successor.wait_for_log("lock taken")
            self.place()
            delays.append(time.monotonic() - started)
            used.append(cpu(successor) - before)
            leader = successor
        each = ", ".join(f"{delay:.2f}" for delay in delays)
        print(
            f"  {how.name} to the successor's first decision: "
            f"{each} s, median {statistics.median(used):.2f} s CPU"
        )
        return leader

    def mirror(self) -> None:
        mirror = self.start("mirror", mirror_writes_per_second=100_000)
        until(lambda: not metric(mirror, "moorage_mirror_pending"))
        writes, before = metric(mirror, "moorage_mirror_writes_total"), cpu(mirror)
        mirror.freeze()
        self.place(MIRRORED_VMS)
        mirror.thaw()
        started = time.monotonic()
        # A Decision and a Reservation, each with a spec and a status.
        until(lambda: metric(mirror, "moorage_mirror_writes_total") >= writes + 4 * MIRRORED_VMS)
        seconds, used = time.monotonic() - started, cpu(mirror) - before
        print(
            f"  mirroring {MIRRORED_VMS} placed VMs, unthrottled: {seconds:.1f} s, {used:.1f} s CPU"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hypervisors", type=int, nargs="+", default=[50, 5_000])
    parser.add_argument("--failovers", type=int, default=3)
    arguments = parser.parse_args()
    with Cluster() as cluster, RabbitMQ() as broker, Postgres() as database:
        cluster.install()
        created = 0
        for size in sorted(arguments.hypervisors):
            with ThreadPoolExecutor(4) as pool:
                documents = map(hypervisor, range(created, size))
                path = HYPERVISORS.path("")
                list(
                    pool.map(
                        lambda one, to=path: checked(cluster.admin.post(to, json=one)), documents
                    )
                )
            created = size
            print(f"{size:,} Hypervisors", flush=True)
            with Run(cluster, broker.create_vhost(), database.create_database(), size) as run:
                leader = run.load()
                time.sleep(2)
                run.noise(leader)
                run.changes(leader)
                for how in (signal.SIGTERM, signal.SIGKILL):
                    leader = run.failover(leader, how, arguments.failovers)
                run.mirror()


if __name__ == "__main__":
    main()
