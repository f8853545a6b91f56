"""A real worker's memory over many place-and-delete cycles.

python -m benchmarks.soak [CYCLES]
"""

import asyncio
import itertools
import sys

from benchmarks import cloud, rig, traffic
from tests.support.stack import Stack

_BURST, _SAMPLES = 500, 10
_FLAT_MB = 5


async def cycle(stack: Stack, pid: int, cycles: int) -> list[float]:
    messages, samples = traffic.with_deletions(living=_BURST), []
    async with rig.producer(stack) as producer:
        for done in range(_BURST, cycles + 1, _BURST):
            boots, deletions = zip(*itertools.islice(messages, _BURST), strict=True)
            await producer.flood(filter(None, deletions), "event.default")
            requests = (boot.short(max_hosts=10) for boot in boots)
            if (await producer.flood(requests)).count("placed") < 0.9 * _BURST:
                sys.exit("room has not come back")
            if done % (cycles // _SAMPLES) < _BURST:
                samples.append(rig.megabytes(pid))
                print(f"{done:9,} cycles {samples[-1]:7.1f} MB", flush=True)
    return samples


def main(cycles: int = 200_000) -> None:
    with rig.servers() as running, rig.stack_on(*running, cloud.objects(100)) as stack:
        worker = stack.worker().ready()
        samples = asyncio.run(cycle(stack, worker.process.pid, cycles))
    growth = samples[-1] - samples[1]
    print(f"{growth:+.1f} MB since the second sample")
    if growth > _FLAT_MB:
        sys.exit("memory is not flat")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
