"""CPU time of one decision, from bytes in to bytes out, with no servers.

Each cycle decodes a request, decides, takes the hold and writes the reply, the results and the
journal rows. It then does the same for the deletion of an older VM.

    python -m benchmarks.decisions [HOSTS ...]
"""

import gc
import itertools
import statistics
import sys
import time
from dataclasses import replace

from benchmarks import cloud
from moorage.core.step import step
from moorage.engine.state import State
from moorage.model.events import Deleted, ObjectApplied
from moorage.model.message import Message
from moorage.model.resources import Resources
from moorage.services.runtime.gc_tuning import tune_gc
from moorage.wire.inbound import decode
from moorage.wire.journal.records import encode

_WARM_UP = 300
_ROUNDS = 5


def serve(state: State, message: Message) -> bytes:
    replies = [encode(entry, state.scope, 1)[1] for entry in step(state, message, cloud.NOW)]
    return replies[0]


def milliseconds(state: State, max_hosts: int = 0, cycles: int = 400) -> float:
    """The median of several rounds' means. A mean gives every kind of request its share."""
    messages, placed_before = cloud.traffic(max_hosts), set(state.reservations)

    def run(count: int) -> float:
        batch, placed = list(itertools.islice(messages, count)), 0
        started = time.process_time()
        for request, deletion in batch:
            placed += b'"outcome":"placed"' in serve(state, decode("request", request, "id"))[:400]
            if deletion:
                serve(state, decode("event", deletion, "id"))
        spent = time.process_time() - started
        if placed < 0.9 * count:
            sys.exit(f"only {placed} of {count} requests were placed; this measures refusals")
        return 1000 * spent / count

    run(_WARM_UP)
    gc.collect()
    median = statistics.median(run(cycles) for _ in range(_ROUNDS))
    for name in state.reservations.keys() - placed_before:  # Restore the state for the next run.
        (instance,) = state.reservations[name].instances
        serve(state, Message(Deleted(instance)))
    return median


def host_update_milliseconds(state: State) -> float:
    """Apply a changed host, write its entry, and bring the columns up to date."""
    hosts = list(state.hosts.values())[:500]
    started = time.process_time()
    for host in hosts:
        changed = replace(host, allocation=host.allocation.plus(Resources(1, 1)))
        serve(state, Message(ObjectApplied(changed)))
        state.fleet.load()
        state.fleet.free()
    return 1000 * (time.process_time() - started) / len(hosts)


if __name__ == "__main__":
    tune_gc()
    print("  hosts   every host listed   ten listed   (CPU ms a decision)")
    for size in map(int, sys.argv[1:] or (100, 1_000, 10_000)):
        full, ten = (milliseconds(cloud.state_of(size), max_hosts) for max_hosts in (0, 10))
        print(f"{size:7,} {full:19.3f} {ten:12.3f}", flush=True)
