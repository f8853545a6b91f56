"""Which nodes a pod, and which pools a machine, may go to."""

from collections.abc import Iterable

from moorage.engine.arrays import Mask
from moorage.engine.columns.nodes import REPORTING, label_facet, taint_of
from moorage.engine.context import SchedulingContext
from moorage.engine.step import Filter, RefusalOrder
from moorage.model.domain import MACHINES, PODS
from moorage.model.inventory.selectors import Requirement, Term, equal_to, untolerated
from moorage.model.reason import Reason

_NAME_FIELD = "metadata.name"


class Noop(Filter):
    name = "noop"
    domains = (PODS.name, MACHINES.name)

    def keep(self, run: SchedulingContext) -> None:
        return None


class Taints(Filter):
    name = "taint"
    domains = (PODS.name, MACHINES.name)
    topic = "taints"

    def keep(self, run: SchedulingContext) -> Mask:
        tags = {taint_of(tag): tag for tag in run.candidates.table.facets.values("taint")}
        barring = untolerated(tags, run.request.needs.tolerations)
        return ~run.candidates.having_any("taint", map(tags.__getitem__, barring))

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        taints = run.candidates.table.members[host].taints
        barring = untolerated(taints, run.request.needs.tolerations)
        return [Reason("tainted", taints=barring, subject=run.request.words.subject)]

    def headline(self, run: SchedulingContext) -> str:
        return f"Every suitable {run.request.words.place} is tainted."


class NodeAffinity(Filter):
    """The node selector and the required node affinity, which must both hold."""

    name = "nodeaffinity"
    domains = (PODS.name,)
    topic = "node affinity"
    refusal_order = RefusalOrder.WHERE

    def keep(self, run: SchedulingContext) -> Mask | None:
        needs = run.request.needs
        if not needs.selector and needs.affinity is None:
            return None
        mask = _meeting(run, equal_to(needs.selector))
        if needs.affinity is None:
            return mask
        matching = run.candidates.none()
        for term in filter(any, needs.affinity):
            matching |= _meeting(run, term.labels) & _named_by(run, term.fields)
        return mask & matching

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        needs, labels = run.request.needs, run.candidates.table.members[host].labels
        terms = [Term(equal_to(needs.selector))]
        if all(one.holds(labels) for one in terms[0].labels):
            terms = list(filter(any, needs.affinity or ()))
        misses = []
        for term in terms[:3]:
            unmet = [(one, labels.get(one.key)) for one in term.labels if not one.holds(labels)]
            unmet += [(one, host) for one in term.fields if not _accepts_name(one, host)]
            misses.append(unmet[0])
        return [Reason("labels_unmet", unmet=misses)]

    def headline(self, run: SchedulingContext) -> str:
        words = run.request.words
        return f"No {words.place} has the labels that the {words.subject} selects."


class PoolSelector(NodeAffinity):
    name = "poolselector"
    domains = (MACHINES.name,)
    topic = "pool selector"


class MachineClass(Filter):
    """A pool that lists no classes at all is not ruled out."""

    name = "machineclass"
    domains = (MACHINES.name,)
    topic = "machine class"

    def keep(self, run: SchedulingContext) -> Mask | None:
        wanted, tagged = run.request.needs.machine_class, run.candidates.tagged
        return tagged(("class", wanted)) | ~tagged(REPORTING) if wanted else None

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        return [Reason("wrong_machine_class", classes=run.world.pools.members[host].classes)]

    def headline(self, run: SchedulingContext) -> str:
        return f"No suitable pool offers machine class {run.request.needs.machine_class}."


def _meeting(run: SchedulingContext, requirements: Iterable[Requirement]) -> Mask:
    candidates = run.candidates
    mask = candidates.all()
    for wanted in requirements:
        facet = label_facet(wanted.key)
        if wanted.operator in {"Exists", "DoesNotExist"}:
            having = candidates.tagged(("label", wanted.key))
        elif wanted.operator in {"In", "NotIn"}:
            having = candidates.having_any(facet, wanted.values)
        else:
            values = candidates.table.facets.values(facet)
            having = candidates.having_any(facet, filter(wanted.accepts, values))
        mask &= ~having if wanted.accepts(None) else having
    return mask


def _named_by(run: SchedulingContext, requirements: Iterable[Requirement]) -> Mask:
    mask = run.candidates.all()
    for wanted in requirements:
        if not _is_on_name(wanted):
            return run.candidates.none()
        named = run.candidates.named(wanted.values)
        mask &= named if wanted.operator == "In" else ~named
    return mask


def _accepts_name(wanted: Requirement, name: str) -> bool:
    return _is_on_name(wanted) and wanted.accepts(name)


def _is_on_name(wanted: Requirement) -> bool:
    return wanted.key == _NAME_FIELD and wanted.operator in {"In", "NotIn"}
