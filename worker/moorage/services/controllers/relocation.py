"""Has reservations moved off hosts that are down or disabled."""

from moorage.core.differences import slices
from moorage.engine.columns.facets import HEALTHY
from moorage.engine.state import State
from moorage.model.inventory.host import Host
from moorage.model.ledger.reservation import Reservation
from moorage.model.proposals import Proposal, RelocateReservations
from moorage.reservations.relocation import HOSTS_PER_EVENT, relocate, stranded_on
from moorage.reservations.transaction import Transaction
from moorage.services.controllers.base import Controller


class RelocationController(Controller):
    name = "relocation"

    def __init__(self) -> None:
        super().__init__((Host.kind, Reservation.kind), 2, 60)

    def has_work(self, state: State) -> bool:
        return bool(_hosts(state))

    def propose(self, state: State, now: float) -> list[Proposal]:
        """Only what would move something, because each proposal is an entry in the journal."""
        proposals: list[Proposal] = []
        trial = Transaction(state, now)
        try:
            for some in slices(_hosts(state), HOSTS_PER_EVENT):
                mark = len(trial.changes)
                relocate(trial, proposal := RelocateReservations(some))
                proposals += [proposal] * (len(trial.changes) > mark)
        finally:
            trial.roll_back()
        return proposals


def _hosts(state: State) -> list[str]:
    """A drain moves its hosts' reservations itself, after their VMs have had the room."""
    index = state.index
    if not (index.slots_of_commitment.buckets or index.failover_counts):
        return []
    closed = state.hosts.keys() - state.fleet.facets.hosts(HEALTHY)
    going = (plan for plan in state.plans.values() if plan.phase.wants_executor)
    draining = closed.intersection(host for plan in going for host in plan.draining)
    closed -= {host for host in draining if not state.hosts[host].is_down}
    return sorted(host for host in closed if stranded_on(state, host))
