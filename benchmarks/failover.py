"""How soon decisions resume, with default settings, when the leader is lost or cut off.

python -m benchmarks.failover
"""

import asyncio
import random
import signal
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks import cloud, rig
from tests.servers import Link
from tests.support.build import nova_request, request
from tests.support.processes import Daemon
from tests.support.stack import Stack

_TRIALS = 5


class Linked(NamedTuple):
    worker: Daemon
    broker: Link
    database: Link


def _signal(number: signal.Signals) -> Callable[[Linked], object]:
    return lambda leader: leader.worker.process.send_signal(number)


_FAULTS: dict[str, tuple[Callable[[Linked], object], float]] = {
    "killed": (_signal(signal.SIGKILL), 2),
    "frozen": (_signal(signal.SIGSTOP), 2),
    "SIGTERM": (_signal(signal.SIGTERM), 1),
    "both links silent": (lambda one: (one.broker.black_hole(), one.database.black_hole()), 4),
    "broker silent": (lambda one: one.broker.black_hole(), 4),
    "broker does not hear": (lambda one: one.broker.black_hole("to_server"), 4),
    "broker not heard": (lambda one: one.broker.black_hole("to_client"), 4),
    "broker half open": (lambda one: one.broker.half_open(), 4),
    "database silent": (lambda one: one.database.black_hole(), 4),
    "database does not hear": (lambda one: one.database.black_hole("to_server"), 4),
    "database not heard": (lambda one: one.database.black_hole("to_client"), 4),
    "database half open": (lambda one: one.database.half_open(), 4),
    "database 0.7 s each way": (lambda one: one.database.slow_down(0.7), 4),
}


async def outage_seconds(stack: Stack, strike: Callable[[], object]) -> float:
    """Time from the fault to the new leader's first answer.

    The producer waits for each answer, so the request that the old leader has is part of it.
    """
    body = rig.as_json(request(options={"max_candidates": 1}))
    async with rig.producer(stack) as producer:

        async def epoch() -> bytes:
            return (await producer.call(body)).partition(b'"epoch":')[2].partition(b",")[0]

        before = await epoch()
        await asyncio.sleep(random.uniform(0, 1))  # A random point between renewals and pings.
        strike()
        struck = time.perf_counter()
        while await epoch() == before:
            pass
        return time.perf_counter() - struck


def _start(stack: Stack) -> Linked:
    broker, database = stack.link("broker_url"), stack.link("database_url")
    worker = stack.worker(broker_url=broker.url, database_url=database.url)
    return Linked(worker.ready(), broker, database)


def _report(name: str, seconds: list[float], promised: float) -> None:
    verdict = "within" if max(seconds) <= promised else "NOT within"
    print(
        f"{name:<26} {min(seconds):.2f} to {max(seconds):.2f} s; {verdict} {promised} s", flush=True
    )


def _hook_seconds(web: Daemon, link: Link) -> float:
    web.ready()
    time.sleep(random.uniform(0, 1))
    link.half_open()
    answer = web.post("/scheduler/nova/external", nova_request(hosts=["unknown"]))
    return answer.raise_for_status().elapsed.total_seconds()


def main() -> None:
    fleet = cloud.objects(1_000, records=False)
    with rig.servers() as running, rig.stack_on(*running, fleet) as stack:
        leader = _start(stack)
        for name, (fault, promised) in _FAULTS.items():
            outages = []
            for _ in range(_TRIALS):
                successor = _start(stack)
                outages.append(asyncio.run(outage_seconds(stack, partial(fault, leader))))
                leader.worker.kill()
                leader.broker.reset()
                leader.database.reset()
                leader = successor
            _report(name, outages, promised)
        link = stack.link("broker_url")
        web = stack.start("web", broker_url=link.url)
        _report("hook, web's link half open", [_hook_seconds(web, link) for _ in range(_TRIALS)], 5)


if __name__ == "__main__":
    main()
