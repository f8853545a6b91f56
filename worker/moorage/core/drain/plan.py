"""Plans the moves off some hosts, largest first. Each move takes the earlier ones into account."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from moorage.core.drain.mover import FORCED, Mover, delete, put, total_size
from moorage.core.drain.occupants import Occupant, chosen_hosts, occupants, unexplained_resources
from moorage.engine.context import NOT_CHECKED
from moorage.engine.inventory import inventory_fault
from moorage.engine.objects.free import blocks
from moorage.engine.state import State
from moorage.model.analysis.drain import Plan, Question
from moorage.model.decision import Check
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.ledger.reservation import Failover, Hold, Slot
from moorage.model.request import Request
from moorage.model.resources import NOTHING, Resources
from moorage.model.text import count_text, list_text, unknown_text

_OUT_OF_SERVICE = {"HypervisorDisabled": "True"}


def plan_drain(
    state: State, question: Question, now: float, earlier: Mapping[str, Request] | None = None
) -> Plan:
    """Plan a drain. This modifies `state`, so pass a copy."""
    if fault := inventory_fault(state, now):
        raise UnavailableError(fault)
    if question.pipeline and question.pipeline not in state.pipelines:
        raise InvalidInputError(unknown_text("pipeline", question.pipeline, state.pipelines))
    hosts = chosen_hosts(state, question)
    for hold in state.index.expiries.due(now):
        delete(state, hold)
    leaving = occupants(state, hosts, question, earlier or {})
    reserved = {one.name: (one, block) for host in hosts for one, block in blocks(state, host)}
    unexplained = [
        f"{name} has {' and '.join(found)} in use that no known VM accounts for, and the plan "
        "finds no room for that."
        for name in hosts
        if (found := unexplained_resources(state, state.hosts[name], leaving))
    ]
    _take_out_of_service(state, hosts, leaving)

    mover = Mover(state, question, frozenset(hosts), now)
    vms = [
        move for affinity_set in _affinity_sets(leaving) for move in mover.move_vms(affinity_set)
    ]
    by_size = sorted(reserved.values(), key=lambda one: (-one[1].memory, one[0].name))
    moving = {move.name for move in vms}
    slots = [
        mover.move_reservation(one, rest)
        for one, block in by_size
        if isinstance(one, Slot) and (rest := _without_movers(one, block, moving)) != NOTHING
    ]
    failovers = [
        mover.move_reservation(one, one.size) for one, _ in by_size if isinstance(one, Failover)
    ]
    plan = Plan(hosts, question.lost, vms, slots, failovers, [])
    others = [one.name for one, _ in by_size if not isinstance(one, Hold | Slot | Failover)]
    return plan._replace(warnings=[*_warnings(state, question, plan, others), *unexplained])


def _without_movers(slot: Slot, block: Resources, moving: Collection[str]) -> Resources:
    """A slot also blocks for the VMs that are held in it, and those take their room along."""
    for instance, assignment in slot.assigned.items():
        if instance in moving and slot.is_pending(instance):
            block = block.beyond(assignment.size)
    return block


def _take_out_of_service(
    state: State, hosts: Collection[str], leaving: Collection[Occupant]
) -> None:
    for name in hosts:
        host = state.hosts[name]
        # Remove the capacity as well, in case the pipeline does not check conditions.
        closed = replace(
            host,
            conditions=_OUT_OF_SERVICE,
            capacity=host.capacity._replace(cpu=0, memory=0),
            instances=frozenset(),
        )
        put(state, closed)
        for reservation in list(state.index.reservations_on[name].values()):
            delete(state, reservation)
    for request, _ in leaving:
        vm = state.vms.get(request.instance)
        if vm and vm.host in hosts:
            delete(state, vm)


def _affinity_sets(leaving: Collection[Occupant]) -> list[list[Occupant]]:
    """Group the VMs that must move together, largest set first.

    In a tie, members of a server group go first, because they have fewer possible hosts.
    """
    affinity_sets: dict[tuple[str, str], list[Occupant]] = {}
    for one in leaving:
        group = one.request.group if one.request.policy == Check.AFFINITY else None
        key = ("group", group.id) if group and group.id else ("vm", one.request.instance)
        affinity_sets.setdefault(key, []).append(one)

    def order(affinity_set: list[Occupant]) -> tuple[object, ...]:
        size, first = total_size(affinity_set), affinity_set[0].request
        return -size.memory, -size.cpu, not first.policy, first.instance

    return sorted(affinity_sets.values(), key=order)


def _warnings(state: State, question: Question, plan: Plan, others: list[str]) -> list[str]:
    warnings = []
    if forced := [move.name for move in plan.vms if FORCED in move.assumptions]:
        text = f"The moves of {list_text(forced, 3)} must be forced"
        warnings.append(f"{text}: Nova lets no VM of an affinity group leave its host otherwise.")
    by_warning: dict[str, list[str]] = {}
    for move in (*plan.vms, *plan.failovers):
        for text in move.assumptions:
            if text.startswith(NOT_CHECKED):
                by_warning.setdefault(text, []).append(move.name)
    warnings += (f"{list_text(names, 3)}: {text}" for text, names in by_warning.items())
    if uncovered := [move.name for move in plan.failovers if move.destination is None]:
        text = f"No other host has room for failover reservation {list_text(uncovered, 3)}"
        warnings.append(f"{text}, so the VMs that it protects would have less cover.")
    if others:
        text = f"{count_text(len(others), 'reservation')} of another type would be lost"
        warnings.append(f"{text}: {list_text(others, 3)}.")
    zones = {state.hosts[move.source].zone for move in plan.blockers} - {""}
    whole = [z for z in zones if set(state.fleet.facets.hosts(("zone", z))) <= set(plan.hosts)]
    if whole and not question.any_zone:
        text = f"No host would be left in {list_text(whole)}, and VMs keep their zone"
        warnings.append(f"{text} unless any zone is allowed (--any-zone).")
    return warnings
