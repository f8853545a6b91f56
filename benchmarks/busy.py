"""Whether a leader with default settings keeps the lock while every core is busy.

python -m benchmarks.busy [MINUTES]
"""

import asyncio
import os
import sys
import time
from collections.abc import Iterator

from benchmarks import cloud, rig
from tests.servers import Process
from tests.support.build import request
from tests.support.stack import Stack

_LIVING_VMS = 2_000


def _requests(first: int) -> Iterator[bytes]:
    numbers = range(first, first + _LIVING_VMS)
    return (rig.as_json(request(f"vm{n}", options={"max_candidates": 10})) for n in numbers)


def _deletions(first: int) -> Iterator[bytes]:
    numbers = range(first, first + _LIVING_VMS)
    return (rig.as_json({"type": "vm.deleted", "instance": f"vm{n}"}) for n in numbers)


async def _flood(stack: Stack, seconds: float) -> int:
    sent, end = 0, time.monotonic() + seconds
    async with rig.producer(stack) as producer:
        while time.monotonic() < end:
            await producer.flood(_requests(sent))
            await producer.flood(_deletions(sent), "event.default")
            sent += _LIVING_VMS
    return sent


def main() -> None:
    minutes = float(sys.argv[1]) if sys.argv[1:] else 30
    fleet = cloud.objects(1_000, records=False)
    with rig.servers() as running, rig.stack_on(*running, fleet) as stack:
        processes = [stack.worker().ready(), stack.worker().ready(), stack.start("web").ready()]
        for _ in range(os.cpu_count() or 1):
            spin = [sys.executable, "-c", "while True: pass"]
            stack.enter_context(Process(spin, stack.folder / "spinning.log"))
        sent = asyncio.run(_flood(stack, 60 * minutes))
        handovers = stack.sql("SELECT epoch - 1 FROM moorage_lease")[0][0]
        retries = [entry for process in processes for entry in process.logged("retrying")]
    print(*retries, sep="\n")
    print(
        f"{minutes:g} min, {sent:,} requests and as many deletions: "
        f"{handovers} handovers, {len(retries)} reconnects"
    )
    sys.exit(handovers > 0)


if __name__ == "__main__":
    main()
