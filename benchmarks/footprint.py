"""A real worker's memory with 10,000 hosts and 300,000 VMs.

python -m benchmarks.footprint
"""

from typing import NamedTuple

from benchmarks import cloud, rig
from tests.servers import Postgres, RabbitMQ
from tests.support.build import request
from tests.support.processes import Daemon, until
from tests.support.stack import Stack

_PATIENCE = 900


class Footprint(NamedTuple):
    """In MB."""

    serving: float  # Once it has taken in the fleet file and written a checkpoint.
    peak: float
    epochs: int  # More than 1 if loading cost it the lock.


def measure(broker: RabbitMQ, database: Postgres, *, records: bool = True) -> Footprint:
    with rig.stack_on(broker, database, cloud.objects(10_000, records=records)) as stack:
        return _served(stack, stack.worker())


def _served(stack: Stack, worker: Daemon) -> Footprint:
    until(worker.is_ready, seconds=_PATIENCE)
    decision = stack.client().call(request())
    whole = decision["seq"] - 100
    until(
        lambda: any(one["seq"] > whole / 2 for one in worker.logged("checkpoint written")),
        seconds=_PATIENCE,
    )
    pid = worker.process.pid
    return Footprint(rig.megabytes(pid), rig.megabytes(pid, "VmHWM"), decision["epoch"])


if __name__ == "__main__":
    with rig.servers() as running:
        print(measure(*running))
