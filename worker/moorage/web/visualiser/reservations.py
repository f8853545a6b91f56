"""The page of commitments, reservations and quotas."""

from typing import Any, NamedTuple

from fastapi import Response

from moorage.engine.names import names_in_reservations, names_of, project_id
from moorage.engine.state import State
from moorage.model.ledger.commitment import Commitment
from moorage.model.ledger.reservation import FAILOVER, HOLD, SLOT, Reservation, Slot
from moorage.model.resources import Amount
from moorage.model.text import natural
from moorage.reservations.failover.cover import host_fault
from moorage.reservations.listing import projects_of, reservations_of
from moorage.reservations.running import running_in
from moorage.services.replica.working_copy import copy_of
from moorage.web.context import CurrentContext
from moorage.web.visualiser.pages import page, page_router
from moorage.web.visualiser.queries import ROWS, Start, Word

router = page_router()


class CommitmentRow(NamedTuple):
    commitment: Commitment
    used: Amount
    slots: int
    placed: int
    unusable: list[str]  # The host of each slot that its project cannot use now.


class ReservationRow(NamedTuple):
    reservation: Reservation
    projects: list[str]
    fault: str


@router.get("/reservations")
async def reservations(
    web: CurrentContext,
    host: Word = "",
    project: Word = "",
    commitment: Word = "",
    start: Start = 0,
) -> Response:
    def look(state: State) -> dict[str, Any]:
        on, owner = (
            host and state.fleet.names.spelling(host),
            project and project_id(state, project),
        )
        commitments = [
            one
            for _, one in sorted(state.commitments.items())
            if not on and owner in {"", one.goal.project} and commitment in {"", one.uuid}
        ]
        quotas = [
            one
            for _, one in sorted(state.quotas.items())
            if not (on or commitment) and owner in {"", one.project}
        ]
        chosen = reservations_of(state, on or None, None, owner or None, commitment or None)
        shown = sorted(chosen, key=_order)[start : start + ROWS]
        rows = [_reservation_row(state, one) for one in shown]
        owners = {*state.index.commitments_of.buckets, *state.index.quotas_of.buckets}
        owners.update(name for row in rows for name in row.projects)
        return {
            "counts": (len(commitments), len(chosen), len(quotas)),
            "commitments": [_commitment_row(state, c) for c in commitments[start : start + ROWS]],
            "reservations": rows,
            "quotas": quotas[start : start + ROWS],
            "names": names_in_reservations(state, shown) | names_of(state, projects=owners),
        }

    query = {"host": host, "project": project, "commitment": commitment}
    shown = await copy_of(web.process.replica).use(look)
    return await page(web, "reservations.html", query=query, start=start, **shown)


def _commitment_row(state: State, commitment: Commitment) -> CommitmentRow:
    terms, used = commitment.goal, commitment.used.memory
    if terms.resource_type == "cores":  # These pay for no VM in particular.
        vms = running_in(state, terms.project)
        used = sum(vm.size.cpu for vm in vms if (vm.group, vm.zone) == (terms.group, terms.zone))
    slots = state.index.slots_of_commitment[commitment.uuid].values()
    hosts = [slot.hosts[0] for slot in slots if slot.hosts]
    unusable = [name for name in hosts if host_fault(state, name)]
    return CommitmentRow(commitment, used, len(slots), len(hosts), unusable)


def _reservation_row(state: State, one: Reservation) -> ReservationRow:
    fault = host_fault(state, one.hosts[0]) if one.hosts and one.type in {SLOT, FAILOVER} else ""
    return ReservationRow(one, sorted(projects_of(state, one) - {""}), fault)


def _order(one: Reservation) -> tuple[object, ...]:
    """Unplaced reservations first, then holds, failover reservations and slots."""
    return bool(one.hosts), isinstance(one, Slot), one.type != HOLD, natural(one.name)
