"""What the ledger and the recent journal show of Nova. `moorage doctor` judges it."""

import asyncio
from collections.abc import Collection, Sequence

from moorage.engine.state import State
from moorage.model.domain import NOVA
from moorage.model.inventory.host import Host
from moorage.model.resources import MIB, Amount
from moorage.services.process import Process
from moorage.wire.fields import Json
from moorage.wire.journal.records import Record

_ENTRIES = 5_000
_REQUESTS = 200
_FROM_NOTIFICATIONS = ("receipt.applied.vm_", "receipt.applied.nova_", "receipt.applied.service_")


async def nova_evidence(process: Process) -> Json:
    lease = await process.read_lease()
    async with process.replica.current() as state:
        hosts = [_host_row(state, host) for _, host in sorted(state.hosts.items())]
        selector, names = dict(state.policy.host_selector), set(state.hosts)
    records = await process.store.journal.answers(after=lease.seq - _ENTRIES)
    recent = await asyncio.to_thread(_recent, records, names)
    return {"now": lease.now, "host_selector": selector, "hosts": hosts, "recent": recent}


def _host_row(state: State, host: Host) -> Json:
    def mib(size: Amount | None) -> float | None:
        return None if size is None else float(size / MIB)

    running, (cpu, memory) = state.running(host), host.capacity
    return {
        "host": host.name,
        "vcpus": None if cpu is None else float(cpu),
        "memory_mb": mib(memory),
        "used_vcpus": float(running.cpu),
        "used_memory_mb": mib(running.memory),
        "tenant_bound": bool(host.tenants),
    }


def _recent(records: Sequence[Record], hosts: Collection[str]) -> Json:
    decisions = [one for one in records if one.topic.startswith(f"decision.{NOVA.name}.")]
    asked = [
        (record, request)
        for record in decisions[-_REQUESTS:]
        if (request := record.request()) and request.limited and request.forced is None
    ]
    # Requests for bare metal and VMware rightly offer only hosts that we do not know.
    offered = {
        host
        for _, request in asked
        if request.demand.family("kvm") == "kvm"
        for host in request.hosts
    }
    delays = [record.at - at for record, request in asked if (at := request.nova.checked_at)]
    placed = [record.at for record, _ in asked if record.topic.endswith(".placed")]
    notified = [one.at for one in records if one.topic.startswith(_FROM_NOTIFICATIONS)]
    return {
        "requests": len(asked),
        "unvetted": sum(not request.vetted for _, request in asked),
        "limit_reached": max((request.nova.limit_reached for _, request in asked), default=0),
        "unknown_hosts": sorted(offered.difference(hosts)),
        "shortest_delay_seconds": round(min(delays), 3) if delays else None,
        "placed_at": placed,
        "last_notification_at": max(notified, default=None),
    }
