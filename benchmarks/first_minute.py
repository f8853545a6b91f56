"""The pauses of a large scope: 10,000 hosts and 200,000 VM records, from ten fleet files.

python -m benchmarks.first_minute
"""

import asyncio
import itertools
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import uvloop

from benchmarks import cloud, rig, traffic
from moorage.core.differences import slices
from moorage.model.inventory.host import Host
from moorage.model.objects import Object
from moorage.model.resources import Resources
from moorage.wire.objects import dump_object
from tests.servers import Postgres, RabbitMQ
from tests.servers.polling import until
from tests.support.build import write_fleet
from tests.support.processes import Daemon
from tests.support.stack import Stack

HOSTS, VMS_PER_HOST = 10_000, 20
_TIMEOUT = 900
_FILES = 10
_BOOTS = 2_000


class Pauses(NamedTuple):
    """In seconds of CPU time, unless it says otherwise. A start includes Python's own."""

    first_load: float
    standby: float
    web: float
    why: float
    why_megabytes: float
    wait: float  # The most that the leader spent while one request waited.
    wall: float  # The longest wait by the clock.


def measure(broker: RabbitMQ, database: Postgres) -> Pauses:
    fleet, boots = list(cloud.objects(HOSTS, vms_per_host=VMS_PER_HOST)), traffic.boots()
    with rig.stack_on(broker, database) as stack:
        folder = _write(stack.folder / "fleet", fleet)
        leader = stack.worker(fleet=folder)
        first_load = _until_ready(leader)
        until(lambda: leader.logged("checkpoint written"), seconds=_TIMEOUT)
        placed = list(itertools.islice(boots, _BOOTS))
        uvloop.run(_flood(stack, placed))
        rig.settle(leader)
        web = stack.start("web")
        web_start = _until_ready(web)
        why = _why(web, placed[_BOOTS // 2].instance)
        web.kill()
        standby = stack.worker(fleet=folder)
        standby_start = _until_ready(standby)
        standby.kill()

        changed = _write(stack.folder / "changed", list(map(_busier, fleet)))
        loads = _loads(leader)
        os.sync()  # Or a commit would wait for these files to reach the disk.
        rig.settle(leader)
        for file in changed.iterdir():
            file.replace(folder / file.name)
        waits = uvloop.run(_waits(stack, leader, boots, lambda: _loads(leader) > loads))
    return Pauses(first_load, standby_start, web_start, *why, *map(max, zip(*waits, strict=True)))


def _write(folder: Path, fleet: list[Object]) -> Path:
    folder.mkdir()
    for number, some in enumerate(slices(fleet, len(fleet) // _FILES + 1)):
        write_fleet(folder / f"{number}.json", map(dump_object, some))
    return folder


def _until_ready(daemon: Daemon) -> float:
    while not daemon.is_ready():
        time.sleep(0.1)
    return rig.cpu_seconds(daemon)


def _why(web: Daemon, instance: str) -> tuple[float, float]:
    rig.settle(web)
    cpu, memory = rig.cpu_seconds(web), rig.megabytes(web.process.pid)
    report = web.get("/api/v1/why", instance=instance, host="compute-000001").json()
    if report["basis"] != "rebuilt":
        raise SystemExit("the decision was not rebuilt")
    return rig.cpu_seconds(web) - cpu, rig.megabytes(web.process.pid) - memory


def _loads(leader: Daemon) -> int:
    return leader.log_file.read_bytes().count(b'"source applied"')


def _busier(obj: Object) -> Object:
    if not isinstance(obj, Host):
        return obj
    return replace(obj, allocation=obj.allocation.plus(Resources(1, 0)))


async def _flood(stack: Stack, boots: list[traffic.Boot]) -> None:
    async with rig.producer(stack) as producer:
        await producer.flood(boot.nova() for boot in boots)


async def _waits(
    stack: Stack, leader: Daemon, boots: Iterator[traffic.Boot], is_done: Callable[[], bool]
) -> list[tuple[float, float]]:
    """One request is always on its way, so the longest wait is the longest pause."""
    waits = []
    async with rig.producer(stack) as producer:
        watching = asyncio.create_task(asyncio.to_thread(until, is_done, seconds=_TIMEOUT, pause=1))
        while not watching.done():
            body, before = next(boots).nova(), rig.cpu_seconds(leader)
            wall = await producer.timed(body)
            waits.append((rig.cpu_seconds(leader) - before, wall))
        await watching
    return waits


if __name__ == "__main__":
    with rig.servers() as running:
        print(measure(*running))
