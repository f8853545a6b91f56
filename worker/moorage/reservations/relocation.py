"""Moves slots and failover reservations off hosts that take no VMs."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from moorage.engine.state import State
from moorage.model.decision import UndecidedError
from moorage.model.ledger.reservation import Failover, Slot
from moorage.model.proposals import RelocateReservations
from moorage.model.request import Intent
from moorage.model.text import count_text
from moorage.reservations.commitments.slots import place
from moorage.reservations.failover.membership import failing_members, request_for
from moorage.reservations.failover.sharing import Sharing
from moorage.reservations.running import running_vms
from moorage.reservations.transaction import Transaction
from moorage.reservations.trials import claim_on, commit_view, ranked_hosts, trial

HOSTS_PER_EVENT = 10
_MAX_PER_STEP = 200
_MAX_HOSTS_TRIED = 50


def stranded_on(state: State, host: str) -> list[Slot | Failover]:
    found: list[Slot | Failover] = []
    for _, one in sorted(state.index.reservations_on[host].items()):
        if isinstance(one, Failover) and one.protected:
            found.append(one)
        # A slot waits for a VM that is on its way. One that its VMs fill has nothing to offer
        # elsewhere, unless they must be evacuated.
        if isinstance(one, Slot) and not any(map(one.is_pending, one.assigned)):
            found += [one] * (one.remaining.memory > 0 or state.hosts[host].is_down)
    return found


def relocate(tx: Transaction, proposal: RelocateReservations) -> str:
    """One that fits nowhere else stays, so that it is there when its host comes back."""
    state = tx.state
    draining = {host for plan in state.plans.values() for host in plan.draining}
    hosts = [name for name in proposal.hosts if name in state.hosts]
    hosts = [name for name in hosts if state.hosts[name].faults or name in draining]
    stranded = [one for name in hosts for one in stranded_on(state, name)]
    moved, refused = 0, set[object]()
    for one in stranded:
        if moved < _MAX_PER_STEP and state.reservations.get(one.name) is one:
            with suppress(UndecidedError):
                moved += _move(tx, one, (*hosts, *sorted(draining)), refused)
    return f"Moved {moved:,} of {count_text(len(stranded), 'reservation')}."


def _move(
    tx: Transaction, one: Slot | Failover, closed: tuple[str, ...], refused: set[object]
) -> bool:
    mark = len(tx.changes)
    if isinstance(one, Failover):
        return _move_failover(tx, one, closed)
    if (shape := (one.flavor, one.size, one.project, one.zone)) in refused:
        return False
    if not place(tx, one, "", {}, closed):
        tx.roll_back(mark)
        refused.add(shape)
    return len(tx.changes) > mark


def _move_failover(tx: Transaction, failover: Failover, closed: Collection[str]) -> bool:
    state, sharing = tx.state, Sharing(tx.state)
    members = list(running_vms(state, filter(None, map(state.vms.get, failover.protected))))
    if not members:
        return False
    largest = max(members, key=lambda vm: (vm.size.memory, vm.name))
    shape = failover.size, failover.group or ""
    evaluation = trial(
        state, request_for(state, largest, Intent.RESERVE_FOR_FAILOVER, *shape), tx.now
    )
    tried = 0
    for host in ranked_hosts(evaluation):
        moved = replace(failover, target_host=host, host=host, last_changed=tx.now)
        if host in closed or sharing.breach(moved):
            continue
        mark, moved = len(tx.changes), replace(moved, claim=claim_on(evaluation, host))
        tx.put(moved, "relocated", commit_view(evaluation))
        if not failing_members(tx, moved, moved.protected):
            return True
        tx.roll_back(mark)
        if (tried := tried + 1) == _MAX_HOSTS_TRIED:
            break
    return False
