"""Decisions that are made without a pipeline, and the warning about what was not checked."""

from moorage.model.decision import Check, Decision, Outcome
from moorage.model.errors import InvalidInputError
from moorage.model.request import Request


def error(
    request: Request, outcome: Outcome, explanation: str, cause: str, pipeline: str = ""
) -> Decision:
    return Decision(outcome, explanation, request, request.instance, pipeline, cause=cause)


def rejection(invalid: InvalidInputError, request: Request | None, instance: str = "") -> Decision:
    return Decision(
        Outcome.REJECTED,
        f"The request is invalid: {invalid}",
        request,
        request.instance if request else instance,
        cause="invalid",
        field=invalid.problems[0].field,
    )


def exemption(exempt: tuple[Check, ...], reason: str) -> tuple[str, ...]:
    return (f"Not guaranteed, because {reason}: {', '.join(exempt)}.",) if exempt else ()
