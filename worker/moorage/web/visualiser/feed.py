"""The live feed of decisions.

A browser asks for the feed and is answered when the replica has a new decision. Nothing is queued
for a browser, so a slow one costs nothing, and one that was away gets the newest page.
"""

from typing import Annotated, Any

import orjson
from fastapi import Query, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from moorage.model.decision import Outcome
from moorage.services.explain.explainer import LATEST
from moorage.services.runtime.tasks import race
from moorage.web.visualiser.pages import link, page, page_router
from moorage.web.visualiser.queries import Filters
from moorage.web.visualiser.refusals import WINDOWS, Window
from moorage.web.visualiser.state import QUIET_SECONDS, CurrentVisualiser, VisualiserState

router = page_router()


class FeedQuery(Filters):
    window: Window = "1h"
    after: int | None = Field(None, description="Wait a little for a decision after this seq.")


@router.get("/")
async def feed(visualiser: CurrentVisualiser, query: Annotated[FeedQuery, Query()]) -> Response:
    context = await _context(visualiser, query)
    if not context["decisions"] and await visualiser.explainer.by_id(query.q):
        return RedirectResponse(link(f"/decisions/{query.q}"), 303)
    return await page(visualiser.web, "feed.html", **context)


@router.get("/feed")
async def feed_update(
    visualiser: CurrentVisualiser, query: Annotated[FeedQuery, Query()]
) -> Response:
    """The part of the page that changes."""
    if (after := query.after) is not None:
        replica = visualiser.web.process.replica
        news = replica.wait_until(lambda: replica.newest_decision > after, QUIET_SECONDS)
        await race(news, visualiser.web.closing.wait())
    return await page(visualiser.web, "feed_live.html", **await _context(visualiser, query))


async def _context(visualiser: VisualiserState, query: FeedQuery) -> dict[str, Any]:
    process = visualiser.web.process
    lease = await process.read_lease()
    behind = await visualiser.explainer.catch_up()
    bodies = await visualiser.explainer.search(query.search, query.before, query.limit + 1)
    decisions = [orjson.loads(body) for body in bodies[: query.limit]]
    return {
        "query": query,
        "kept": query.model_dump(mode="json", exclude_defaults=True, exclude={"before", "after"}),
        "searching": any(query.search),
        "live": query.before == LATEST,
        "seq": lease.seq - behind,
        "decisions": decisions,
        "names": await visualiser.explainer.names_in(decisions),
        "more": len(bodies) > query.limit,
        "refusals": await visualiser.refusals.report(query.window, lease.now),
        "windows": WINDOWS,
        "outcomes": list(Outcome),
        "behind": behind,
    }
