"""How soon decisions resume, with default settings, when the leader is lost.

python -m benchmarks.failover
"""

import asyncio
import random
import signal
import time

from benchmarks import cloud, rig
from tests.support.build import request
from tests.support.processes import Daemon
from tests.support.stack import Stack

_TRIALS = 5
_FAULTS = {
    "killed": (signal.SIGKILL, 5),
    "frozen": (signal.SIGSTOP, 5),
    "SIGTERM": (signal.SIGTERM, 1),
}


async def outage_seconds(stack: Stack, leader: Daemon, fault: signal.Signals) -> float:
    """Time from the signal to the new leader's first answer, while requests keep arriving."""
    body = rig.as_json(request(options={"max_candidates": 1}))
    async with rig.producer(stack) as producer:

        async def epoch() -> bytes:
            return (await producer.call(body)).partition(b'"epoch":')[2].partition(b",")[0]

        before = await epoch()
        # Pick a random point between lease renewals and heartbeats.
        await asyncio.sleep(random.uniform(0, 1))
        leader.process.send_signal(fault)
        signalled = time.perf_counter()
        while await epoch() == before:
            pass
        return time.perf_counter() - signalled


def main() -> None:
    fleet = cloud.objects(1_000, records=False)
    with rig.servers() as running, rig.stack_on(*running, fleet) as stack:
        leader = stack.worker().ready()
        for name, (fault, promised) in _FAULTS.items():
            outages = []
            for _ in range(_TRIALS):
                successor = stack.worker().ready()
                outages.append(asyncio.run(outage_seconds(stack, leader, fault)))
                leader.kill()
                leader = successor
            verdict = "within" if max(outages) <= promised else "NOT within"
            print(
                f"{name:<8} {min(outages):.2f} to {max(outages):.2f} s; {verdict} {promised} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
