"""Pipeline runs that we start ourselves: for slots, failover reservations and capacity."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from moorage.engine.candidates import Candidates
from moorage.engine.context import NOT_CHECKED, SchedulingContext
from moorage.engine.inventory import inventory_fault
from moorage.engine.objects.free import view_of
from moorage.engine.placement import explanation
from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.placement.filtering import FilterFailedError
from moorage.engine.placement.ranking import best_first
from moorage.engine.placement.schedule import placing_pipeline
from moorage.engine.placement.unchecked import unchecked
from moorage.engine.resource_check import claim_for
from moorage.engine.state import State
from moorage.model.decision import UndecidedError
from moorage.model.errors import InvalidInputError
from moorage.model.ledger.claim import Claim
from moorage.model.ledger.reservation import FAILOVER, HOLD, SLOT
from moorage.model.request import Options, Request
from moorage.reservations.overbooking import MakeView


def trial(
    state: State, request: Request, now: float, *, weigh: bool = True, only: str = ""
) -> Evaluation:
    """Run `request.pipeline` over all hosts, or `only` one. It changes nothing."""
    if fault := inventory_fault(state, now):
        raise UndecidedError(fault)
    try:
        spec = placing_pipeline(state, state.pipeline_for(request.pipeline), request.domain)
    except InvalidInputError as invalid:
        raise UndecidedError(f"Could not decide: {invalid.problems[0].message}") from None
    try:
        pipeline = state.pipeline(spec)
        run = SchedulingContext(
            state, request, Candidates(state.fleet, {only: 0.0} if only else None), now
        )
        return Evaluation(run, pipeline if weigh else replace(pipeline, weighers=()))
    except (FilterFailedError, InvalidInputError) as failure:
        raise UndecidedError(f"Could not decide: in pipeline {spec.name}, {failure}.") from None


def on_empty_hosts(state: State) -> Options:
    """Options with which nothing runs or is reserved on any host."""
    types = {HOLD, SLOT, FAILOVER} | {one.type for one in state.reservations.values()}
    return Options(
        read_only=True, assume_empty_hosts=True, ignored_reservation_types=tuple(sorted(types))
    )


def commit_view(evaluation: Evaluation) -> MakeView:
    """The view in which to check a reservation that this run placed."""
    run = evaluation.run
    return partial(
        view_of, run.request, run.hidden_holds, evaluation.pipeline.ignored_reservation_types
    )


def claim_on(evaluation: Evaluation, host: str) -> Claim | None:
    """What a reservation that this run placed takes on the host."""
    run, rules = evaluation.run, evaluation.pipeline.resource_rules
    return claim_for(evaluation.run.world, run.request, host, commit_view(evaluation)(), rules)


def warnings_of(evaluation: Evaluation, hosts: Collection[str]) -> list[str]:
    """What the run did not check on these hosts."""
    own = (text for text in evaluation.run.warnings if text.startswith(NOT_CHECKED))
    return [*own, *unchecked(evaluation.run, evaluation.pipeline, hosts)]


def best_host(evaluation: Evaluation) -> str | None:
    if not len(evaluation.survivors):
        return None
    name: str = evaluation.run.candidates.names[evaluation.survivors[evaluation.scores.argmax()]]
    return name


def ranked_hosts(evaluation: Evaluation) -> list[str]:
    order = best_first(evaluation.scores, len(evaluation.scores))
    return evaluation.run.candidates.names_of(evaluation.survivors[order])


def why_no_host(evaluation: Evaluation) -> tuple[str, str]:
    """The step that removed the last hosts, and the sentence that a refused VM would get."""
    return explanation.refusal(evaluation)
