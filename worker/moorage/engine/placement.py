"""Judging one request against the state. Nothing here changes the state."""

from functools import cache
from typing import NamedTuple

from moorage.engine import sentences
from moorage.engine.candidates import Candidates
from moorage.engine.evaluation import Evaluation, FilterFailedError
from moorage.engine.pipeline import Pipeline
from moorage.engine.ranking import Ranking, rank
from moorage.engine.run import Run
from moorage.engine.state import State
from moorage.model.decision import (
    LIMIT_STEP,
    Check,
    Decision,
    Detail,
    FunnelStep,
    Ordering,
    Outcome,
)
from moorage.model.errors import InvalidInputError
from moorage.model.flavor import HANA_TRAIT, Family
from moorage.model.pipeline import PipelineSpec
from moorage.model.request import Request
from moorage.model.text import duration_text, list_text, unknown_text


class Judgement(NamedTuple):
    """The decision and, if a pipeline ran, what it did. That is valid until the state changes."""

    decision: Decision
    evaluation: Evaluation | None = None
    ranking: Ranking | None = None


def judge(
    state: State, request: Request, now: float, *, held_hosts: tuple[str, ...] = (), seed: str = ""
) -> Judgement:
    """`held_hosts` go first if they survive; `seed` fixes the evacuation shuffle."""
    if fault := inventory_fault(state, now):
        return Judgement(error(request, Outcome.FAILED, fault, cause="inventory"))
    family = request.demand.family(state.policy.default_family)
    if reason := _not_ours(state, request, family):
        return Judgement(_passed(request, reason))
    if request.forced is not None and request.options.honour_forced:
        return Judgement(_forced(request, request.forced))
    try:
        _check_weights(request)
        spec = _pipeline_spec(state, request, family)
    except InvalidInputError as invalid:
        return Judgement(rejection(invalid, request))
    try:
        pipeline = state.pipeline(spec)
        gather = spec.ignore_preselection
        if gather is None:
            gather = family == "kvm" or not request.hosts
        candidates = Candidates(state.fleet, None if gather else request.weights)
        evaluation = Evaluation(Run(state, request, candidates, now), pipeline)
    except FilterFailedError as failure:
        text = f"Could not decide: {failure}."
        return Judgement(error(request, Outcome.FAILED, text, failure.step, pipeline=spec.name))
    except InvalidInputError as invalid:
        text = f"Pipeline {spec.name} cannot run in this process: {invalid}."
        return Judgement(error(request, Outcome.FAILED, text, "pipeline", pipeline=spec.name))
    ranking = rank(evaluation, held_hosts, seed)
    return Judgement(_decided(evaluation, ranking), evaluation, ranking)


def inventory_fault(state: State, now: float) -> str | None:
    """Why the inventory cannot be trusted to refuse anything, if it cannot."""
    sources = [source for source in state.sources.values() if source.inventory]
    for source in sources:
        if source.observed_at is None:
            detail = f": {source.error}" if source.error else ""
            return f"The inventory is not loaded yet from source '{source.name}'{detail}."
        down_for = now - source.failing_since if source.failing_since is not None else 0
        if source.live and down_for > state.policy.inventory_max_age_seconds:
            return (
                f"Inventory source '{source.name}' has been failing for "
                f"{duration_text(down_for)}: {source.error}."
            )
    if not sources and not state.hosts and not state.knowledge:
        return "The inventory is not loaded yet. Start a worker with --fleet or another source."
    return None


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


def _not_ours(state: State, request: Request, family: Family | None) -> str | None:
    if not request.limited or family == "vmware":
        return None
    if family is None:
        return f"the flavor is for hypervisor '{request.demand.capabilities['hypervisor_type']}'"
    if state.hosts.keys().isdisjoint(request.hosts):
        return f"the inventory knows none of the offered hosts ({list_text(request.hosts, 3)})"
    return None


def _passed(request: Request, reason: str) -> Decision:
    return Decision(
        Outcome.PASSED,
        f"Nova's own order stands and nothing is held, because {reason}.",
        request,
        request.instance,
        hosts=request.hosts,
        candidates=len(request.hosts),
        warnings=(*request.notes, f"Not checked: {reason}."),
        ordered_by=Ordering.NOVA,
    )


def _forced(request: Request, hosts: tuple[str, ...]) -> Decision:
    if hosts:
        text = f"Placed {request.instance} on {hosts[0]}, because the request forces that host."
    else:
        text = "The request forces a host or node that is not among those it offers."
    exempt = _checks_needed(request) if hosts else ()
    return Decision(
        Outcome.PLACED if hosts else Outcome.NO_HOST,
        text,
        request,
        request.instance,
        hosts=hosts,
        candidates=len(request.hosts),
        funnel=(FunnelStep("forced_destination", len(request.hosts) - len(hosts)),),
        warnings=(*request.notes, *_exemption(exempt, "the destination is forced")),
        cause="" if hosts else "forced_destination",
        ordered_by=Ordering.FORCED if hosts else None,
        exempt=exempt,
    )


def _checks_needed(request: Request) -> tuple[Check, ...]:
    if request.policy in {Check.AFFINITY, Check.ANTI_AFFINITY}:
        return (Check.CAPACITY, Check(request.policy))
    return (Check.CAPACITY,)


def _exemption(exempt: tuple[Check, ...], reason: str) -> tuple[str, ...]:
    return (f"Not guaranteed, because {reason}: {', '.join(exempt)}.",) if exempt else ()


def _check_weights(request: Request) -> None:
    weights, hosts = request.weights.keys(), set(request.hosts)
    if weights != hosts:
        if missing := hosts - weights:
            raise InvalidInputError(f"no weight for host {list_text(missing, 3)}", "weights")
        raise InvalidInputError(f"{list_text(weights - hosts, 3)} is not in hosts", "weights")


def _pipeline_spec(state: State, request: Request, family: Family | None) -> PipelineSpec:
    name = request.pipeline
    if not name:
        if family is None:
            key = "capabilities:hypervisor_type"
            wanted = request.flavor.extra_specs[key]
            text = f"no pipeline serves hypervisor '{wanted}'; name one in `pipeline`"
            raise InvalidInputError(text, "flavor", "extra_specs", key)
        if request.demand.hana is None:
            text = "must be 'required' or 'forbidden' for a pipeline to be inferred"
            raise InvalidInputError(text, "flavor", "extra_specs", HANA_TRAIT)
        purpose = "hana-bin-packing" if request.demand.hana else "general-purpose-load-balancing"
        name = f"{family}-{purpose}"
    spec = state.pipelines.get(name)
    if spec is None:
        raise InvalidInputError(unknown_text("pipeline", name, state.pipelines), "pipeline")
    if spec.domain != request.domain or spec.type != "filter-weigher":
        raise InvalidInputError(f"'{name}' does not place {request.domain} requests", "pipeline")
    return spec


def _decided(evaluation: Evaluation, ranking: Ranking) -> Decision:
    run, pipeline = evaluation.run, evaluation.pipeline
    request = run.request
    hosts = run.candidates.names_of(evaluation.survivors[ranking.order])
    funnel = [
        FunnelStep(step.name, removed) if removed else _removed_none(step.name)
        for step, _, removed in evaluation.filtered
    ]
    if request.limited:
        funnel.append(FunnelStep(LIMIT_STEP, len(evaluation.survivors) - ranking.offered))
    if hosts:
        cause, text = "", sentences.placement(evaluation, ranking)
    else:
        cause, text = sentences.refusal(evaluation)
    exempt = _unchecked(request, pipeline) if hosts else ()
    return Decision(
        Outcome.PLACED if hosts else Outcome.NO_HOST,
        text,
        request,
        request.instance,
        pipeline.spec.name,
        hosts,
        run.candidates.size,
        tuple(funnel),
        (
            *request.notes,
            *_idle_group(request),
            *run.warnings,
            *_exemption(exempt, "the pipeline does not check it"),
        ),
        cause,
        ordered_by=ranking.ordered_by if hosts else None,
        exempt=exempt,
        detail=_detail(evaluation, ranking, hosts) if request.options.detail else None,
    )


@cache
def _removed_none(step: str) -> FunnelStep:
    return FunnelStep(step, 0)


def _idle_group(request: Request) -> tuple[str, ...]:
    group = request.group
    if group and not group.policy:
        return ("The server group has no `policy`, so it has no effect on this VM.",)
    if group and not (group.id or group.members or group.hosts):
        return ("The server group has no `id`, `members` or `hosts`, so it has no effect.",)
    return ()


def _unchecked(request: Request, pipeline: Pipeline) -> tuple[Check, ...]:
    return tuple(check for check in _checks_needed(request) if check not in pipeline.checks)


def _detail(evaluation: Evaluation, ranking: Ranking, hosts: list[str]) -> Detail:
    candidates = evaluation.run.candidates
    survivors = candidates.names_of(evaluation.survivors)
    return Detail(
        scores=dict(zip(hosts, evaluation.scores[ranking.order].tolist(), strict=True)),
        removed_by={
            host: step.name
            for step, removed in evaluation.removals()
            for host in candidates.names_of(removed)
        },
        activations={
            weigher.name: dict.fromkeys(survivors, 0.0)
            if values is None
            else dict(zip(survivors, values.tolist(), strict=True))
            for weigher, _, values in evaluation.weighed
        },
    )
