"""Two scopes of 1,000 hosts on separate workers, flooded alone and together.

python -m benchmarks.scopes [PIPELINE]
"""

import asyncio
import statistics
import sys
import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import uvloop

from benchmarks import cloud, rig, served, traffic
from benchmarks.decisions import Form
from moorage.model.inventory.host import Host
from moorage.wire.objects import dump_object
from tests.servers import Postgres, RabbitMQ
from tests.support.build import write_fleet
from tests.support.processes import Daemon
from tests.support.stack import Stack

_FLOOD, _ROUNDS = 2_000, 5


class Load(NamedTuple):
    rate: float  # Requests a second, in all scopes.
    worker_cpu: float  # Milliseconds for each request.
    cores: float  # How many were busy, with servers and producer.


class Scope(NamedTuple):
    worker: Daemon
    source: served.Source


def measure(broker: RabbitMQ, database: Postgres, pipeline: str = "") -> tuple[Load, Load]:
    """One scope alone, and both together."""
    form = partial(traffic.Boot.nova, pipeline=pipeline)
    with rig.stack_on(broker, database) as stack:
        return uvloop.run(
            _in_turns(stack, [_start(stack, name, form) for name in ("east", "west")])
        )


def _start(stack: Stack, scope: str, form: Form) -> Scope:
    objects = cloud.objects(served.HOSTS, records=False, reservations=0)
    fleet = [replace(o, name=f"{scope}-{o.name}") if isinstance(o, Host) else o for o in objects]
    file = write_fleet(stack.folder / f"{scope}.json", map(dump_object, fleet))
    worker = stack.worker(scope=scope, fleet=file).ready()
    return Scope(worker, served.Source(fleet, form, scope))


async def _in_turns(stack: Stack, scopes: list[Scope]) -> tuple[Load, Load]:
    async with rig.producer(stack) as producer:
        rounds = [
            (await _flood(producer, scopes[:1]), await _flood(producer, scopes))
            for _ in range(_ROUNDS)
        ]
    alone, together = (
        Load(*map(statistics.median, zip(*loads, strict=True)))
        for loads in zip(*rounds, strict=True)
    )
    return alone, together


async def _flood(producer: rig.Producer, scopes: list[Scope]) -> Load:
    workers, floods = [one.worker for one in scopes], [one.source.take(_FLOOD) for one in scopes]
    rig.settle(*workers, seconds=0.3)
    cpu, machine = sum(map(rig.cpu_seconds, workers)), rig.machine_seconds()
    started = time.perf_counter()
    outcomes = await asyncio.gather(*map(producer.mixed_flood, floods))
    seconds, requests = time.perf_counter() - started, _FLOOD * len(scopes)
    cpu, machine = sum(map(rig.cpu_seconds, workers)) - cpu, rig.machine_seconds() - machine
    for scope, some in zip(scopes, outcomes, strict=True):
        served.check_placed(some)
        await scope.source.delete_all(producer)
    return Load(requests / seconds, 1000 * cpu / requests, machine / seconds)


if __name__ == "__main__":
    with rig.servers() as running:
        print(*measure(*running, *sys.argv[1:]), sep="\n")
