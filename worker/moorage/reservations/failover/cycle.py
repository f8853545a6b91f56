"""Planning one failover cycle on a copy of the state: prune, revalidate, then cover."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count, islice

from moorage.engine.state import State
from moorage.model.decision import DeclinedError, UndecidedError
from moorage.model.ledger.reservation import FAILOVER, HOLD, SLOT, Failover
from moorage.model.objects import Change
from moorage.model.proposals import AcknowledgeFailover, JoinFailover, Proposal, Review
from moorage.model.request import Intent, Options
from moorage.model.resources import Resources
from moorage.reservations.failover.membership import (
    LOCKED,
    acknowledge,
    can_take,
    cover_of,
    failing_members,
    join,
    prune,
    request_for,
)
from moorage.reservations.failover.policy import CoverPolicy
from moorage.reservations.failover.sharing import Sharing
from moorage.reservations.running import Running, running_vms
from moorage.reservations.transaction import Transaction
from moorage.reservations.trials import ranked_hosts, trial, why_no_host

_PRUNED_PER_EVENT = 50
_REVALIDATED_PER_CYCLE = 200
_JITTER = 0.2
_ANY_ROOM = replace(
    LOCKED, assume_empty_hosts=True, ignored_reservation_types=(HOLD, SLOT, FAILOVER)
)


@dataclass(slots=True)
class Cycle:
    proposals: list[Proposal] = field(default_factory=list)
    required: int = 0  # VMs that need cover.
    lacking: int = 0  # Those that still lack cover after this cycle.
    unserved: int = 0  # Those that this cycle had no time for.
    refusals: dict[str, str] = field(default_factory=dict)  # By VM: why it got no cover.


def plan_cycle(state: State, policy: CoverPolicy, now: float, offset: int = 0) -> Cycle:
    """Leaves the state as it was. `offset` is where to start among the VMs that wait."""
    planner = _Planner(Transaction(state, now), policy)
    try:
        planner.prune()
        planner.revalidate()
        planner.cover(offset)
    finally:
        planner.tx.roll_back()
    return planner.cycle


def why_uncovered(state: State, policy: CoverPolicy, vm: Running, now: float) -> str | None:
    """Why a cycle would fail to cover the VM. Leaves the state as it was."""
    planner = _Planner(Transaction(state, now), policy)
    try:
        return planner.serve(vm)
    finally:
        planner.tx.roll_back()


class _Planner:
    def __init__(self, tx: Transaction, policy: CoverPolicy) -> None:
        self.tx = tx
        self.cycle = Cycle()
        self._state = tx.state
        self._policy = policy
        self._sharing = Sharing(tx.state)
        self._built_on: set[str] = set()
        self._needed = cache(policy.needed_for)
        reservations = tx.state.reservations.values()
        self._names = sorted(one.name for one in reservations if isinstance(one, Failover))

    def prune(self) -> None:
        prune(self.tx, self._names, self._sharing)
        changed = sorted({c.subject.name for c in self.tx.changes if isinstance(c, Change)})
        for start in range(0, len(changed), _PRUNED_PER_EVENT):
            names = tuple(changed[start : start + _PRUNED_PER_EVENT])
            self.cycle.proposals.append(Review(failovers=names))

    def revalidate(self) -> None:
        for failover in islice(filter(self._is_due, self._failovers()), _REVALIDATED_PER_CYCLE):
            with suppress(UndecidedError):
                failing = tuple(failing_members(self.tx, failover, failover.protected))
                event = AcknowledgeFailover(failover.name, failover.last_changed, failing)
                acknowledge(self.tx, event)
                self.cycle.proposals.append(event)

    def cover(self, offset: int) -> None:
        state, cycle = self._state, self.cycle
        vms = [vm for vm in running_vms(state, state.vms.values()) if self._needed(vm.flavor)]
        lacking = [vm for vm in vms if cover_of(state, vm.name) < self._needed(vm.flavor)]
        # A VM on the move is covered once it has arrived.
        waiting = [vm for vm in lacking if not state.index.holds_of[vm.name]]
        waiting.sort(key=lambda vm: (-vm.size.memory, vm.name))
        most = self._policy.vms_per_cycle
        start = offset % len(waiting) if len(waiting) > most else 0
        served = (waiting[start:] + waiting[:start])[:most]
        for vm in served:
            if refusal := self.serve(vm):
                cycle.refusals[vm.name] = refusal
        cycle.required, cycle.unserved = len(vms), len(waiting) - len(served)
        cycle.lacking = len(lacking) - len(served) + len(cycle.refusals)

    def _failovers(self) -> Iterator[Failover]:
        stored = map(self._state.reservations.get, self._names)
        return (one for one in stored if isinstance(one, Failover))

    def _is_due(self, failover: Failover) -> bool:
        if failover.last_changed == self.tx.now:
            return False  # The leader will give this change another time.
        host = self._state.hosts.get(failover.host)
        if failover.acknowledged_at is None or host is None or host.faults:
            return True
        lot = int(_digest(failover.name)[:2], 16) / 255
        interval = self._policy.revalidation_seconds * (1 + _JITTER * (lot - 0.5))
        return failover.acknowledged_at + interval <= self.tx.now

    def serve(self, vm: Running) -> str | None:
        """Returns why not, if the VM still lacks cover."""
        try:
            return self._serve(vm)
        except UndecidedError as failure:
            return str(failure)

    def _serve(self, vm: Running) -> str | None:
        suitable = self._hosts(vm, Intent.EVACUATE, _ANY_ROOM)
        while cover_of(self._state, vm.name) < self._needed(vm.flavor):
            if not self._reuse(vm, suitable) and (refusal := self._create(vm, suitable)):
                return refusal
        return None

    def _reuse(self, vm: Running, suitable: set[str]) -> bool:
        hosts = suitable & self._hosts(vm, Intent.REUSE_FAILOVER_RESERVATION, LOCKED)
        choices = [one for one in self._failovers() if one.host in hosts and can_take(one, vm)]
        choices.sort(key=lambda one: (-len(one.protected), one.name))
        return any(self._try(vm, one) for one in choices)

    def _create(self, vm: Running, suitable: set[str]) -> str | None:
        size, group = self._shape(vm)
        request = request_for(self._state, vm, Intent.RESERVE_FOR_FAILOVER, size, group)
        evaluation = trial(self._state, request, self.tx.now)
        if not len(evaluation.survivors):
            return why_no_host(evaluation)[1]
        for host in ranked_hosts(evaluation):
            if host not in suitable or (self._policy.one_new_per_host and host in self._built_on):
                continue
            names = (f"failover-{_digest(f'{vm.name}/{host}/{n}')}" for n in count())
            name = next(name for name in names if name not in self._state.reservations)
            if self._try(vm, Failover(name=name, size=request.demand.size, host=host, group=group)):
                self._built_on.add(host)
                self._names.append(name)
                return None
        return "The sharing rules, or the project's restrictions, rule out every host with room."

    def _shape(self, vm: Running) -> tuple[Resources, str]:
        group = self._state.flavor_group(vm.group) if self._policy.group_sized else None
        return (group.largest.size.at_least(vm.size), group.name) if group else (vm.size, vm.flavor)

    def _hosts(self, vm: Running, intent: Intent, options: Options) -> set[str]:
        request = request_for(self._state, vm, intent, options=options)
        evaluation = trial(self._state, request, self.tx.now, weigh=False)
        return set(evaluation.run.candidates.names_of(evaluation.survivors))

    def _try(self, vm: Running, failover: Failover) -> bool:
        if self._sharing.breach_on_joining(failover, vm.name, vm.host):
            return False
        shape = (failover.host, failover.size, failover.group or "")
        event = JoinFailover(vm.name, failover.name, *shape, self._needed(vm.flavor))
        mark = len(self.tx.changes)
        try:
            join(self.tx, event, self._sharing)
        except DeclinedError:
            self.tx.roll_back(mark)
            return False
        self.cycle.proposals.append(event)
        return True


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()
