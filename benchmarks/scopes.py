"""Two scopes of 1,000 hosts on separate workers, flooded alone and together.

python -m benchmarks.scopes
"""

import asyncio
import itertools
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import uvloop

from benchmarks import cloud, rig, served, traffic
from moorage.model.inventory.host import Host
from moorage.wire.objects import dump_object
from tests.servers import Postgres, RabbitMQ
from tests.support.build import write_fleet
from tests.support.processes import Daemon
from tests.support.stack import Stack

_FLOOD, _ROUNDS = 1_500, 3
_TURN_SECONDS = 0.05


class Load(NamedTuple):
    rate: float  # Requests a second, in all scopes.
    cores: float  # How many were busy, with servers and producer.


class Scope(NamedTuple):
    worker: Daemon
    source: served.Source


def measure(broker: RabbitMQ, database: Postgres) -> dict[str, tuple[Load, Load]]:
    """One scope alone, and both together."""
    with rig.stack_on(broker, database) as stack:
        scopes = [_start(stack, name) for name in ("east", "west")]
        unlimited = uvloop.run(_in_turns(stack, scopes))
        with _throttled([scope.worker for scope in scopes]):
            limited = uvloop.run(_in_turns(stack, scopes))
    return {"at full speed": unlimited, "each worker on a third of a core": limited}


@contextmanager
def _throttled(workers: list[Daemon]) -> Iterator[None]:
    """As a container's CPU limit does. The workers are then the limit, and not the machine."""
    done = threading.Event()

    def take_turns() -> None:
        for running in itertools.cycle(range(3)):
            for number, worker in enumerate(workers):
                worker.thaw() if number == running else worker.freeze()
            if done.wait(_TURN_SECONDS):
                return

    thread = threading.Thread(target=take_turns)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _start(stack: Stack, scope: str) -> Scope:
    objects = cloud.objects(served.HOSTS, records=False, reservations=0)
    fleet = [replace(o, name=f"{scope}-{o.name}") if isinstance(o, Host) else o for o in objects]
    file = write_fleet(stack.folder / f"{scope}.json", map(dump_object, fleet))
    worker = stack.worker(scope=scope, fleet=file).ready()
    return Scope(worker, served.Source(fleet, traffic.Boot.nova, scope))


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
    machine, started = rig.machine_seconds(), time.perf_counter()
    outcomes = await asyncio.gather(*map(producer.mixed_flood, floods))
    seconds, requests = time.perf_counter() - started, _FLOOD * len(scopes)
    machine = rig.machine_seconds() - machine
    for scope, some in zip(scopes, outcomes, strict=True):
        served.check_placed(some)
        await scope.source.delete_all(producer)
    return Load(requests / seconds, machine / seconds)


if __name__ == "__main__":
    with rig.servers() as running:
        print(*measure(*running).items(), sep="\n")
