"""Speed through RabbitMQ and PostgreSQL at 1,000 hosts, beside a worker that does nothing.

python -m benchmarks.served
"""

import asyncio
import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import uvloop

from benchmarks import cloud, rig, traffic
from benchmarks.decisions import Form
from moorage.model.inventory.host import Host
from tests.servers import Postgres, RabbitMQ
from tests.support.processes import Daemon
from tests.support.stack import Stack

HOSTS = 1_000
_FLOOD, _SINGLE, _ROUNDS = 2_000, 100, 5
_PACED_SECONDS = 4
Messages = list[tuple[str, bytes]]  # Routing keys and bodies.


class Figures(NamedTuple):
    """Times are in milliseconds. CPU times are for each request of a flood."""

    rate: float  # Requests a second.
    round_trip: float  # The median, one request at a time.
    p99: float  # At 80% of Moorage's rate.
    worker_cpu: float
    followers_cpu: float
    machine_cpu: float


class Source:
    """The requests of one scope, with the changes of its hosts in between."""

    def __init__(self, fleet: list[object], form: Form, scope: str = "default") -> None:
        self._form, self._scope, self._boots = form, scope, traffic.boots()
        self._changes = traffic.host_changes([one for one in fleet if isinstance(one, Host)])
        self._living: list[str] = []

    def take(self, requests: int) -> Messages:
        messages = []
        for number, boot in enumerate(itertools.islice(self._boots, requests), start=1):
            messages.append((f"request.{self._scope}", self._form(boot)))
            self._living.append(boot.instance)
            if number % traffic.BOOTS_PER_HOST_CHANGE == 0:
                messages.append((f"event.{self._scope}", next(self._changes)))
        return messages

    async def delete_all(self, producer: rig.Producer) -> None:
        await producer.flood(map(traffic.deletion, self._living), f"event.{self._scope}")
        self._living.clear()


class Side(NamedTuple):
    stack: Stack
    worker: Daemon
    followers: list[Daemon]

    def settle(self) -> None:
        rig.settle(self.worker, *self.followers, seconds=0.3)

    def cpu(self) -> Iterator[float]:
        yield rig.cpu_seconds(self.worker)
        yield sum(map(rig.cpu_seconds, self.followers))
        yield rig.machine_seconds()


class Script(NamedTuple):
    process: subprocess.Popen[bytes]


def run_script(stack: Stack, name: str) -> Script:
    script = Path(__file__).with_name(name)
    command = [sys.executable, "-Wignore", script, stack.settings["broker_url"]]
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    stack.callback(process.kill)
    return Script(process)


def start_followers(stack: Stack) -> list[Daemon]:
    """A standby, the web process, the controllers and a subscriber. The web process is second."""
    daemons = [stack.worker(), stack.start("web"), stack.start("controllers")]
    return [*(one.ready() for one in daemons), run_script(stack, "subscriber.py")]


def measure(
    broker: RabbitMQ, database: Postgres, form: Form, *, followed: bool
) -> tuple[Figures, Figures]:
    """Moorage's figures, and the bare worker's."""
    fleet = list(cloud.objects(HOSTS, records=False))
    with rig.stack_on(broker, database) as bare, rig.stack_on(broker, database, fleet) as real:
        theirs = Side(bare, run_script(bare, "bare_worker.py"), [])
        theirs.worker.process.stdout.readline()
        ours = Side(real, real.worker().ready(), start_followers(real) if followed else [])
        return uvloop.run(_both(ours, theirs, Source(fleet, form)))


async def _both(ours: Side, theirs: Side, source: Source) -> tuple[Figures, Figures]:
    """The two take turns with the same messages, so that load on the machine affects both."""
    async with rig.producer(ours.stack) as to_us, rig.producer(theirs.stack) as to_them:
        sides, rounds = ((ours, to_us), (theirs, to_them)), []
        for _ in range(_ROUNDS):
            singles, flood = source.take(_SINGLE), source.take(_FLOOD)
            trips = [await _round_trip(*side, singles) for side in sides]
            floods = [await _flood(*side, flood) for side in sides]
            await source.delete_all(to_us)
            rate = 0.8 * floods[0][0]
            paced = source.take(int(rate * _PACED_SECONDS))
            tails = [await _p99(*side, paced) for side in sides]
            await source.delete_all(to_us)
            rounds.append(
                [(floods[at][0], trips[at], tails[at], *floods[at][1:]) for at in range(2)]
            )
    real, bare = (
        Figures(*map(statistics.median, zip(*side, strict=True)))
        for side in zip(*rounds, strict=True)
    )
    return real, bare


async def _round_trip(side: Side, producer: rig.Producer, messages: Messages) -> float:
    side.settle()
    requests = (body for key, body in messages if key.startswith("request."))
    return 1000 * statistics.median([await producer.timed(body) for body in requests])


async def _flood(side: Side, producer: rig.Producer, messages: Messages) -> list[float]:
    """The rate, and the CPU times until every follower has caught up."""
    side.settle()
    before, started = list(side.cpu()), time.perf_counter()
    check_placed(await producer.mixed_flood(messages))
    rate = _FLOOD / (time.perf_counter() - started)
    side.settle()
    return [rate, *(1000 * (b - a) / _FLOOD for a, b in zip(before, side.cpu(), strict=True))]


def check_placed(outcomes: list[str]) -> None:
    if sum(outcome not in {"placed", "applied", ""} for outcome in outcomes) > len(outcomes) / 10:
        sys.exit("too many requests were not placed; this measures refusals")


async def _p99(side: Side, producer: rig.Producer, messages: Messages) -> float:
    """Send at a fixed rate without waiting for answers, and time each from when it was due."""

    async def call(key: str, body: bytes, due: float) -> float:
        await producer.call(body, key)
        return time.perf_counter() - due

    side.settle()
    start, calls = time.perf_counter(), []
    for number, message in enumerate(messages):
        due = start + _PACED_SECONDS * number / len(messages)
        await asyncio.sleep(due - time.perf_counter())
        calls.append(asyncio.create_task(call(*message, due)))
    return 1000 * statistics.quantiles(await asyncio.gather(*calls), n=100)[-1]


if __name__ == "__main__":
    with rig.servers() as running:
        for with_followers in (True, False):
            print(*measure(*running, traffic.Boot.nova, followed=with_followers), sep="\n")
