"""Accepts requests, events and queries over HTTP, and sends them through the broker."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from moorage.broker.topology import Lane
from moorage.web.context import CurrentContext, JsonBody, WebContext, json_response
from moorage.web.roles import Caller, CurrentCaller, authorize_event
from moorage.web.visualiser.scopes import CurrentScopes
from moorage.wire.fields import Time

router = APIRouter(prefix="/api/v1", tags=["messages"])


class Envelope(BaseModel):
    message_id: str = Field("", description="The idempotency key.")
    deadline: Time | None = None
    scope: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,63}$")
    timeout: float | None = Field(None, gt=0, le=86_400, description="Seconds to wait.")


async def _envelope(
    request: Request, scopes: CurrentScopes, given: Annotated[Envelope, Query()]
) -> Envelope:
    if request.scope.get("root_path"):  # The address names a scope, and clients always send one.
        return given.model_copy(update={"scope": None})
    if given.scope and not scopes.is_visible(given.scope):
        raise HTTPException(403, f"scope {given.scope} is not in visible_scopes")
    return given


Sent = Annotated[Envelope, Depends(_envelope)]


async def _call(web: WebContext, lane: Lane, body: object, sent: Envelope, by: Caller) -> Response:
    answer = await web.client.call(
        lane,
        body,
        message_id=sent.message_id,
        deadline=sent.deadline,
        scope=sent.scope,
        seconds=sent.timeout,
        retry=False,
        by=by.name,
    )
    return json_response(answer)


@router.post("/requests")
async def place(web: CurrentContext, body: JsonBody, sent: Sent, by: CurrentCaller) -> Response:
    """Answers 200 with the decision, whatever its outcome."""
    return await _call(web, "request", body, sent, by)


@router.post("/queries")
async def query(web: CurrentContext, body: JsonBody, sent: Sent, by: CurrentCaller) -> Response:
    return await _call(web, "query", body, sent, by)


@router.post("/events")
async def send(web: CurrentContext, body: JsonBody, sent: Sent, by: CurrentCaller) -> Response:
    authorize_event(by, body)
    return await _call(web, "event", body, sent, by)
