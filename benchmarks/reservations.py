"""Capacity runs, failover cycles and large commitments, in the core and without servers.

python -m benchmarks.reservations
"""

import random
import statistics
import time
from collections.abc import Callable
from dataclasses import replace

from moorage.core.step import step, undo
from moorage.core.sync import load
from moorage.engine.state import State
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.host import ZONE_LABEL, Host
from moorage.model.ledger.commitment import Terms
from moorage.model.ledger.reservation import Condition, Failover
from moorage.model.ledger.vm import Vm
from moorage.model.message import Message
from moorage.model.objects import Change, Object
from moorage.model.proposals import ChangeCommitments, JoinFailover
from moorage.model.request import Request
from moorage.model.resources import GIB, Capacity
from moorage.reservations.capacity.records import group_records
from moorage.reservations.failover.cycle import plan_cycle
from moorage.reservations.failover.policy import CoverPolicy
from moorage.settings.scheduler import SchedulerSettings
from moorage.sources.files import CONFIGURATION, read_configuration
from moorage.wire.journal.records import encode

NOW = 1_893_456_000.0
HOSTS, ZONES, GROUPS, VMS, RUNS = 1_000, 3, 10, 30_000, 5
SHAPES = [(cpu, cpu * ratio) for cpu in (2, 4, 8, 16, 32) for ratio in (2, 4)]


def put(state: State, obj: Object) -> None:
    state.apply(Change(state.get(obj.kind, obj.name), obj))


def cloud(vms: int) -> State:
    """Hosts of 256 vCPUs and 1 TiB, on each of which all ten flavor groups may run."""
    state, draw = State(), random.Random(1)
    load(state, CONFIGURATION, read_configuration(SchedulerSettings(), state.registry))
    for group in range(GROUPS):
        specs = {"capabilities:hypervisor_type": "qemu", "quota:hw_version": f"v{group}"}
        for cpu, gib in SHAPES:
            memory_mb = (gib + group % 3) * 1024
            put(state, Flavor(f"v{group}.c{cpu}.m{gib}", cpu, memory_mb, specs))
    for number in range(HOSTS):
        labels = {ZONE_LABEL: f"az-{number % ZONES}"}
        capacity = Capacity(256, 1024 * GIB)
        put(state, Host(f"h{number:04}", capacity, labels=labels, hypervisor_type="kvm"))
    small = [flavor for flavor in state.flavors.values() if flavor.vcpus <= 8]
    for number in range(vms):
        flavor, host = draw.choice(small), f"h{number % HOSTS:04}"
        put(
            state,
            Vm(f"vm{number:05}", host, flavor.size, flavor.name, f"p{number % 500}", since=NOW),
        )
    return state


def cover(state: State, but: int) -> None:
    """Give all but `but` VMs two reservations each: one per row and one per column of a grid."""
    side, failovers = 12, []
    ready = Condition("True", "ReservationActive")
    size = state.flavors["v2.c8.m32"].size
    for zone in range(ZONES):
        hosts = [name for name, host in state.hosts.items() if host.zone == f"az-{zone}"]
        vms = [vm for vm in list(state.vms.values())[but:] if int(vm.host[1:]) % ZONES == zone]
        for start in range(0, len(vms), side * side):
            block = vms[start : start + side * side]
            taken = {vm.host for vm in block}
            spare = [host for host in hosts if host not in taken]
            lines = [block[at : at + side] for at in range(0, len(block), side)]
            for number, line in enumerate([*lines, *(block[at::side] for at in range(side))]):
                on = spare[(start + number) % len(spare)]
                failover = Failover(name=f"f-{zone}-{start}-{number}", size=size, host=on, group="")
                failovers.append(replace(failover, protected={vm.name: vm.host for vm in line}))
    for one in (one for one in failovers if one.protected):
        put(state, replace(one, target_host=one.host, condition=ready, acknowledged_at=NOW))


def measure(what: str, work: Callable[[], str]) -> None:
    walls, cpus = [], []
    for _ in range(RUNS):
        wall, cpu = time.perf_counter(), time.process_time()
        outcome = work()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    print(
        f"{what}: CPU {statistics.median(cpus):.3f} s, wall {statistics.median(walls):.3f} s "
        f"(slowest {max(walls):.3f} s); {outcome}"
    )


def capacity_run(state: State) -> str:
    records = group_records(state, NOW)
    ready = sum(one.ready(NOW) for one in records)
    return f"{ready} ready records, {sum(one.exclusive_slots for one in records):,} slots split"


def failover_cycle(state: State) -> str:
    """Plan a cycle as the controller does, and apply it as the leader does."""
    cycle = plan_cycle(state, CoverPolicy({"*": 2}), NOW)
    entries = [entry for one in cycle.proposals for entry in step(state, Message(one), NOW)]
    for entry in entries:
        encode(entry, state.scope, 1)
    undo(state, entries)
    joins = sum(isinstance(one, JoinFailover) for one in cycle.proposals)
    return f"{joins} joins in {len(cycle.proposals)} events, {cycle.lacking:,} VMs still lack cover"


def thousand_slots(state: State, *, keep: bool = False) -> str:
    largest = state.flavor_groups()[0].largest.size.memory
    terms = Terms("benchmark", "p1", "", "az-0", "v0", "memory", 1_000 * largest, "confirmed")
    entries = step(state, Message(ChangeCommitments((replace(terms, allow_rejection=True),))), NOW)
    for entry in entries:
        encode(entry, state.scope, 1)
    slots = len(state.reservations)
    if not keep:
        undo(state, entries)
    return f"{slots:,} slots placed and encoded"


def thousand_requests(state: State, project: str) -> str:
    requests = [
        Request(f"new{n}", state.flavors["v0.c4.m16"], project, "az-0") for n in range(1_000)
    ]
    entries = [entry for request in requests for entry in step(state, Message(request), NOW)]
    held, entered = len(state.index.holds_of.buckets), len(state.index.slots_of_vm.buckets)
    undo(state, entries)
    return f"{held:,} held, {entered:,} of them in slots"


def main() -> None:
    print(f"{HOSTS:,} hosts, {GROUPS * len(SHAPES)} flavors, {ZONES} zones; medians of {RUNS} runs")
    empty, busy = cloud(0), cloud(VMS)
    measure("capacity run, empty hosts", lambda: capacity_run(empty))
    measure(f"capacity run, {VMS:,} VMs", lambda: capacity_run(busy))
    measure(f"failover cycle, {VMS:,} VMs without cover", lambda: failover_cycle(busy))
    cover(busy, but=50)
    measure(f"failover cycle, {VMS:,} VMs, all but 50 covered", lambda: failover_cycle(busy))
    measure("commitment of 1,000 slots", lambda: thousand_slots(empty))
    thousand_slots(empty, keep=True)
    measure("1,000 requests of another project", lambda: thousand_requests(empty, "p2"))
    measure(
        "1,000 requests of the project with 1,000 slots", lambda: thousand_requests(empty, "p1")
    )


if __name__ == "__main__":
    main()
