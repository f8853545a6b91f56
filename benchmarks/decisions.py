"""CPU time of one decision, from bytes in to bytes out, with no servers.

Each cycle decodes a request, decides, takes the hold and writes the reply, the results and the
journal rows. It then does the same for the deletion of an older VM. Hosts change in between. The
time to apply a change is not counted, but that of bringing columns and caches up to date is.

    python -m benchmarks.decisions [HOSTS ...]
"""

import gc
import itertools
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks import cloud, traffic
from moorage.core.step import step
from moorage.engine.state import State
from moorage.model.events import Deleted, ObjectApplied
from moorage.model.message import Message
from moorage.services.runtime.gc_tuning import tune_gc
from moorage.wire.inbound import decode
from moorage.wire.journal.records import encode

Form = Callable[[traffic.Boot], bytes]
_WARM_UP = 400
_ROUNDS = 5
_seeds = itertools.count(10)  # A second run of the same boots would find them all in the caches.


class Cost(NamedTuple):
    """Means in milliseconds, because a mean gives every kind of request its share."""

    decision: float
    deletion: float
    host_change: float
    cache_hits: float  # The share of the requests that the filter cache served.

    @property
    def cycle(self) -> float:
        return self.decision + self.deletion


def serve(state: State, message: Message) -> bytes:
    replies = [encode(entry, state.scope, 1)[1] for entry in step(state, message, cloud.NOW)]
    return replies[0]


def measure(state: State, form: Form, cycles: int = 400) -> Cost:
    """The medians of several rounds. The state ends as it began."""
    hosts, placed_before = dict(state.hosts), set(state.reservations)
    messages = traffic.with_deletions(seed=next(_seeds))
    changes = traffic.host_changes(list(hosts.values()))
    cache = state.fleet.by_tags

    def timed(kind: str, body: bytes) -> tuple[float, bytes]:
        started = time.process_time()
        answer = serve(state, decode(kind, body, "id"))
        return 1000 * (time.process_time() - started), answer

    def run(count: int) -> Cost:
        deciding, deleting, changing, placed, hits = [], [], [], 0, 0
        batch = [(form(boot), event) for boot, event in itertools.islice(messages, count)]
        for number, (request, deletion) in enumerate(batch):
            newest = next(reversed(cache), None)
            spent, reply = timed("request", request)
            deciding.append(spent)
            placed += b'"outcome":"placed"' in reply[:400]
            hits += newest is next(reversed(cache), object())
            deleting.append(timed("event", deletion)[0] if deletion else 0)
            if number % traffic.BOOTS_PER_HOST_CHANGE == 0:
                changing.append(timed("event", next(changes))[0])
        if placed < 0.9 * count:
            sys.exit(f"only {placed} of {count} requests were placed; this measures refusals")
        return Cost(*map(statistics.fmean, (deciding, deleting, changing)), hits / count)

    run(_WARM_UP)
    gc.collect()
    rounds = [run(cycles) for _ in range(_ROUNDS)]
    for name in state.reservations.keys() - placed_before:
        (instance,) = state.reservations[name].instances
        serve(state, Message(Deleted(instance)))
    for host in hosts.values():
        if state.hosts[host.name] is not host:
            serve(state, Message(ObjectApplied(host)))
    return Cost(*map(statistics.median, zip(*rounds, strict=True)))


if __name__ == "__main__":
    tune_gc()
    for size in map(int, sys.argv[1:] or (100, 1_000, 10_000)):
        for shape in (traffic.Boot.nova, traffic.Boot.short):
            found = measure(cloud.state_of(size), shape)._asdict()
            figures = ", ".join(f"{name} {value:.3f}" for name, value in found.items())
            print(f"{size:,} hosts, {shape.__name__}: {figures}", flush=True)
