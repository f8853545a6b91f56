"""A host that a source omits may be back in a moment, so what is promised on it stays a while."""

from collections.abc import Collection

from moorage.engine.state import State
from moorage.model.absent_hosts import as_knowledge
from moorage.model.ledger.reservation import Hold
from moorage.reservations.transaction import Transaction

_ENDED_PER_STEP = 50


def follow_hosts(tx: Transaction, dropped: Collection[str] = ()) -> None:
    """Note the hosts that were just dropped, and forget those that are back."""
    state, index = tx.state, tx.state.index
    until = round(tx.now + state.policy.host_absence_seconds, 3)
    in_use = [host for host in dropped if index.reservations_on[host] or index.vms_on[host]]
    absences = dict.fromkeys(in_use, until) | state.absent_hosts
    _store(tx, {host: end for host, end in absences.items() if host not in state.hosts})


def overdue_hosts(state: State, now: float) -> list[str]:
    return [host for host, until in state.absent_hosts.items() if until <= now][:_ENDED_PER_STEP]


def give_up_hosts(tx: Transaction, hosts: Collection[str]) -> list[str]:
    """Returns the VMs whose holds and records on these hosts must now be checked."""
    state, instances = tx.state, set[str]()
    _store(tx, {host: until for host, until in state.absent_hosts.items() if host not in hosts})
    for host in hosts:
        reservations = state.index.reservations_on[host].values()
        instances.update(one.instance for one in reservations if isinstance(one, Hold))
        instances.update(state.index.vms_on[host])
    return sorted(instances)


def _store(tx: Transaction, absences: dict[str, float]) -> None:
    if absences == tx.state.absent_hosts:
        return
    if absences:
        tx.put(as_knowledge(absences), "absent")
    else:
        tx.delete(as_knowledge(absences), "absent")
