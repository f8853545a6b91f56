"""Plans the moves off some hosts: largest first or, if that fails, with the planner."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from moorage.core.drain.harder import search_drain
from moorage.core.drain.reservations import as_occupant, without_movers
from moorage.core.moves.changes import host_changes
from moorage.core.moves.items import unchecked_warnings
from moorage.core.moves.mover import Mover, total_size
from moorage.core.moves.occupants import FORCED, Occupant, Occupants, unexplained_resources
from moorage.core.moves.program import Solver
from moorage.core.moves.selection import chosen_hosts
from moorage.engine.names import names_in_moves, names_of
from moorage.engine.objects.free import blocks
from moorage.engine.state import State
from moorage.model.analysis.drain import Plan
from moorage.model.analysis.moves import Method, Move, Question
from moorage.model.decision import Check
from moorage.model.ledger.reservation import Failover, Hold, Slot
from moorage.model.request import Request
from moorage.model.resources import NOTHING
from moorage.model.text import count_text, list_text, named_list_text
from moorage.reservations.transaction import Transaction

_OUT_OF_SERVICE = {"HypervisorDisabled": "True"}
_REASON = "drained"


def plan_drain(
    state: State,
    question: Question,
    now: float,
    earlier: Mapping[str, Request] | None = None,
    solver: Solver | None = None,
) -> Plan:
    """Leaves the state as it was. `earlier` has the requests that placed VMs, where known."""
    hosts, tx = chosen_hosts(state, question, now), Transaction(state, now)
    try:
        for hold in state.index.expiries.due(now):
            tx.delete(hold, "expired")
        finder = Occupants(state, replace(question, hosts=tuple(hosts)), earlier or {})
        plan = _plan(tx, hosts, question, finder, solver)
    finally:
        tx.roll_back()
    there = (vm for host in hosts for vm in state.index.vms_on[host].values())
    resized = [vm.name for vm in there if vm.host not in hosts]
    names = names_in_moves(state, plan.vms + plan.slots)
    names |= names_of(state, [*question.deleted, *resized])
    warnings = [*_vm_warnings(question, plan, resized, names), *plan.warnings]
    return plan._replace(names=names, warnings=warnings, changes=host_changes(state, plan.moves))


def _plan(
    tx: Transaction, hosts: list[str], question: Question, finder: Occupants, solver: Solver | None
) -> Plan:
    state, leaving = tx.state, finder.on(hosts)
    found = {one.name: (one, block, host) for host in hosts for one, block in blocks(state, host)}
    reserved = sorted(found.values(), key=lambda one: (-one[1].memory, one[0].name))
    unexplained = [
        f"{name} has {' and '.join(used)} in use that no known VM accounts for, and the plan "
        "finds no room for that."
        for name in hosts
        if (used := unexplained_resources(state, state.hosts[name], leaving))
    ]
    moving = {one.request.instance for one in leaving}
    slots = [
        as_occupant(state, one, rest, host, question)
        for one, block, host in reserved
        if isinstance(one, Slot) and (rest := without_movers(one, block, moving)) != NOTHING
    ]
    _take_out_of_service(tx, hosts, leaving)

    mover, sets = Mover(tx, hosts), [*_affinity_sets(leaving), *([slot] for slot in slots)]
    extra_moves = 0 if question.lost else question.max_moves
    moves, exists = _moves(mover, hosts, sets, finder, extra_moves, solver)
    slot_names = {one.request.instance for one in slots}
    failovers = [
        mover.move_to_best([as_occupant(state, one, one.size, host, question)])[0]
        for one, _, host in reserved
        if isinstance(one, Failover)
    ]
    vms = [_with_note(move) for move in moves if move.name not in slot_names]
    moved_slots = [move for move in moves if move.name in slot_names]
    plan = Plan(hosts, question.lost, vms, moved_slots, failovers, [], exists, extra_moves)
    others = [one.name for one, *_ in reserved if not isinstance(one, Hold | Slot | Failover)]
    return plan._replace(warnings=[*_warnings(state, question, plan, others), *unexplained])


def _moves(
    mover: Mover,
    hosts: list[str],
    sets: list[list[Occupant]],
    finder: Occupants,
    extra_moves: int,
    solver: Solver | None,
) -> tuple[list[Move], bool | None]:
    """The moves, made on the mover's state, and whether any plan moves everything."""

    def in_order(some: list[list[Occupant]]) -> list[Move]:
        moves = (move for together in some for move in mover.move_to_best(together))
        return [m._replace(reason=f"Empties {m.source}.") if m.destination else m for m in moves]

    stuck = [together for together in sets if any(one.obstacle for one in together)]
    movable = [together for together in sets if not any(one.obstacle for one in together)]
    mark, moves = len(mover.tx.changes), in_order(movable)
    exists: bool | None = all(move.destination for move in moves) or None
    if solver and not exists:
        simple = mover.tx.changes[mark:]
        mover.tx.roll_back(mark)
        better, exists = search_drain(mover, hosts, movable, finder, extra_moves, moves, solver)
        if better is None:
            mover.tx.redo(simple)
        moves = better or moves
    return moves + in_order(stuck), False if stuck else exists


def _with_note(move: Move) -> Move:
    is_forced = move.destination and move.method == Method.FORCED
    return move._replace(assumptions=(*move.assumptions, FORCED)) if is_forced else move


def _take_out_of_service(
    tx: Transaction, hosts: Collection[str], leaving: Collection[Occupant]
) -> None:
    state = tx.state
    for name in hosts:
        host = state.hosts[name]
        # Remove the capacity as well, in case the pipeline does not check conditions.
        closed = replace(
            host,
            conditions=_OUT_OF_SERVICE,
            capacity=host.capacity._replace(cpu=0, memory=0),
            instances=frozenset(),
        )
        tx.put_unchecked(closed, _REASON)
        for reservation in list(state.index.reservations_on[name].values()):
            tx.delete(reservation, _REASON)
    for one in leaving:
        vm = state.vms.get(one.request.instance)
        if vm and vm.host in hosts:
            tx.delete(vm, _REASON)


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


def _vm_warnings(
    question: Question, plan: Plan, resized: list[str], names: Mapping[str, str]
) -> Iterator[str]:
    if forced := [move.name for move in plan.vms if FORCED in move.assumptions]:
        text = f"The moves of {named_list_text(forced, names)} must be forced"
        yield f"{text}: Nova lets no VM of an affinity group leave its host otherwise."
    if question.deleted:
        deleted = named_list_text(question.deleted, names)
        yield f"{deleted}: Deleted, though still listed, and so not moved."
    if resized:
        text = "Resized onto another host, but keeps room here until that is confirmed or reverted"
        yield f"{named_list_text(resized, names)}: {text}."
    yield from unchecked_warnings([*plan.vms, *plan.slots, *plan.failovers], names)


def _warnings(state: State, question: Question, plan: Plan, others: list[str]) -> Iterator[str]:
    if uncovered := [move.name for move in plan.failovers if move.destination is None]:
        text = f"No other host has room for failover reservation {list_text(uncovered, 3)}"
        yield f"{text}, so the VMs that it protects would have less cover."
    if others:
        text = f"{count_text(len(others), 'reservation')} of another type would be lost"
        yield f"{text}: {list_text(others, 3)}."
    zones = {state.hosts[move.source].zone for move in plan.blockers} - {""}
    whole = [z for z in zones if set(state.fleet.facets.hosts(("zone", z))) <= set(plan.hosts)]
    if whole and not question.any_zone:
        text = f"No host would be left in {list_text(whole)}, and VMs keep their zone"
        yield f"{text} unless any zone is allowed (--any-zone)."
