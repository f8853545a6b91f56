"""Every scope at a glance."""

from typing import NamedTuple

from fastapi import Response

from moorage.services.freshness import Freshness, freshness
from moorage.web.context import CurrentContext, WebContext
from moorage.web.visualiser.pages import page, page_router
from moorage.web.visualiser.scopes import CurrentScopes
from moorage.web.visualiser.state import state_of

router = page_router()


class Summary(NamedTuple):
    name: str
    root: str
    facts: Freshness
    hosts: int
    unavailable: int
    open_plans: int
    refusals: int
    is_indexed: bool


@router.get("/scopes")
async def overview(web: CurrentContext, scopes: CurrentScopes) -> Response:
    return await page(web, "scopes.html", scopes=[await _summary(s) for s in await scopes.all()])


async def _summary(web: WebContext) -> Summary:
    process, visualiser = web.process, state_of(web)
    facts, behind = await freshness(process), await visualiser.explainer.catch_up()
    refusals = await visualiser.refusals.report("1h", process.clock.now())
    async with process.replica.current() as state:
        hosts, plans = list(state.hosts.values()), list(state.plans.values())
    return Summary(
        process.scope,
        web.root,
        facts,
        len(hosts),
        sum(bool(host.faults) for host in hosts),
        sum(not plan.phase.is_final for plan in plans),
        sum(cause["count"] for cause in refusals["causes"]),
        not behind,
    )
