"""The ledger's reservations."""

from fastapi import APIRouter, Response

from moorage.model.reservation import Failover, Hold, Reservation, Slot
from moorage.web.context import CurrentSite, json_response
from moorage.wire.objects import dump_object

router = APIRouter(prefix="/api/v1", tags=["reservations"])


@router.get("/reservations")
async def reservations(
    site: CurrentSite,
    host: str | None = None,
    instance: str | None = None,
    project: str | None = None,
) -> Response:
    now = (await site.node.read_lease()).now
    async with site.node.replica.current() as state:
        everything = sorted(state.reservations.items())
    chosen = [
        dump_object(reservation)
        for _, reservation in everything
        if (host is None or host in reservation.hosts)
        and (instance is None or _concerns(reservation, instance))
        and (project is None or project == getattr(reservation, "project", None))
    ]
    return json_response({"now": now, "items": chosen})


def _concerns(reservation: Reservation, instance: str) -> bool:
    if isinstance(reservation, Hold):
        return reservation.instance == instance
    if isinstance(reservation, Slot):
        return instance in reservation.assigned
    return isinstance(reservation, Failover) and instance in reservation.protected
