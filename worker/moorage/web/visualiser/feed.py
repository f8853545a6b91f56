"""The live feed of decisions."""

import asyncio
from typing import Annotated, Any

import orjson
from fastapi import Query, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from moorage.model.decision import Outcome
from moorage.services.explainer import LATEST
from moorage.services.tasks import keep_trying, race
from moorage.web.visualiser.desk import CurrentDesk, Desk
from moorage.web.visualiser.notices import notices
from moorage.web.visualiser.pages import page, page_router
from moorage.web.visualiser.queries import Filters
from moorage.web.visualiser.refusals import WINDOWS, Window

router = page_router()

_QUIET_SECONDS = 5
_INDEX_PAUSE_SECONDS = 1


class FeedQuery(Filters):
    window: Window = "1h"
    after: int | None = Field(None, description="Wait a little for a decision after this seq.")


@router.get("/")
async def feed(desk: CurrentDesk, query: Annotated[FeedQuery, Query()]) -> Response:
    context = await _context(desk, query)
    if not context["decisions"] and await desk.explainer.by_id(query.q):
        return RedirectResponse(f"/decisions/{query.q}", 303)
    return await page(desk.site, "feed.html", **context)


@router.get("/feed")
async def feed_update(desk: CurrentDesk, query: Annotated[FeedQuery, Query()]) -> Response:
    """The part of the page that changes."""
    if query.after is not None:
        await race(desk.pulse.wait(query.after, _QUIET_SECONDS), desk.site.closing.wait())
    return await page(desk.site, "feed_live.html", **await _context(desk, query))


async def keep_indexing(desk: Desk) -> None:
    async def index() -> None:
        while True:
            # With a backlog, it rests as long as it works.
            behind = await desk.explainer.catch_up(0.1)
            await asyncio.sleep(0.1 if behind else _INDEX_PAUSE_SECONDS)

    await desk.site.node.clock.known.wait()
    await keep_trying("search index", index, lambda _: None)


async def _context(desk: Desk, query: FeedQuery) -> dict[str, Any]:
    node = desk.site.node
    lease = await node.read_lease()
    behind = await desk.explainer.catch_up()
    bodies = await desk.explainer.decisions.search(query.search, query.before, query.limit + 1)
    warnings = await notices(node)
    if desk.pulse.fault:
        warnings.append(f"The broker cannot be reached, so news is late: {desk.pulse.fault}")
    if behind:
        warnings.append(f"Still indexing: the newest {behind:,} journal entries are not shown yet.")
    return {
        "query": query,
        "kept": query.model_dump(mode="json", exclude_defaults=True, exclude={"before", "after"}),
        "searching": any(query.search),
        "live": query.before == LATEST,
        "seq": lease.seq - behind,
        "decisions": [orjson.loads(body) for body in bodies[: query.limit]],
        "more": len(bodies) > query.limit,
        "refusals": await desk.refusals.report(query.window, lease.now),
        "windows": WINDOWS,
        "outcomes": list(Outcome),
        "notices": warnings,
    }
