"""CPU time of requests for NUMA cells, PCI devices and VGPUs, beside Nova's filters.

Both get the same nova.conf, hosts and flavors. Nova's time is that of its filters alone.

    python -m benchmarks.resources
"""

import json
import random
import statistics
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import cloud, decisions
from moorage.engine.state import State
from moorage.services.runtime.gc_tuning import tune_gc
from moorage.wire.inbound import decode
from tests.stock_nova import clouds
from tests.stock_nova.both import ask_nova, moorage_with

_HOSTS, _FLAVORS, _LIVING, _CYCLES = 1_000, 12, 100, 600
_KINDS = {"NUMA": clouds.numa, "PCI GPU": clouds.pci, "VGPU": clouds.vgpu}
_FILTERS = (
    "ComputeFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter,ServerGroupAntiAffinityFilter,"
    "ServerGroupAffinityFilter,NUMATopologyFilter,PciPassthroughFilter"
)


class Cost(NamedTuple):
    """Means, in milliseconds."""

    nova: float
    first: float  # A flavor's first request, which looks at every host.
    later: float
    placed: float  # The share of the later requests.


def measure() -> Iterator[tuple[str, Cost]]:
    draw = random.Random(1)
    fleet = clouds.fleet(draw, _HOSTS)
    with tempfile.TemporaryDirectory() as folder:
        conf = Path(folder, "nova.conf")
        conf.write_text(f"[filter_scheduler]\nenabled_filters = {_FILTERS}\n{clouds.PCI_SECTION}")
        for name, kind in _KINDS.items():
            flavors = [kind(draw) for _ in range(_FLAVORS)]
            nova = statistics.mean(one["seconds"] for one in ask_nova(conf, fleet, flavors))
            state, living = moorage_with(conf, fleet).state, deque[str]()
            _run(state, [clouds.plain(draw)], living, draw)
            first, _ = _run(state, flavors, living, draw)
            _run(state, draw.choices(flavors, k=_LIVING), living, draw)
            later = _run(state, draw.choices(flavors, k=_CYCLES), living, draw)
            yield name, Cost(1000 * nova, first, *later)


def _run(
    state: State, flavors: list[dict[str, Any]], living: deque[str], draw: random.Random
) -> tuple[float, float]:
    """Each request takes its hold, and an older VM is deleted, so hosts keep changing."""
    bodies = [json.dumps(one | {"instance": cloud.new_id(draw)}).encode() for one in flavors]
    started, placed = time.process_time(), 0
    for body in bodies:
        message = decode("request", body, "id")
        if b'"outcome":"placed"' in decisions.serve(state, message)[:400]:
            placed += 1
            living.append(json.loads(body)["instance"])
        if len(living) > _LIVING:
            deletion = json.dumps({"type": "vm.deleted", "instance": living.popleft()})
            decisions.serve(state, decode("event", deletion.encode(), "id"))
    return 1000 * (time.process_time() - started) / len(bodies), placed / len(bodies)


if __name__ == "__main__":
    tune_gc()
    for title, cost in measure():
        print(title, cost, f"{cost.nova / cost.later:,.0f} times", flush=True)
