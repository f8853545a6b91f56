"""CPU time of a decision for the shim, whose request lists its hosts and Placement's figures.

Each cycle also applies Nova's claim, and the deletion of an older VM.

    python -m benchmarks.vetted [HOSTS ...]
"""

import itertools
import json
import statistics
import sys
import time

from benchmarks import cloud, traffic
from benchmarks.decisions import serve
from moorage.engine.objects.free import held
from moorage.engine.state import State
from moorage.model.events import Deleted
from moorage.model.inventory.host import Host
from moorage.model.message import Message
from moorage.model.resources import MIB, Resources
from moorage.services.runtime.gc_tuning import tune_gc
from moorage.wire.inbound import decode

_LIVING = 50
_CYCLES = 200


def _free_in_placement(state: State, host: Host) -> list[int]:
    """Placement counts claimed holds, and no other reservation."""
    capacity = Resources(host.capacity.cpu or 0, host.capacity.memory or 0)
    cpu, memory = capacity.minus(state.running(host)).minus(held(state, host.name, frozenset()))
    return [int(cpu), int(memory // MIB)]


def _as_the_shim_sends(state: State, boot: traffic.Boot, *, vetted: bool) -> bytes:
    """Offers the hosts that Placement and Nova's filters would leave."""
    flavor, zone, project = boot.flavor, boot.zone, boot.project
    traits = {key.removeprefix("trait:") for key in flavor.extra_specs if "trait:" in key}
    free = {
        host.name: room
        for host in state.hosts.values()
        if not host.faults and zone in {None, host.zone} and traits <= host.traits
        if project in (host.tenants or [project])
        if (room := _free_in_placement(state, host))[0] >= flavor.vcpus
        if room[1] >= flavor.memory_mb
    }
    facts = {"options": {"vetted": True}, "nova": {"checked_at": cloud.NOW, "free": free}}
    return boot.nova(dict.fromkeys(free, 0.0), **(facts if vetted else {}))


def milliseconds(state: State, *, vetted: bool, cycles: int = _CYCLES) -> float:
    """The mean, after a warm-up of a quarter as many cycles."""
    spent, instances = [], []
    for boot, deletion in itertools.islice(traffic.with_deletions(_LIVING), cycles * 5 // 4):
        body = _as_the_shim_sends(state, boot, vetted=vetted)
        instances.append(boot.instance)
        started = time.process_time()
        reply = serve(state, decode("request", body, "id"))
        deciding = time.process_time() - started
        if not (host := json.loads(reply)["host"]):
            sys.exit(f"a request was not placed, so this measures refusals: {reply[:400]!r}")
        claim = {"type": "hold.claimed", "instance": boot.instance, "host": host}
        events = filter(None, (vetted and json.dumps(claim).encode(), deletion))
        started = time.process_time()
        for event in events:
            serve(state, decode("event", event, "id"))
        spent.append(deciding + time.process_time() - started)
    for instance in instances[-_LIVING:]:
        serve(state, Message(Deleted(instance)))
    return 1000 * statistics.mean(spent[-cycles:])


if __name__ == "__main__":
    tune_gc()
    print("  hosts     vetted   not vetted   (CPU ms a decision)")
    for size in map(int, sys.argv[1:] or (100, 1_000, 5_000)):
        marked, plain = (milliseconds(cloud.state_of(size), vetted=on) for on in (True, False))
        print(f"{size:7,} {marked:10.3f} {plain:12.3f}", flush=True)
