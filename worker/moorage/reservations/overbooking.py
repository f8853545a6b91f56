"""The last check before room is taken. It keeps the promise that no host is overbooked.

A pipeline chooses a host from cached columns, with filters that others may have written. This
check trusts neither, and works from the objects.
"""

from collections.abc import Callable

from moorage.engine.objects.free import CapacityView, fits, hidden_holds, recount_free
from moorage.engine.objects.free_on_node import pod_fits
from moorage.engine.objects.free_resources import all_free
from moorage.engine.objects.vetted import with_novas_word
from moorage.engine.state import State
from moorage.model.decision import UndecidedError
from moorage.model.inventory.cluster import PodHold, amounts_text
from moorage.model.ledger.claim import Claim
from moorage.model.ledger.reservation import Hold, Reservation, Slot
from moorage.model.resources import NOTHING
from moorage.model.text import size_text

# Gives the view in which a reservation must fit. It is seldom needed, so it is made on demand.
MakeView = Callable[[], CapacityView]


class OverbookingError(UndecidedError):
    """A pipeline chose a host that has no room."""


def check_room(
    state: State, reservation: Reservation, now: float, view: MakeView | None = None
) -> None:
    """Raise OverbookingError if storing the reservation would take room that is not free."""
    if isinstance(reservation, PodHold):
        node = state.nodes.members.get(reservation.target_host)
        if node is None or not pod_fits(state, node, reservation):
            wanted = amounts_text(reservation.requests) or "another pod"
            raise _refuse(state, reservation.target_host, wanted)
        return
    size = reservation.size
    if isinstance(reservation, Slot):  # The VMs that run in it are counted as running already.
        size = size.beyond(reservation.fill()[0])
    for name in _new_hosts(state, reservation, now) if size != NOTHING else ():
        host = state.hosts.get(name)
        if host and fits(state, host, size):
            continue  # It fits although every reservation blocks, so it fits in any view.
        own = view() if view else CapacityView(hidden_holds=hidden_holds(state, now))
        room = with_novas_word(state, name, recount_free(state, host, own) if host else None, own)
        if room is None or size.short_of(room) != NOTHING:
            raise _refuse(state, name, size_text(size))
    if reservation.claim:
        _check_claim(state, reservation, reservation.claim, now, view)


def _check_claim(
    state: State, reservation: Reservation, claim: Claim, now: float, view: MakeView | None
) -> None:
    before = state.reservations.get(reservation.name)
    is_same = before is not None and before.claim == claim
    for name in _new_hosts(state, reservation, now) if is_same else reservation.hosts:
        own = view() if view else CapacityView(hidden_holds=hidden_holds(state, now))
        # Where Nova has vetted the host, its own claim in Placement is the last check.
        if name not in state.hosts or (own.vetted and name in own.vetted.weights):
            continue
        own = own._replace(hidden_holds=own.hidden_holds | {reservation.name})
        if not all_free(state, state.hosts[name], own).covers(claim):
            raise _refuse(state, name, "the providers, cells or devices that it would claim")


def _new_hosts(state: State, after: Reservation, now: float) -> tuple[str, ...]:
    """The hosts on which the stored version of the reservation does not block as much."""
    before = state.reservations.get(after.name)
    if before is None or not before.size.covers(after.size):
        return after.hosts
    # A hold for an evacuation lies inside failover room, which another intent may not use.
    if isinstance(before, Hold) and (
        before.expired(now) or not isinstance(after, Hold) or before.intent != after.intent
    ):
        return after.hosts
    return tuple(host for host in after.hosts if host not in before.hosts)


def _refuse(state: State, host: str, wanted: str) -> OverbookingError:
    state.drop_caches(host)  # If a cache was wrong, the next attempt is decided correctly.
    state.overbookings_refused += 1
    return OverbookingError(
        f"Could not decide: the pipeline chose {host}, but the check at commit found no room there "
        f"for {wanted}. Nothing was reserved. A filter or a cache is at fault."
    )
