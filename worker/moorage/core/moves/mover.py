"""Moves VMs and reservations on a copy of the state, so that each move sees the earlier ones."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice

from moorage.core.moves.check import Verdict, best_hosts, check_move
from moorage.core.moves.occupants import Occupant
from moorage.core.moves.vacate import vacate
from moorage.engine.objects.free import fits
from moorage.model.analysis.moves import Move
from moorage.model.ledger.reservation import Reservation
from moorage.model.ledger.vm import Vm
from moorage.model.request import INTERNAL, Intent, Options
from moorage.model.resources import Resources
from moorage.model.text import size_text
from moorage.reservations.transaction import Transaction
from moorage.reservations.trials import claim_on

_MAX_HOSTS_FOR_GROUP = 20
_REASON = "moved"


def total_size(occupants: Collection[Occupant]) -> Resources:
    return Resources(*map(sum, zip(*(one.size for one in occupants), strict=True)))


def as_move(occupant: Occupant, verdict: Verdict) -> Move:
    request = occupant.request
    return Move(
        request.instance,
        request.source_host,
        verdict.host,
        occupant.size,
        request.project,
        verdict.explanation,
        (*occupant.assumptions, *verdict.unchecked),
        occupant.commitment,
        occupant.method,
    )


class Mover:
    """Its changes are in `tx`, so they can be taken back. `closed` hosts are empty already."""

    def __init__(self, tx: Transaction, closed: Collection[str] = ()) -> None:
        self.tx = tx
        self._closed = frozenset(closed)

    def move_to_best(self, together: Sequence[Occupant]) -> list[Move]:
        if obstacle := next((one.obstacle for one in together if one.obstacle), ""):
            lead = "Another VM of its affinity group cannot move. "
            return [as_move(one, Verdict((), one.obstacle or lead + obstacle)) for one in together]
        if len(together) > 1:
            return self._move_group(together)
        verdict = best_hosts(self.tx.state, together[0].request, self.tx.now)
        self._land(together[0], verdict)
        return [as_move(together[0], verdict)]

    def move_to(self, together: Sequence[Occupant], host: str) -> list[Move]:
        """Either all go there, or none does."""
        mark, moves = len(self.tx.changes), []
        for one in together:
            verdict = check_move(self.tx.state, one.request, host, self.tx.now)
            if verdict.host is None:
                self.tx.roll_back(mark)
                return [as_move(other, verdict) for other in together]
            self._land(one, verdict)
            moves.append(as_move(one, verdict))
        return moves

    def _move_group(self, together: Sequence[Occupant]) -> list[Move]:
        """Find hosts with room for their total size, and then one that takes each of them."""
        state, total, request = self.tx.state, total_size(together), together[0].request
        first = best_hosts(state, replace(request, options=Options()), self.tx.now)
        refusal = f"No suitable host has {size_text(total)} free." if first.hosts else ""
        moves = [as_move(one, Verdict((), refusal or first.explanation)) for one in together]
        # Evacuations may use failover reservations, so only a migration must fit what is free.
        roomy = (
            host
            for host in first.hosts
            if request.intent == Intent.EVACUATE or fits(state, state.hosts[host], total)
        )
        for host in islice(roomy, _MAX_HOSTS_FOR_GROUP):
            if (moves := self.move_to(together, host))[0].destination:
                break
        lead = f"The {len(together)} VMs of its affinity group move as one."
        return [move._replace(explanation=f"{lead} {move.explanation}") for move in moves]

    def _land(self, occupant: Occupant, verdict: Verdict) -> None:
        if (host := verdict.host) is None:
            return
        tx, state, request = self.tx, self.tx.state, occupant.request
        name = request.instance
        claim = claim_on(verdict.evaluation, host) if verdict.evaluation else None
        if request.intent in INTERNAL:
            room = Reservation(name=name, type="Moved", size=occupant.size, host=host, claim=claim)
            tx.put_unchecked(room, _REASON)
            return
        for hold in list(state.index.holds_of[name].values()):
            tx.delete(hold, _REASON)
        if request.source_host not in self._closed:
            vacate(tx, request)
        if name in state.vms and state.vms[name].host:
            name = f"{name} (moving)"  # The VM keeps its room on its current host too.
        group = request.group.id if request.group else ""
        vm = Vm(name, host, occupant.size, request.flavor.name, request.project, group)
        tx.put_unchecked(replace(vm, profile=request.profile, claim=claim), _REASON)
        if request.intent == Intent.EVACUATE:
            covers = state.index.failovers_of_vm[name].values()
            for spent in [one for one in covers if one.ready and host in one.hosts][:1]:
                tx.delete(spent, _REASON)
