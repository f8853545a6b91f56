"""What the visualiser keeps between requests."""

from typing import Annotated

from fastapi import Depends

from moorage.services.explain.explainer import Explainer
from moorage.web.context import CurrentContext, WebContext
from moorage.web.visualiser.refusals import Refusals


class VisualiserState:
    def __init__(self, web: WebContext) -> None:
        self.web = web
        self.explainer = Explainer(web.process)
        self.refusals = Refusals(self.explainer.decisions)


# A process has one web context.
_states: list[VisualiserState] = []


def state_of(web: WebContext) -> VisualiserState:
    if not _states or _states[0].web is not web:
        _states[:] = [VisualiserState(web)]
    return _states[0]


async def _visualiser(web: CurrentContext) -> VisualiserState:
    return state_of(web)


CurrentVisualiser = Annotated[VisualiserState, Depends(_visualiser)]
