"""Asking a running scope whether hosts can be emptied or lost."""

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
    """Works on a copy and in threads, so that placement goes on meanwhile."""
    now = (await process.read_lease()).now
    # The copy serves this question alone, so it may be kept and used up.
    state = await WorkingCopy(process.replica).use(lambda copy: copy)
    instances = await asyncio.to_thread(lambda: instances_on(state, chosen_hosts(state, question)))
    # A VM's record lacks its extra specs and its group's policy, and its request had them.
    earlier: dict[str, Request] = {}
    for some in slices(sorted(instances)):
        earlier |= await asyncio.to_thread(_requests, await last_placements(process.store, some))
    return await asyncio.to_thread(plan_drain, state, question, now, earlier)


def _requests(records: list[Record]) -> dict[str, Request]:
    requests = filter(None, (record.request() for record in records))
    # Nova's list of hosts is long, and of no use here.
    return {one.instance: replace(one, hosts=(), weights={}) for one in requests}
