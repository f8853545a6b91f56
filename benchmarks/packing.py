"""How many VMs each pipeline places before its first refusal, and how fast a replay runs.

    python -m benchmarks.packing TRACE [--fleet NAME]... [--pipeline NAME]...
    python -m benchmarks.packing TRACE --whole

Each run is `moorage replay` as a user starts it. docs/packing.md has the method.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from moorage.model.traffic import Sent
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


def pooled(groups: list[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    return [(1, sum(n * cpu for n, cpu, _ in groups), sum(n * gib for n, _, gib in groups))]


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


def placed(trace: Path, fleet: Path, pipeline: str) -> list[int]:
    with open_traffic(trace) as traffic:
        first = next(item.at for item in traffic.items if isinstance(item, Sent))
    starts = (first + SECONDS_APART * number for number in range(RUNS))
    flags = ("--stop-on-no-host", "--show=none")
    return [
        replay(trace, fleet, pipeline, *flags, f"--since={start}").summary["placed"]
        for start in starts
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trace", type=Path)
    parser.add_argument("--fleet", action="append", choices=FLEETS)
    parser.add_argument("--pipeline", action="append")
    parser.add_argument("--whole", action="store_true", help="Time one replay of the whole trace.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fleet.csv"
        if given.whole:
            pairs = itertools.product(given.fleet or ["mixed"], given.pipeline or PIPELINES[-1:])
            for name, pipeline in pairs:
                run = replay(given.trace, write_fleet(path, FLEETS[name]), pipeline)
                print(
                    f"{name} {pipeline}: {run.summary['requests']:,} requests, "
                    f"{run.summary['no_host']:,} refused, {run.wall_seconds:.0f} s wall, "
                    f"{run.cpu_seconds:.0f} s CPU, {run.peak_mb:.0f} MB at most"
                )
            return
        for name in given.fleet or FLEETS:
            bound = sum(placed(given.trace, write_fleet(path, pooled(FLEETS[name])), "spread"))
            print(f"{name} pooled bound: {bound:,}", flush=True)
            for pipeline in given.pipeline or PIPELINES:
                runs = placed(given.trace, write_fleet(path, FLEETS[name]), pipeline)
                print(
                    f"{name} {pipeline}: {sum(runs):,}, {sum(runs) / bound:.2%}", runs, flush=True
                )


if __name__ == "__main__":
    main()
