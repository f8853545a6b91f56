"""How many VMs each pipeline places before its first refusal, and how fast a replay runs.

    python -m benchmarks.packing TRACE [--fleet NAME]... [--pipeline NAME]...
    python -m benchmarks.packing TRACE --whole

Each run is `moorage replay` as a user starts it. docs/reference/benchmarks.md has the method.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from moorage.model.analysis.traffic import Sent
from moorage.model.request import Request
from moorage.model.resources import GIB, Resources
from moorage.sources.traffic import open_traffic

# How many hosts, with how many vCPUs and GiB each.
FLEETS = {
    "mixed": [(150, 64, 128), (50, 64, 512)],
    "uniform": [(200, 64, 128)],
    "generations": [(80, 32, 128), (80, 64, 256), (40, 128, 256)],
    "large-first": [(25, 128, 1024), (100, 96, 192)],
}
PIPELINES = ["spread", "best-fit", "kvm-dense-packing"]
BASELINES = Path(__file__).parents[1] / "examples" / "tuning" / "baselines.yaml"
RUNS = 8
SECONDS_APART = 28_800


class Run(NamedTuple):
    summary: dict
    wall_seconds: float
    cpu_seconds: float
    peak_mb: float


def write_fleet(path: Path, groups: list[tuple[int, int, int]]) -> Path:
    sizes = [(cpu, gib * 1024) for count, cpu, gib in groups for _ in range(count)]
    rows = (f"host-{number:03},{cpu},{mib}\n" for number, (cpu, mib) in enumerate(sizes))
    path.write_text("name,vcpus,memory_mb\n" + "".join(rows))
    return path


def replay(trace: Path, fleet: Path, pipeline: str, *flags: str) -> Run:
    words = ["replay", trace, "--fleet", fleet, "--pipelines", BASELINES, "--pipeline", pipeline]
    started = time.monotonic()
    command = [sys.executable, "-m", "moorage", *map(str, words), "--land", "--json", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        last = b""
        for line in process.stdout:
            last = line
        usage = os.wait4(process.pid, 0)[2]
    if not last.startswith(b'{"summary"'):
        sys.exit("the replay did not finish")
    cpu, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    return Run(json.loads(last)["summary"], time.monotonic() - started, cpu, peak)


def placed(trace: Path, fleet: Path, pipeline: str, start: float) -> int:
    flags = ("--stop-on-no-host", "--show=none", f"--since={start}")
    return replay(trace, fleet, pipeline, *flags).summary["placed"]


def pooled_bound(trace: Path, groups: list[tuple[int, int, int]], start: float) -> int:
    """How many VMs one host with the whole fleet's capacity would take."""
    free = Resources(sum(n * cpu for n, cpu, _ in groups), sum(n * m * GIB for n, _, m in groups))
    sizes, count = {}, 0
    with open_traffic(trace, start) as traffic:
        for body in (item.message.body for item in traffic.items if isinstance(item, Sent)):
            if not isinstance(body, Request):
                free = free.plus(sizes.pop(body.instance))
            elif free.covers(body.demand.size):
                sizes[body.instance] = body.demand.size
                free, count = free.minus(body.demand.size), count + 1
            else:
                break
    return count


def time_whole(trace: Path, fleet: Path, pipeline: str) -> None:
    run = replay(trace, fleet, pipeline)
    print(
        f"{fleet.stem} {pipeline}: {run.summary['requests']:,} requests, "
        f"{run.summary['no_host']:,} refused, {run.wall_seconds:.0f} s wall, "
        f"{run.cpu_seconds:.0f} s CPU, {run.peak_mb:.0f} MB at most"
    )


def score(trace: Path, fleet: Path, pipelines: list[str]) -> None:
    with open_traffic(trace) as traffic:
        first = next(item.at for item in traffic.items if isinstance(item, Sent))
    starts = [first + SECONDS_APART * number for number in range(RUNS)]
    bound = sum(pooled_bound(trace, FLEETS[fleet.stem], start) for start in starts)
    print(f"{fleet.stem} pooled bound: {bound:,}", flush=True)
    for pipeline in pipelines:
        runs = [placed(trace, fleet, pipeline, start) for start in starts]
        print(f"{fleet.stem} {pipeline}: {sum(runs):,}, {sum(runs) / bound:.2%}", runs, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trace", type=Path)
    parser.add_argument("--fleet", action="append", choices=FLEETS)
    parser.add_argument("--pipeline", action="append")
    parser.add_argument("--whole", action="store_true", help="Time one replay of the whole trace.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in given.fleet or (["mixed"] if given.whole else FLEETS):
            fleet = write_fleet(Path(folder) / f"{name}.csv", FLEETS[name])
            if not given.whole:
                score(given.trace, fleet, given.pipeline or PIPELINES)
                continue
            for pipeline in given.pipeline or PIPELINES[-1:]:
                time_whole(given.trace, fleet, pipeline)


if __name__ == "__main__":
    main()
