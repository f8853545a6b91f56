"""The pages of plans that are carried out, and the buttons that start and steer them."""

from dataclasses import replace

from fastapi import HTTPException, Response
from fastapi.responses import RedirectResponse

from moorage.model.errors import InvalidInputError
from moorage.model.migration import MovePhase, PlanPhase, check_reason
from moorage.model.proposals import ChangePlan, Proposal, SubmitPlan
from moorage.services.runtime.tasks import race
from moorage.web.context import CurrentContext, FormBody, WebContext
from moorage.web.roles import Caller, CurrentCaller
from moorage.web.visualiser.pages import NotFoundError, link, page, page_router
from moorage.web.visualiser.queries import ROWS, Start, Word
from moorage.web.visualiser.state import QUIET_SECONDS, CurrentVisualiser
from moorage.wire.events.plans import PlanSubmitted
from moorage.wire.fields import parse_message, validated

router = page_router()

_ACTIONS = {"pause": PlanPhase.PAUSED, "resume": PlanPhase.PENDING, "cancel": PlanPhase.CANCELLED}


@router.get("/plans")
async def plans(web: CurrentContext, start: Start = 0, after: int | None = None) -> Response:
    await _wait_for_news(web, after)
    async with web.process.replica.current() as state:
        seq, found = state.seq, list(state.plans.values())
    found.sort(key=lambda plan: (plan.phase.is_final, -plan.created, plan.name))
    shown = found[start : start + ROWS]
    return await page(web, "plans.html", plans=shown, start=start, matching=len(found), seq=seq)


@router.get("/plans/{name}")
async def plan(
    visualiser: CurrentVisualiser, name: Word, start: Start = 0, after: int | None = None
) -> Response:
    web = visualiser.web
    await _wait_for_news(web, after)
    seq = web.process.replica.state.seq
    if (report := await visualiser.plans.of(name)) is None:
        raise NotFoundError(
            f"Scope {web.process.scope} has no plan {name}. Plans are kept for a week."
        )
    # What is under way or went wrong must be on the first page.
    listed = sorted(
        report.migrations, key=lambda one: (not one.phase.is_active, one.phase != MovePhase.FAILED)
    )
    return await page(
        web,
        "plan.html",
        **report._asdict(),
        listed=listed[start : start + ROWS],
        active=sum(one.phase.is_active for one in listed),
        start=start,
        seq=seq,
    )


@router.post("/plans")
async def submit(web: CurrentContext, by: CurrentCaller, form: FormBody) -> Response:
    asked = validated(PlanSubmitted, parse_message(form.get("plan", [""])[0].encode())).value()
    reason = form.get("reason", [""])[0].strip()
    check_reason(reason, "The reason")
    async with web.process.replica.current() as state:
        is_repeated = asked.plan.name in state.plans  # The button was pressed twice.
    if not is_repeated:
        await _send(web, by, SubmitPlan(replace(asked.plan, reason=reason), asked.moves))
    return RedirectResponse(link(f"/plans/{asked.plan.name}"), 303)


@router.post("/plans/{name}")
async def steer(web: CurrentContext, by: CurrentCaller, name: Word, form: FormBody) -> Response:
    if (phase := _ACTIONS.get(form.get("action", [""])[0])) is None:
        raise InvalidInputError(f"must be one of {', '.join(_ACTIONS)}", "action")
    await _send(web, by, ChangePlan(name, phase))
    return RedirectResponse(link(f"/plans/{name}"), 303)


async def _send(web: WebContext, by: Caller, proposal: Proposal) -> None:
    receipt = await web.propose(proposal, by.name, (await web.process.read_lease()).now)
    if receipt["outcome"] != "applied":
        raise HTTPException(409, receipt["explanation"])


async def _wait_for_news(web: WebContext, after: int | None) -> None:
    if after is not None:
        await race(web.process.replica.wait_for_change(after, QUIET_SECONDS), web.closing.wait())
