"""What the visualiser keeps between requests, for one scope."""

import asyncio
from typing import Annotated

from fastapi import Depends

from moorage.services.explain.explainer import Explainer
from moorage.services.explain.plans import PlanReports
from moorage.services.runtime.tasks import keep_trying
from moorage.web.context import CurrentContext, WebContext
from moorage.web.visualiser.refusals import Refusals

QUIET_SECONDS = 5  # A live page gets an answer at least this often.
_INDEX_PAUSE_SECONDS = 1


class VisualiserState:
    def __init__(self, web: WebContext) -> None:
        self.web = web
        self.explainer = Explainer(web.process)
        self.plans = PlanReports(web.process, self.explainer)
        self.refusals = Refusals(self.explainer.decisions)

    async def keep_indexing(self) -> None:
        await self.web.process.clock.known.wait()
        await keep_trying("search index", self._index, lambda _: None)

    async def _index(self) -> None:
        replica = self.web.process.replica
        while True:
            seq = replica.state.seq
            if await self.explainer.catch_up(0.1):
                await asyncio.sleep(0.1)  # A backlog gets at most half of the time.
            else:
                await asyncio.sleep(_INDEX_PAUSE_SECONDS)
                await replica.wait_for_change(seq, QUIET_SECONDS)


_states: dict[str, VisualiserState] = {}


def state_of(web: WebContext) -> VisualiserState:
    if web.root not in _states or _states[web.root].web is not web:
        _states[web.root] = VisualiserState(web)
    return _states[web.root]


async def _visualiser(web: CurrentContext) -> VisualiserState:
    return state_of(web)


CurrentVisualiser = Annotated[VisualiserState, Depends(_visualiser)]
