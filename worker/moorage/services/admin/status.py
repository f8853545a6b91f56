"""Reports a scope's status. If a server is unreachable, it says so and still shows the rest."""

from collections import Counter

import orjson

from moorage.broker import topology
from moorage.model.domain import NOVA
from moorage.model.errors import UnavailableError
from moorage.model.inventory.cluster import PodHold
from moorage.model.ledger.reservation import Hold
from moorage.model.text import count_text, duration_text
from moorage.services.process import Process
from moorage.store.commit_faults import commit_fault
from moorage.wire.fields import Json

RECENT_SECONDS = 3_600
_RECENT_ENTRIES = 50_000


async def scope_status(process: Process) -> Json:
    problems: list[str] = []
    status: Json = {"scope": process.scope}
    for part in (_ledger, _queues):
        try:
            status |= await part(process, problems)
        except UnavailableError as error:
            problems.append(f"Cannot reach {error}")
    return status | {"problems": problems, "healthy": not problems}


async def _ledger(process: Process, problems: list[str]) -> Json:
    lease = await process.read_lease()
    async with process.replica.current() as state:
        holds = [one for one in state.reservations.values() if isinstance(one, Hold | PodHold)]
        sources, hosts, vms = list(state.sources.values()), len(state.hosts), len(state.vms)
        for_nova = NOVA.name in state.policy.domains
    now = lease.now
    if not lease.held:
        problems.append("No worker holds the lock, so nothing is being decided.")
    if fault := await commit_fault(process.store):
        problems.append(f"Commits fail, so nothing is being decided: {fault}")
    if for_nova and not hosts and not any(source.inventory for source in sources):
        problems.append("There is no inventory.")
    problems += (
        f"Source {source.name} has been failing for "
        f"{duration_text(max(now - source.failing_since, 0))}: {source.error}"
        for source in sources
        if source.failing_since is not None
    )
    problems += (
        f"Source {source.name} is read only in part: {source.error}"
        for source in sources
        if source.error and source.failing_since is None
    )
    starts = [hold.start for hold in holds if hold.start is not None]
    return {
        "holder": lease.holder if lease.held else None,
        "epoch": lease.epoch,
        "seq": lease.seq,
        "published": lease.published,
        "hosts": hosts,
        "vms": vms,
        "holds": len(holds),
        "oldest_hold_seconds": round(now - min(starts), 1) if starts else None,
        "sources": [
            {
                "name": source.name,
                "age_seconds": source.observed_at and round(max(now - source.observed_at, 0), 1),
                "read_seconds_ago": source.read_at and round(max(now - source.read_at, 0), 1),
                "error": source.error or None,
            }
            for source in sources
            if source.inventory
        ],
        "refusals": await _refusals(process, lease.seq, now),
    }


async def _refusals(process: Process, seq: int, now: float) -> list[Json]:
    counts: Counter[tuple[str, str]] = Counter()
    latest: dict[tuple[str, str], Json] = {}
    for record in await process.store.journal.refusals(seq - _RECENT_ENTRIES, now - RECENT_SECONDS):
        decision = orjson.loads(record.body)
        key = (decision["outcome"], decision["cause"])
        counts[key] += 1
        latest[key] = decision
    return [
        {
            "outcome": key[0],
            "cause": key[1],
            "count": count,
            "latest_instance": latest[key]["request"]["instance"],
            "latest_explanation": latest[key]["explanation"],
        }
        for key, count in counts.most_common()
    ]


async def _queues(process: Process, problems: list[str]) -> Json:
    queues = {}
    async with await process.broker.connect("status") as session:
        for lane in topology.LANES:
            name = topology.queue_name(lane, process.scope)
            depth = await session.depth(name)
            queues[name] = depth._asdict() if depth else None
            if depth is None:
                problems.append(f"There is no queue {name}: no worker has served this scope.")
            elif depth.messages and not depth.consumers:
                problems.append(
                    f"Nobody reads {name}, with {count_text(depth.messages, 'message')}."
                )
        dead = await session.depth(topology.DEAD)
        # This comes last, because during an alarm it leaves the connection blocked.
        if any(queues.values()) and (fault := await session.probe()):
            problems.append(f"No request gets through: {fault}.")
    return {"queues": queues, "dead_letters": dead.messages if dead else 0}
