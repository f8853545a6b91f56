"""Choosing reservations, for the API and the visualiser."""

from moorage.engine.state import State
from moorage.model.ledger.reservation import Failover, Reservation


def reservations_of(
    state: State,
    host: str | None,
    instance: str | None,
    project: str | None,
    commitment: str | None,
) -> list[Reservation]:
    """None matches everything."""
    return [
        reservation
        for reservation in state.reservations.values()
        if (host is None or host in {reservation.target_host, *reservation.hosts} - {""})
        and (instance is None or instance in reservation.instances)
        and (project is None or project in projects_of(state, reservation))
        and commitment in {None, getattr(reservation, "commitment", "")}
    ]


def projects_of(state: State, reservation: Reservation) -> set[str]:
    """A failover reservation has no owner, so it counts for the projects of its VMs."""
    if isinstance(reservation, Failover):
        return {state.vms[name].project for name in reservation.protected if name in state.vms}
    return {getattr(reservation, "project", "")}
