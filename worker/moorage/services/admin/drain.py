"""Plans a drain against the state of a running scope."""

import asyncio
from dataclasses import replace

from moorage.core.drain.occupants import chosen_hosts, instances_on
from moorage.core.drain.plan import plan_drain
from moorage.core.sync import slices
from moorage.model.analysis.drain import Plan, Question
from moorage.model.request import Request
from moorage.services.process import Process
from moorage.services.replica.working_copy import WorkingCopy
from moorage.store.history import last_placements
from moorage.wire.journal.records import Record


async def live_drain(process: Process, question: Question) -> Plan:
    """Plan on a copy of the state and in threads, so that placement is not delayed."""
    now = (await process.read_lease()).now
    # Nothing else uses this copy, so the planner may keep and modify it.
    state = await WorkingCopy(process.replica).use(lambda copy: copy)
    instances = await asyncio.to_thread(lambda: instances_on(state, chosen_hosts(state, question)))
    # A VM's record lacks its extra specs and its group's policy. Get them from its request.
    earlier: dict[str, Request] = {}
    for some in slices(sorted(instances)):
        earlier |= await asyncio.to_thread(_requests, await last_placements(process.store, some))
    return await asyncio.to_thread(plan_drain, state, question, now, earlier)


def _requests(records: list[Record]) -> dict[str, Request]:
    requests = filter(None, (record.request() for record in records))
    # Drop Nova's list of hosts, which is long and not needed here.
    return {one.instance: replace(one, hosts=(), weights={}) for one in requests}
