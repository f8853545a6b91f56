"""Plans the moves off some hosts, largest first. Each move takes the earlier ones into account."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from moorage.core.decide import evaluate
from moorage.core.drain.occupants import Occupant, chosen_hosts, flavor_of, occupants
from moorage.engine.filters.health import StatusConditions
from moorage.engine.inventory import inventory_fault
from moorage.engine.objects.free import blocks
from moorage.engine.state import State
from moorage.model.analysis.drain import Move, Plan, Question
from moorage.model.decision import Check, Outcome
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.ledger.reservation import Failover, Hold, Reservation, Slot
from moorage.model.ledger.vm import Vm
from moorage.model.objects import Change, Object
from moorage.model.request import Intent, Options, Request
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
        _delete(state, hold)
    leaving = occupants(state, hosts, question, earlier or {})
    reserved = {one.name: (one, block) for host in hosts for one, block in blocks(state, host)}
    _take_out_of_service(state, hosts, leaving)

    mover = _Mover(state, question, frozenset(hosts), now)
    vms = [
        move for affinity_set in _affinity_sets(leaving) for move in mover.move_vms(affinity_set)
    ]
    by_size = sorted(reserved.values(), key=lambda one: (-one[1].memory, one[0].name))
    slots = [
        mover.move_reservation(one, block)
        for one, block in by_size
        if isinstance(one, Slot) and block != NOTHING
    ]
    failovers = [
        mover.move_reservation(one, one.size) for one, _ in by_size if isinstance(one, Failover)
    ]
    plan = Plan(hosts, question.lost, vms, slots, failovers, [])
    others = [one.name for one, _ in by_size if not isinstance(one, Hold | Slot | Failover)]
    return plan._replace(warnings=_warnings(state, question, plan, others))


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
        _put(state, closed)
        for reservation in list(state.index.reservations_on[name].values()):
            _delete(state, reservation)
    for request, _ in leaving:
        vm = state.vms.get(request.instance)
        if vm and vm.host in hosts:
            _delete(state, vm)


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
        size, first = _total(affinity_set), affinity_set[0].request
        return -size.memory, -size.cpu, not first.policy, first.instance

    return sorted(affinity_sets.values(), key=order)


def _total(affinity_set: Collection[Occupant]) -> Resources:
    return Resources(
        *map(sum, zip(*(one.request.demand.size for one in affinity_set), strict=True))
    )


class _Mover:
    def __init__(self, state: State, question: Question, hosts: frozenset[str], now: float) -> None:
        self._state = state
        self._question = question
        self._hosts = hosts
        self._now = now

    def move_vms(self, affinity_set: list[Occupant]) -> list[Move]:
        first = affinity_set[0].request
        flavor = flavor_of(self._state, first.flavor.name, _total(affinity_set), first.flavor)
        host, explanation = self._decide(replace(first, flavor=flavor))
        if len(affinity_set) > 1:
            explanation = (
                f"The {len(affinity_set)} VMs of its affinity group move as one. {explanation}"
            )
        moves = []
        for request, assumptions in affinity_set:
            name, size = request.instance, request.demand.size
            if host:
                self._land(request, host)
            source, project = request.source_host, request.project
            moves.append(Move(name, source, host, size, project, explanation, assumptions))
        return moves

    def move_reservation(self, reservation: Slot | Failover, size: Resources) -> Move:
        """Move a reservation. `size` is what it still blocks, as a slot's VMs have moved."""
        state = self._state
        source = next(host for host in reservation.hosts if host in self._hosts)
        slot = reservation if isinstance(reservation, Slot) else None
        protected = reservation.protected if isinstance(reservation, Failover) else ()
        request = Request(
            instance=reservation.name,
            flavor=flavor_of(state, slot.flavor if slot else "", size),
            project=slot.project if slot else "",
            # A commitment stays in its zone, even if VMs may leave it.
            zone=reservation.zone or state.hosts[source].zone,
            intent=Intent.RESERVE_FOR_COMMITTED_RESOURCE if slot else Intent.RESERVE_FOR_FAILOVER,
            ignore_hosts=tuple(host for vm in protected for host in state.hosts_running(vm)),
            pipeline=self._question.pipeline
            or (state.policy.slot_pipeline(slot.group) if slot else ""),
            options=Options(max_candidates=1),
        )
        host, explanation = self._decide(request)
        if host:
            _put(state, Reservation(name=reservation.name, type="Moved", size=size, host=host))
        commitment = slot.commitment if slot else ""
        name, project = reservation.name, request.project
        return Move(name, source, host, size, project, explanation, commitment=commitment)

    def _decide(self, request: Request) -> tuple[str | None, str]:
        decision = evaluate(self._state, request, self._now).decision
        if decision.cause == StatusConditions.name:
            # The filter's own reason would cite the condition that `_take_out_of_service` set.
            where = f" in {request.zone}" if request.zone else ""
            return None, f"No other host{where} is ready and enabled."
        if decision.outcome != Outcome.PLACED:
            return None, decision.explanation
        if decision.exempt:
            unchecked = ", ".join(decision.exempt)
            return None, f"Pipeline {decision.pipeline} does not check {unchecked}; name another."
        return decision.host, decision.explanation

    def _land(self, request: Request, host: str) -> None:
        state, instance = self._state, request.instance
        group = request.group.id if request.group else ""
        for hold in list(state.index.holds_of[instance].values()):
            _delete(state, hold)
        if instance in state.vms and state.vms[instance].host:
            instance = f"{instance} (moving)"  # The VM keeps its room on its current host too.
        _put(state, Vm(instance, host, request.demand.size, project=request.project, group=group))
        if self._question.lost:
            covers = state.index.failovers_of_vm[instance].values()
            for spent in [one for one in covers if one.ready and host in one.hosts][:1]:
                _delete(state, spent)


def _warnings(state: State, question: Question, plan: Plan, others: list[str]) -> list[str]:
    warnings = []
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


def _put(state: State, obj: Object) -> None:
    state.apply(Change(state.get(obj.kind, obj.name), obj))


def _delete(state: State, obj: Object) -> None:
    state.apply(Change(obj, None))
