"""A request that Nova itself refused. Its stages stand in for filters, so `why` works as usual."""

from collections import defaultdict
from collections.abc import Sequence

from moorage.engine.arrays import Mask
from moorage.engine.candidates import Candidates
from moorage.engine.context import SchedulingContext
from moorage.engine.pipeline import Pipeline
from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.state import State
from moorage.engine.step import Filter
from moorage.model.decision import Decision, Outcome
from moorage.model.nova_facts import NovaRefusal, Removal, Stage
from moorage.model.pipeline import PipelineSpec
from moorage.model.reason import Reason
from moorage.model.request import Request
from moorage.model.text import list_text

_REMOVALS_IN_SENTENCE = 4
_HEADLINES = {
    Stage.REQUEST: "Nova refused the request before it asked Placement.",
    Stage.PLACEMENT: "Placement had no candidate, so Moorage was not asked.",
    Stage.FILTERS: "Nova's own filters left no host, so Moorage was not asked.",
    Stage.CLAIM: "Nova could not claim any of the hosts in Placement.",
    Stage.BATCH: "Nova builds a batch only if each of its servers gets a host.",
}


class _NovaStep(Filter):
    def __init__(self, name: str, removals: Sequence[Removal]) -> None:
        super().__init__({})
        self.name = name  # type: ignore[misc]
        self._messages = defaultdict[str, list[str]](list)
        for removal in removals:
            for host in removal.hosts:
                self._messages[host].append(removal.message)

    def keep(self, run: SchedulingContext) -> Mask:
        return ~run.candidates.named(self._messages)

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:  # noqa: ARG002
        return [Reason("nova", message=message) for message in self._messages[host]]


def refused_by_nova(
    state: State, request: Request, refusal: NovaRefusal, now: float
) -> tuple[Decision, Evaluation | None]:
    lines = removal_lines(refusal)
    if len(lines) > _REMOVALS_IN_SENTENCE:
        lines[_REMOVALS_IN_SENTENCE:] = ["`moorage why` lists the rest."]
    text = " ".join(filter(None, [_HEADLINES[refusal.stage], refusal.message, *lines]))
    cause = f"nova_{refusal.stage}"
    decision = Decision(Outcome.NO_HOST, text, request, request.instance, cause=cause)
    hosts = {host: 0.0 for removal in refusal.removals for host in removal.hosts}
    if not hosts:
        return decision, None
    by_step = defaultdict[str, list[Removal]](list)
    for removal in refusal.removals:
        by_step[removal.step].append(removal)
    steps = tuple(_NovaStep(name, removals) for name, removals in by_step.items())
    run = SchedulingContext(state, request, Candidates(state.fleet, hosts), now)
    evaluation = Evaluation(run, Pipeline(PipelineSpec("nova-scheduler"), steps, (), frozenset()))
    return decision._replace(candidates=len(hosts), funnel=evaluation.funnel), evaluation


def removal_lines(refusal: NovaRefusal) -> list[str]:
    """A sentence for each thing that hosts lack, the latest stage first."""
    removals = (one for one in reversed(refusal.removals) if one.hosts)
    return [f"{list_text(one.hosts, 5)}: {one.message}." for one in removals]
