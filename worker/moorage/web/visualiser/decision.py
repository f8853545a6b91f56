"""The page of one decision."""

import math
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import RedirectResponse

from moorage.model.decision import LIMIT_STEP
from moorage.web.visualiser.pages import NotFoundError, page, page_router
from moorage.web.visualiser.queries import Word
from moorage.web.visualiser.scopes import CurrentScopes
from moorage.web.visualiser.state import CurrentVisualiser
from moorage.wire.fields import Json

router = page_router()

_SHADES = 4


@router.get("/decisions/{decision_id}")
async def decision(
    visualiser: CurrentVisualiser,
    scopes: CurrentScopes,
    decision_id: Word,
    host: Word = "",
    *,
    fix: bool = False,
) -> Response:
    scope = decision_id.rpartition("-")[0]
    if scope != visualiser.web.process.scope and scope in await scopes.names():
        address = f"{(await scopes.named(scope)).root}/decisions/{quote(decision_id, safe='')}"
        return RedirectResponse(address, 303)
    record = await visualiser.explainer.by_id(decision_id)
    if record is None:
        raise NotFoundError(
            f"Scope {visualiser.web.process.scope} has no decision {decision_id}. It may belong to "
            "another scope, or be older than retention_days."
        )
    report = await visualiser.explainer.explain(record, host or None, fix=fix)
    return await page(visualiser.web, "decision.html", report=report, asked=host, **charts(report))


def charts(report: Json) -> Json:
    """What the heat map and the contribution bars need beyond the report."""
    findings = report["findings"]
    if findings is None:
        return {"rows": [], "filters": [], "weighers": [], "scale": 1}
    hosts, asked = findings["hosts"], report["why_not"]
    evaluated = asked and asked["standing"] in {"outranked", "removed", "not_offered"}
    if evaluated and all(one["host"] != asked["host"] for one in hosts):
        hosts = [*hosts, asked]
    hosts = sorted(hosts, key=lambda one: one["rank"] or math.inf)
    parts = [part for one in hosts for part in one["contributions"]]
    scale = max((abs(part["value"]) for part in parts), default=0) or 1
    rows = [
        one
        | {
            "objections": {each["step"]: each["text"] for each in one["objections"]},
            "shades": [math.ceil(_SHADES * abs(p["value"]) / scale) for p in one["contributions"]],
        }
        for one in hosts
    ]
    return {
        "rows": rows,
        # The limit to the offered hosts is not a filter. Each row's standing shows it.
        "filters": [s for s in findings["funnel"] if s["applied"] and s["step"] != LIMIT_STEP],
        "weighers": list(dict.fromkeys(part["weigher"] for part in parts)),
        "scale": scale,
    }
