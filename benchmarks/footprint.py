"""A real worker's memory with 10,000 hosts and 300,000 VMs.

python -m benchmarks.footprint
"""

import itertools
from typing import NamedTuple

import uvloop

from benchmarks import cloud, rig, traffic
from tests.servers import Postgres, RabbitMQ
from tests.servers.polling import until
from tests.support.processes import Daemon
from tests.support.stack import Stack

_TIMEOUT = 900
_AT_ONCE = 2_000
FLEETS = {
    "10,000 hosts, 300,000 VMs": {},
    "With providers and topologies": {"hardware": True},
    "With a record for each VM instead": {"records": True},
}


class Footprint(NamedTuple):
    """The peaks, in MB."""

    # The first worker loads the fleet file, and serves until it has checkpointed all of it.
    first: float
    successor: float  # The next worker reads that checkpoint and the same file, and serves.
    standby: float  # It reads the checkpoint, and then the file.


def measure(
    broker: RabbitMQ, database: Postgres, *, records: bool = False, hardware: bool = False
) -> Footprint:
    """Hosts list their VMs. With `records`, the file also has an object for each."""
    fleet = cloud.objects(10_000, records=records, hardware=hardware)
    with rig.stack_on(broker, database, fleet) as stack:
        messages, peaks = traffic.with_deletions(), []
        for is_first in (True, False):
            worker = stack.worker()
            until(worker.is_ready, seconds=_TIMEOUT)
            uvloop.run(_serve(stack, list(itertools.islice(messages, _AT_ONCE))))
            while is_first and not _has_whole_checkpoint(worker):
                uvloop.run(_serve(stack, list(itertools.islice(messages, _AT_ONCE))))
            peaks.append(rig.megabytes(worker.process.pid, "VmHWM"))
            if not is_first:
                standby = stack.worker()
                until(standby.is_ready, seconds=_TIMEOUT)
                rig.settle(standby)
                peaks.append(rig.megabytes(standby.process.pid, "VmHWM"))
            worker.terminate()
        return Footprint(*peaks)


async def _serve(stack: Stack, messages: list[tuple[traffic.Boot, bytes | None]]) -> None:
    async with rig.producer(stack) as producer:
        await producer.flood(boot.short(max_hosts=10) for boot, _ in messages)
        await producer.flood((event for _, event in messages if event), "event.default")


def _has_whole_checkpoint(worker: Daemon) -> bool:
    loaded = sum(one["entries"] for one in worker.logged("source applied"))
    return any(one["seq"] >= loaded for one in worker.logged("checkpoint written"))


if __name__ == "__main__":
    with rig.servers() as running:
        for title, options in FLEETS.items():
            print(title, measure(*running, **options), flush=True)
