"""Scheduling one request: from its pipeline to its decision. Nothing here changes the state."""

from itertools import islice
from typing import NamedTuple

from moorage.engine.answers import error, exemption, rejection
from moorage.engine.context import SchedulingContext
from moorage.engine.domains import RULES
from moorage.engine.domains.rules import Rules
from moorage.engine.placement import explanation
from moorage.engine.placement.doubts import disputes_about, doubted_hosts
from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.placement.filtering import FilterFailedError
from moorage.engine.placement.nova_refusal import refused_by_nova
from moorage.engine.placement.ranked_hosts import RankedHosts
from moorage.engine.placement.ranking import Ranking, rank
from moorage.engine.placement.unchecked import unchecked
from moorage.engine.state import State
from moorage.model.decision import (
    LIMIT_STEP,
    Decision,
    Detail,
    FunnelStep,
    Outcome,
)
from moorage.model.errors import InvalidInputError
from moorage.model.pipeline import PipelineSpec
from moorage.model.request import Request
from moorage.model.text import list_text, unknown_text


class PlacementResult(NamedTuple):
    """The decision, and what its pipeline did. The latter is valid until the state changes."""

    decision: Decision
    evaluation: Evaluation | None = None
    ranking: Ranking | None = None


def schedule(
    state: State, request: Request, now: float, *, held_hosts: tuple[str, ...] = (), seed: str = ""
) -> PlacementResult:
    """`held_hosts` go first if they survive; `seed` fixes the evacuation shuffle."""
    rules = RULES[request.domain]
    try:
        _check_domain(state, request)
        if refusal := request.nova.refusal:
            return PlacementResult(*refused_by_nova(state, request, refusal, now))
        if decision := rules.without_pipeline(state, request, now):
            return PlacementResult(decision)
        _check_weights(request)
        name = request.pipeline or rules.default_pipeline(state, request)
        spec = placing_pipeline(state, name, request.domain)
    except InvalidInputError as invalid:
        return PlacementResult(rejection(invalid, request))
    try:
        run = SchedulingContext(state, request, rules.candidates(state, request, spec), now)
        evaluation = Evaluation(run, state.pipeline(spec))
    except FilterFailedError as failure:
        text = f"Could not decide: {failure}."
        return PlacementResult(
            error(request, Outcome.FAILED, text, failure.step, pipeline=spec.name)
        )
    except InvalidInputError as invalid:
        text = f"Pipeline {spec.name} cannot run in this process: {invalid}."
        return PlacementResult(error(request, Outcome.FAILED, text, "pipeline", pipeline=spec.name))
    ranking = rank(evaluation, held_hosts, seed)
    return PlacementResult(_decided(state, rules, evaluation, ranking), evaluation, ranking)


def placing_pipeline(state: State, name: str, domain: str) -> PipelineSpec:
    spec = state.pipelines.get(name)
    if spec is None:
        raise InvalidInputError(unknown_text("pipeline", name, state.pipelines), "pipeline")
    if not spec.places(domain):
        raise InvalidInputError(f"'{name}' does not place {domain} requests", "pipeline")
    return spec


def _check_domain(state: State, request: Request) -> None:
    if request.domain not in (served := state.policy.domains):
        text = f"{request.domain} is off; the workers' MOORAGE_DOMAINS is {','.join(served)}"
        raise InvalidInputError(text, "domain")


def _check_weights(request: Request) -> None:
    if tuple(request.weights) == request.hosts:
        return
    weights, hosts = request.weights.keys(), set(request.hosts)
    if weights != hosts:
        if missing := hosts - weights:
            raise InvalidInputError(f"no weight for host {list_text(missing, 3)}", "weights")
        raise InvalidInputError(f"{list_text(weights - hosts, 3)} is not in hosts", "weights")


def _decided(state: State, rules: Rules, evaluation: Evaluation, ranking: Ranking) -> Decision:
    run, pipeline = evaluation.run, evaluation.pipeline
    request = run.request
    hosts = RankedHosts(run.candidates.names, evaluation.survivors[ranking.order])
    funnel = evaluation.funnel
    if request.limited:
        funnel += (FunnelStep(LIMIT_STEP, len(evaluation.survivors) - ranking.offered),)
    placed = len(hosts) > 0
    if placed:
        cause, text = (
            "",
            explanation.placement(evaluation, ranking, rules.describe(request), hosts[:2]),
        )
    else:
        cause, text = explanation.refusal(evaluation)
    promised = rules.promises(state, request) if placed else ()
    exempt = tuple([check for check in promised if check not in pipeline.checks])
    disputes = disputes_about(run, hosts[0]) if placed and request.vetted else ()
    failing = ranking.offered < request.batch_size
    return Decision(
        Outcome.PLACED if placed else Outcome.NO_HOST,
        text,
        request,
        request.instance,
        pipeline.spec.name,
        hosts,
        run.candidates.size,
        funnel,
        (
            *request.notes,
            *_idle_group(request),
            *_unknown_hosts(run),
            *run.warnings,
            *(unchecked(run, pipeline, hosts[:1]) if placed else ()),
            *disputes,
            *exemption(exempt, "the pipeline does not check it"),
        ),
        cause,
        ordered_by=ranking.ordered_by if placed else None,
        exempt=exempt,
        detail=_detail(evaluation, ranking, hosts) if request.options.detail else None,
        doubted=doubted_hosts(evaluation, failing=failing) if request.vetted else (),
        disputed=request.vetted and bool(run.disputed().any()),
    )


def _idle_group(request: Request) -> tuple[str, ...]:
    group = request.group
    if group and not group.policy:
        return ("The server group has no `policy`, so it has no effect on this VM.",)
    if group and not (group.id or group.members or group.hosts):
        return ("The server group has no `id`, `members` or `hosts`, so it has no effect.",)
    return ()


def _unknown_hosts(run: SchedulingContext) -> list[str]:
    """Nova's own names need no warning: it may know hosts that are not ours."""
    request = run.request
    if request.hosts:
        return []
    named = {
        "ignore_hosts": request.ignore_hosts,
        "force_hosts": request.force_hosts,
        "destination": (request.destination.host,) if request.destination else (),
        "source_host": (request.source_host,),
    }
    unknown = (
        f"In `{field}`: {run.world.fleet.names.complaint(name)}"
        for field, names in named.items()
        for name in names
        if name and not run.world.expects(name) and run.may_warn
    )
    return [text if text.endswith("?") else f"{text}." for text in islice(unknown, 3)]


def _detail(evaluation: Evaluation, ranking: Ranking, hosts: RankedHosts) -> Detail:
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
            for weigher, _, values, _ in evaluation.weighed
        },
    )
