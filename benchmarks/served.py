"""Speed through RabbitMQ and PostgreSQL at 1,000 hosts, beside a worker that does nothing.

python -m benchmarks.served
"""

import asyncio
import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import uvloop

from benchmarks import cloud, rig
from tests.servers import Postgres, RabbitMQ
from tests.support.build import nova_request
from tests.support.stack import Stack

HOSTS = 1_000
_FLOOD, _SINGLE, _ROUNDS = 2_000, 100, 7
_PACED_SECONDS = 5


class Served(NamedTuple):
    rate: float  # Requests a second.
    round_trip: float  # The median, in milliseconds. The other times are in milliseconds too.
    bare_rate: float
    bare_round_trip: float
    p99_at_80: float
    bare_p99: float
    hook: float


def measure(broker: RabbitMQ, database: Postgres) -> Served:
    fleet = cloud.objects(HOSTS, records=False)
    with rig.stack_on(broker, database) as bare, rig.stack_on(broker, database, fleet) as real:
        command = [sys.executable, Path(__file__).with_name("bare_worker.py")]
        process = subprocess.Popen([*command, bare.settings["broker_url"]], stdout=subprocess.PIPE)
        bare.callback(process.kill)
        process.stdout.readline()
        real.worker().ready()
        figures = uvloop.run(_both(real, bare))
        return Served(*figures, _hook(real.start("web").ready().url))


async def _both(real: Stack, bare: Stack) -> list[float]:
    """Measure the two workers alternately, so that load on the machine affects both equally."""
    requests = (request for request, _ in cloud.traffic())
    async with rig.producer(real) as ours, rig.producer(bare) as theirs:
        rounds = []
        for _ in range(_ROUNDS):
            bodies = list(itertools.islice(requests, _FLOOD + _SINGLE))
            rounds.append([*await _round(ours, bodies), *await _round(theirs, bodies)])
            await _delete(ours, bodies)
        figures = list(map(statistics.median, zip(*rounds, strict=True)))
        rate = 0.8 * rounds[-1][0]  # Use the latest rate, because the machine's speed drifts.
        return figures + [await _p99(one, requests, rate) for one in (ours, theirs)]


async def _round(producer: rig.Producer, bodies: list[bytes]) -> tuple[float, float]:
    trips = [await producer.timed(body) for body in bodies[:_SINGLE]]
    started = time.perf_counter()
    outcomes = await producer.flood(bodies[_SINGLE:])
    rate = _FLOOD / (time.perf_counter() - started)
    if sum(outcome not in {"placed", ""} for outcome in outcomes) > _FLOOD / 10:
        sys.exit("too many requests were not placed; this measures refusals")
    await asyncio.sleep(0.5)  # Let the last results be published.
    return rate, 1000 * statistics.median(trips)


async def _delete(producer: rig.Producer, requests: list[bytes]) -> None:
    names = (request.split(b'"')[3].decode() for request in requests)
    events = (rig.as_json({"type": "vm.deleted", "instance": name}) for name in names)
    await producer.flood(events, "event.default")
    await asyncio.sleep(0.5)


async def _p99(producer: rig.Producer, requests: Iterator[bytes], rate: float) -> float:
    """Send at a fixed rate without waiting for answers, and time each from when it was due."""
    bodies, calls = list(itertools.islice(requests, int(rate * _PACED_SECONDS))), []

    async def call(body: bytes, due: float) -> float:
        await producer.call(body)
        return time.perf_counter() - due

    start = time.perf_counter()
    for number, body in enumerate(bodies):
        due = start + number / rate
        await asyncio.sleep(due - time.perf_counter())
        calls.append(asyncio.create_task(call(body, due)))
    return 1000 * statistics.quantiles(await asyncio.gather(*calls), n=100)[-1]


def _hook(url: str) -> float:
    offered = {f"compute-{number:06}": number / HOSTS for number in range(HOSTS)}
    bodies = [rig.as_json(nova_request(f"hooked-{n}", 2, 4, hosts=offered)) for n in range(100)]
    trips = []
    with closing(HTTPConnection(url.removeprefix("http://"))) as http:
        for body in bodies:
            started = time.perf_counter()
            http.request("POST", "/scheduler/nova/external", body)
            reply = http.getresponse().read()
            trips.append(time.perf_counter() - started)
            if len(json.loads(reply)["hosts"]) < HOSTS / 2:
                sys.exit("the hook kept too few hosts")
    return 1000 * statistics.median(trips)


if __name__ == "__main__":
    with rig.servers() as running:
        print(measure(*running))
