"""Runs one move through the real pipeline. The planner and the leader both use this."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from moorage.core.decide import evaluate
from moorage.engine.context import NOT_CHECKED
from moorage.engine.filters.health import StatusConditions
from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.state import State
from moorage.model.decision import Outcome
from moorage.model.request import Options, Request
from moorage.reservations.trials import warnings_of


class Verdict(NamedTuple):
    hosts: Collection[str]
    explanation: str
    unchecked: tuple[str, ...] = ()
    evaluation: Evaluation | None = None

    @property
    def host(self) -> str | None:
        return next(iter(self.hosts), None)


def best_hosts(state: State, request: Request, now: float) -> Verdict:
    decision, evaluation, _ = evaluate(state, request, now)
    if decision.cause == StatusConditions.name:
        # The filter's own reason would cite the condition that took the hosts out of service.
        where = f" in {request.zone}" if request.zone else ""
        return Verdict((), f"No other host{where} is ready and enabled.", (), evaluation)
    if decision.outcome != Outcome.PLACED:
        return Verdict((), decision.explanation, (), evaluation)
    if decision.exempt:
        unchecked = ", ".join(decision.exempt)
        return Verdict(
            (), f"Pipeline {decision.pipeline} does not check {unchecked}; name another."
        )
    warnings = tuple(text for text in decision.warnings if text.startswith(NOT_CHECKED))
    return Verdict(decision.hosts, decision.explanation, warnings, evaluation)


def check_move(state: State, request: Request, host: str, now: float) -> Verdict:
    """Whether this host would take the VM, whichever the weighers prefer."""
    verdict = best_hosts(state, replace(request, options=Options(max_candidates=1)), now)
    if (evaluation := verdict.evaluation) is None:
        return verdict
    run = evaluation.run
    at = run.candidates.position.get(host)
    if at is None or state.hosts[host].faults:
        return Verdict((), f"{host} is not in service.")
    for step, removed in evaluation.removals():
        if removed[at]:
            return Verdict((), f"{host} cannot take it: {step.verdict(run, host)}.")
    text = f"{host} passes every filter of {evaluation.pipeline.spec.name}."
    return Verdict((host,), text, tuple(warnings_of(evaluation, [host])), evaluation)
