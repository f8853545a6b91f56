"""Deciding a request. Placements and queries both come through here, and nothing is changed."""

from moorage.core.hold_policy import HOLD_POLICIES
from moorage.core.typed_hosts import request_with_known_hosts
from moorage.engine.answers import error, rejection
from moorage.engine.placement.comparison import compared
from moorage.engine.placement.schedule import PlacementResult, schedule
from moorage.engine.state import State
from moorage.model.decision import Decision, Outcome
from moorage.model.errors import InvalidInputError
from moorage.model.message import FailedMessage, Message, Unreadable
from moorage.model.request import Request
from moorage.model.text import duration_text


def decide(
    state: State, message: Message, now: float, held_hosts: tuple[str, ...] | None = None
) -> Decision:
    """The answer to a message from a request queue, even if it is unreadable or late."""
    body = message.body
    if isinstance(body, Request):
        if message.deadline is not None and message.deadline < now:
            late = duration_text(now - message.deadline)
            text = f"Nothing was decided or held: the deadline had passed {late} before."
            return error(body, Outcome.EXPIRED, text, "deadline")
        return compared(evaluate(state, body, now, message.id, held_hosts))
    if isinstance(body, Unreadable):
        return rejection(body.error, None, body.instance)._replace(domain=body.domain)
    if isinstance(body, FailedMessage):
        instance = body.request.instance if body.request else ""
        text = f"Could not decide: {body.reason}."
        return Decision(Outcome.FAILED, text, body.request, instance, cause="internal")
    return rejection(InvalidInputError("this is an event, not a request", "type"), None)


def evaluate(
    state: State,
    request: Request,
    now: float,
    message_id: str = "",
    held_hosts: tuple[str, ...] | None = None,
) -> PlacementResult:
    """The decision for a request, with what each step did. `held_hosts` saves a look-up."""
    request = request_with_known_hosts(state, request)
    if held_hosts is None:
        held_hosts = HOLD_POLICIES[request.domain].held_hosts(state, request, now)
    return schedule(state, request, now, held_hosts=held_hosts, seed=message_id or request.instance)
