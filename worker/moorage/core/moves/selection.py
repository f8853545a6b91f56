"""Which hosts a question is about."""

from moorage.engine.inventory import inventory_fault
from moorage.engine.state import State
from moorage.model.analysis.moves import REBALANCING, Question
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.text import list_text, unknown_text


def chosen_hosts(state: State, question: Question, now: float) -> list[str]:
    """Raises an error if the question cannot be answered from this state."""
    if fault := inventory_fault(state, now):
        raise UnavailableError(fault)
    if question.pipeline and question.pipeline not in state.pipelines:
        raise InvalidInputError(unknown_text("pipeline", question.pipeline, state.pipelines))
    named = set(map(state.fleet.names.require, question.hosts))
    zone, labels = question.zone, question.labels
    if not (zone or labels):
        if not (question.hosts or question.goal in REBALANCING):
            raise InvalidInputError("name the hosts, or give a zone or a label")
        return sorted(named or state.hosts)
    if zone and zone not in (zones := state.fleet.facets.values("zone")):
        raise InvalidInputError(unknown_text("zone", zone, zones))
    matching = {
        name
        for name, host in state.hosts.items()
        if zone in {"", host.zone} and all(host.has_label(*pair) for pair in labels.items())
    }
    if not matching:
        wanted = list_text([f"{key}={value}" for key, value in labels.items()])
        raise InvalidInputError(f"no host {f'in {zone} ' if zone else ''}has the labels {wanted}")
    return sorted(matching | named)
