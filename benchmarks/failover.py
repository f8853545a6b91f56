"""How soon decisions resume, with default settings, when the lock holder is lost.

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


async def longest_silence(stack: Stack, holder: Daemon, fault: signal.Signals) -> float:
    """From the signal to the first answer of the next holder, with requests always under way."""
    body = rig.as_json(request(options={"max_candidates": 1}))
    async with rig.producer(stack) as producer:

        async def epoch() -> bytes:
            return (await producer.call(body)).partition(b'"epoch":')[2].partition(b",")[0]

        before = await epoch()
        await asyncio.sleep(random.uniform(0, 1))  # Anywhere between two renewals and heartbeats.
        holder.process.send_signal(fault)
        struck = time.perf_counter()
        while await epoch() == before:
            pass
        return time.perf_counter() - struck


def main() -> None:
    fleet = cloud.objects(1_000, records=False)
    with rig.servers() as running, rig.stack_on(*running, fleet) as stack:
        holder = stack.worker().ready()
        for name, (fault, promised) in _FAULTS.items():
            silences = []
            for _ in range(_TRIALS):
                successor = stack.worker().ready()
                silences.append(asyncio.run(longest_silence(stack, holder, fault)))
                holder.kill()
                holder = successor
            verdict = "within" if max(silences) <= promised else "NOT within"
            print(
                f"{name:<8} {min(silences):.2f} to {max(silences):.2f} s; {verdict} {promised} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
