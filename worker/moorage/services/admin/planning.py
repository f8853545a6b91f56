"""Plans moves against the state of a running scope, on a copy and in threads."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import TypeVar

from moorage.core.differences import slices
from moorage.core.drain.plan import plan_drain
from moorage.core.moves.occupants import instances_on, tells_more
from moorage.core.moves.rebalance import plan_rebalance
from moorage.core.moves.selection import chosen_hosts
from moorage.engine.context import NOT_CHECKED
from moorage.engine.state import State
from moorage.model.analysis.drain import Plan
from moorage.model.analysis.moves import Question
from moorage.model.analysis.rebalance import Rebalancing
from moorage.model.request import Request
from moorage.model.text import named_list_text
from moorage.services.admin.solver import Highs
from moorage.services.deletions import deleted_among, deleted_but_listed
from moorage.services.freshness import freshness
from moorage.services.process import Process
from moorage.services.replica.working_copy import WorkingCopy
from moorage.store.history import last_placements
from moorage.wire.journal.records import Record

T = TypeVar("T", Plan, Rebalancing)
Earlier = Mapping[str, Request]
_ROUNDS = 3


async def live_drain(process: Process, question: Question) -> Plan:
    state, now = await _copy(process)
    leaving = await asyncio.to_thread(
        lambda: instances_on(state, chosen_hosts(state, question, now))
    )
    question = replace(question, deleted=frozenset(await deleted_among(process, leaving)))

    def plan(earlier: Earlier) -> Plan:
        return plan_drain(state, question, now, earlier, Highs(question.time_limit))

    return await _planned(process, state, plan, leaving)


async def live_rebalance(process: Process, question: Question) -> Rebalancing:
    state, now = await _copy(process)
    question = replace(question, deleted=frozenset(await deleted_but_listed(process)))

    def plan(earlier: Earlier) -> Rebalancing:
        return plan_rebalance(state, question, now, Highs(question.time_limit), earlier)

    return await _planned(process, state, plan, ())


async def with_freshness(process: Process, answer: T) -> T:
    """For an answer that stands alone. A page has these warnings at its top."""
    stale: list[str] = (await freshness(process)).warnings
    return answer._replace(warnings=[*stale, *answer.warnings])


async def _copy(process: Process) -> tuple[State, float]:
    """Nothing else uses this copy, so a long search delays no other question."""
    now = (await process.read_lease()).now
    return await WorkingCopy(process.replica).use(lambda copy: copy), now


async def _planned(
    process: Process, state: State, plan: Callable[[Earlier], T], first: Collection[str]
) -> T:
    """A VM's request may restrict it more than its record does.

    Reading the requests of a whole cloud would take minutes. So read those of the VMs that a plan
    moves, and plan again if they say anything new.
    """
    earlier, asked = await placing_requests(process, first), set(first)
    for _ in range(_ROUNDS):
        answer: T = await asyncio.to_thread(plan, earlier)
        unread = {move.name for move in answer.moves} - asked
        found = await placing_requests(process, unread)
        if not (news := [name for name, one in found.items() if tells_more(state, one)]):
            return answer
        earlier, asked = earlier | found, asked | unread
    vms = named_list_text(news, answer.names)
    warning = f"{vms}: {NOT_CHECKED}what only the request that placed it says."
    return answer._replace(warnings=[*answer.warnings, warning])


async def placing_requests(process: Process, instances: Collection[str]) -> dict[str, Request]:
    found: dict[str, Request] = {}
    for some in slices(sorted(instances)):
        found |= await asyncio.to_thread(_read, await last_placements(process.store, some))
    return found


def _read(records: list[Record]) -> dict[str, Request]:
    requests = filter(None, (record.request() for record in records))
    # Drop Nova's list of hosts, which is long and not needed here.
    return {one.instance: replace(one, hosts=(), weights={}) for one in requests}
