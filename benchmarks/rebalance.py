"""What `moorage rebalance` gains on fragmented fleets, beside a greedy baseline.

    python -m benchmarks.rebalance [--hosts N]... [--seed N] [--max-moves N] [FLEET]...

A FLEET is a JSON file that has a flavor `wanted`. Each plan is made by the command as a user
starts it. docs/reference/benchmarks.md has the method.
"""

import argparse
import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from tests.support import build

HOSTS = {(64, 256): 3, (88, 360): 5, (128, 384): 2}  # vCPUs and GiB, and how common they are.
FLAVORS = {(2, 4): 10, (2, 16): 5, (4, 8): 10, (4, 16): 12, (4, 32): 5, (8, 16): 8, (8, 32): 10}
FLAVORS |= {(8, 64): 4, (16, 32): 5, (16, 64): 5, (16, 128): 2, (32, 64): 2, (32, 128): 2}
WANTED = np.array((32, 64))
FREE_SHARE = 0.12
GOALS = {"room-for": ("--room-for", "wanted"), "empty-hosts": ("--empty-hosts",)}


def aged_fleet(hosts: int, seed: int, free_share: float = FREE_SHARE) -> list[dict]:
    """VMs come to random hosts and go at random, until each has been replaced about twice."""
    rng = random.Random(seed)
    capacity = rng.choices(list(HOSTS), list(HOSTS.values()), k=hosts)
    free, vms = [list(one) for one in capacity], []
    spare = sum(cpu for cpu, _ in capacity) * (1 - free_share)
    for size in rng.choices(list(FLAVORS), list(FLAVORS.values()), k=30 * hosts):
        while spare < size[0]:
            at = rng.randrange(len(vms))
            vms[at], vms[-1] = vms[-1], vms[at]
            host, (cpu, gib) = vms.pop()
            free[host], spare = [free[host][0] + cpu, free[host][1] + gib], spare + cpu
        tries = (rng.randrange(hosts) for _ in range(100))
        host = next((at for at in tries if size[0] <= free[at][0] and size[1] <= free[at][1]), None)
        if host is not None:
            free[host], spare = [free[host][0] - size[0], free[host][1] - size[1]], spare - size[0]
            vms.append((host, size))
    listed = defaultdict(list)
    objects = [build.flavor("wanted", *WANTED.tolist())]
    objects += (build.flavor(f"c{cpu}.m{gib}", cpu, gib) for cpu, gib in FLAVORS)
    for number, (host, (cpu, gib)) in enumerate(vms):
        listed[host].append(f"vm-{number}")
        project = f"project-{int(rng.paretovariate(0.5)) % 500}"
        objects.append(build.vm(f"vm-{number}", f"h{host:05}", f"c{cpu}.m{gib}", project=project))
    for host, ((cpu, gib), (free_cpu, free_gib)) in enumerate(zip(capacity, free, strict=True)):
        used = cpu - free_cpu, gib - free_gib
        objects.append(build.host(f"h{host:05}", cpu, gib, used=used, listed=listed[host]))
    return objects


class Greedy:
    """Takes the hosts that need the fewest moves first, and sends each VM to its best fit."""

    def __init__(self, path: Path) -> None:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            by_kind = defaultdict(dict)
            for one in json.load(file)["items"]:
                by_kind[one["kind"]][one["metadata"]["name"]] = one
        specs = {name: one["spec"] for name, one in by_kind["Flavor"].items()}
        sizes = {name: (one["vcpus"], one["memoryMB"] // 1024) for name, one in specs.items()}
        number = {name: at for at, name in enumerate(by_kind["Hypervisor"])}
        capacities = (one["status"]["capacity"] for one in by_kind["Hypervisor"].values())
        self.free = np.array([(int(one["cpu"]), int(one["memory"][:-2])) for one in capacities])
        self.wanted, self.vms = np.array(sizes["wanted"]), [[] for _ in number]
        for one in by_kind["VirtualMachine"].values():
            host, size = number[one["spec"]["host"]], sizes[one["spec"]["flavor"]]
            self.vms[host].append(size)
            self.free[host] -= size

    def gain(self, goal: str, moves: int) -> int:
        free, gain, used = self.free.copy(), 0, set()
        needs = [self._must_leave(goal, host) for host in range(len(free))]
        closed = np.array([not vms for vms in self.vms]) & (goal == "empty-hosts")
        for host in sorted(range(len(free)), key=lambda at: (len(needs[at]), sum(needs[at], ()))):
            if host in used or not 0 < len(needs[host]) <= moves:
                continue
            trial, taking, closed[host] = free.copy(), set(), True
            for size in needs[host]:
                spare = trial - self._fits(trial)[:, None] * self.wanted * (goal == "room-for")
                left = np.where((spare >= size).all(axis=1) & ~closed, spare[:, 0], np.inf)
                if left.min() == np.inf:
                    closed[host] = False
                    break
                trial[left.argmin()] -= size
                trial[host] += size
                taking.add(int(left.argmin()))
            else:
                more = self._fits(trial).sum() - self._fits(free).sum() if goal == "room-for" else 1
                free, gain, moves, used = (
                    trial,
                    gain + int(more),
                    moves - len(needs[host]),
                    used | taking,
                )
        return gain

    def _fits(self, free: np.ndarray) -> np.ndarray:
        return (free // self.wanted).min(axis=-1)

    def _must_leave(self, goal: str, host: int) -> list[tuple[int, int]]:
        """For room: the smallest VM that is enough, or else the largest and so on."""
        vms, free, leaving = sorted(self.vms[host]), self.free[host], []
        if goal == "empty-hosts":
            return vms[::-1]
        while vms := [size for size in vms if (size < self.wanted).any()]:
            enough = [size for size in vms if self._fits(free + size) > self._fits(self.free[host])]
            leaving.append(enough[0] if enough else vms.pop())
            if enough:
                return leaving
            free = free + leaving[-1]
        return []


def measure(path: Path, max_moves: int) -> None:
    greedy = Greedy(path)
    print(f"{path.name}: {len(greedy.vms):,} hosts, {sum(map(len, greedy.vms)):,} VMs")
    for goal, words in GOALS.items():
        command = [sys.executable, "-m", "moorage", "rebalance", *words, "--fleet", str(path)]
        started = time.monotonic()
        flags = ["--json", "--max-moves", str(max_moves)]
        with subprocess.Popen(command + flags, stdout=subprocess.PIPE) as process:
            plan = json.loads(process.stdout.read())
            usage = os.wait4(process.pid, 0)[2]
        cpu, wall = usage.ru_utime + usage.ru_stime, time.monotonic() - started
        print(
            f"  {goal}: gains {plan['after'] - plan['before']} with {len(plan['moves'])} moves, "
            f"bound {plan['bound'] - plan['before']}, greedy {greedy.gain(goal, max_moves)}; "
            f"{cpu:.1f} s CPU, {wall:.1f} s wall, {usage.ru_maxrss * 1024 / 1e6:.0f} MB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fleets", nargs="*", type=Path, metavar="FLEET")
    parser.add_argument("--hosts", type=int, action="append")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--max-moves", type=int, default=50)
    given = parser.parse_args()
    for path in given.fleets:
        measure(path, given.max_moves)
    with tempfile.TemporaryDirectory() as folder:
        for hosts in given.hosts or (() if given.fleets else (60, 300, 1_200, 10_000)):
            path = build.write_fleet(Path(folder) / "aged.json", aged_fleet(hosts, given.seed))
            measure(path, given.max_moves)


if __name__ == "__main__":
    main()
