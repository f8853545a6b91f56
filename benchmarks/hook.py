"""How long Nova waits for the hook, with `web`, a worker, RabbitMQ and PostgreSQL apart.

    python -m benchmarks.hook [--hosts 1000] [--calls 200]

Calls come one after another, each on a new connection, as Nova makes them.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from tests.nova.fork import post
from tests.servers import shared_broker, shared_database
from tests.support.build import host, nova_request
from tests.support.processes import Daemon
from tests.support.stack import Stack


def cpu_seconds(daemon: Daemon) -> float:
    lines = daemon.get("/metrics").text.split("\n")
    return next(float(line.split()[1]) for line in lines if line.startswith("process_cpu_seconds"))


def measure(stack: Stack, hosts: int, calls: int) -> None:
    names = [f"kvm-{number}" for number in range(hosts)]
    stack.fleet(*(host(name, 4096, 16_384) for name in names))
    worker, web = stack.worker(), stack.start("web")
    daemons, url = (web.ready(), worker.ready()), web.url
    print("mode     offered  median ms  p99 ms  web cpu ms  worker cpu ms")
    for mode, offered in (("enforce", 50), ("enforce", hosts), ("shadow", 50)):
        before, waits = list(map(cpu_seconds, daemons)), []
        for number in range(calls):
            body = nova_request(f"{mode}-{offered}-{number}", hosts=names[:offered])
            start = time.perf_counter()
            post(url, body, f"?mode={mode}").raise_for_status()
            waits.append((time.perf_counter() - start) * 1_000)
        web_cpu, worker_cpu = (
            (cpu_seconds(daemon) - earlier) / calls * 1_000
            for daemon, earlier in zip(daemons, before, strict=True)
        )
        median, worst = statistics.median(waits), statistics.quantiles(waits, n=100)[-1]
        print(
            f"{mode:<8} {offered:>7,} {median:>10.1f} {worst:>7.1f} {web_cpu:>11.1f} "
            f"{worker_cpu:>14.1f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1_000)
    parser.add_argument("--calls", type=int, default=200)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        shared_broker() as vhosts,
        shared_database() as databases,
        Stack(Path(folder), vhosts.create(), databases.create()) as stack,
    ):
        measure(stack, options.hosts, options.calls)


if __name__ == "__main__":
    main()
