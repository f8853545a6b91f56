"""`moorage reservations`."""

from typing import Annotated

import orjson
import typer

from moorage.cli.command import Exit, JsonFlag, command, exit_for
from moorage.cli.live import open_api, open_client
from moorage.cli.output import print_json, print_result, print_table, say
from moorage.model.reservation import FAILOVER, HOLD, SLOT, Failover, Hold, Reservation, Slot
from moorage.model.text import duration_text, list_text, size_text
from moorage.settings.connection import Api, Producing, Scope, Servers
from moorage.wire.objects import read_object

reservations = typer.Typer(rich_markup_mode=None)
_TYPES = {HOLD: "hold", SLOT: "slot", FAILOVER: "failover"}


@reservations.command("list")
@command
async def list_reservations(
    servers: Servers,
    api: Api,
    scope: Scope,
    host: Annotated[str | None, typer.Option(help="Only those on this host.")] = None,
    instance: Annotated[str | None, typer.Option(help="Only those of this VM.")] = None,
    project: Annotated[str | None, typer.Option(help="Only those of this project.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List holds, slots and failover reservations."""
    async with open_api(servers, api, scope, needs_broker=False) as http:
        found = await http.request(
            "GET", "reservations", host=host, instance=instance, project=project
        )
    if as_json:
        for item in found["items"]:
            print_json(item)
    elif not found["items"]:
        say("No reservations.")
    else:
        objects = (read_object(item) for item in found["items"])
        rows = (_row(one, found["now"]) for one in objects if isinstance(one, Reservation))
        print_table(("Type", "Host", "Size", "VMs", "Project", "Ends", "Name"), rows)


@reservations.command()
@command
async def release(
    instances: Annotated[list[str], typer.Argument(metavar="INSTANCE...")],
    servers: Servers,
    api: Api,
    scope: Scope,
    producing: Producing,
    host: Annotated[str | None, typer.Option(help="Only the hold on this host.")] = None,
    as_json: JsonFlag = False,
) -> Exit:
    """Release the holds of these VMs, so that their room is free at once."""
    status = Exit.DONE
    async with open_client(servers, api, scope, producing) as client:
        for instance in instances:
            event = {"type": "hold.released", "instance": instance, "host": host}
            receipt = orjson.loads(await client.call("event", event))
            print_result(receipt, as_json=as_json)
            status = max(status, exit_for(receipt["outcome"]))
    return status


def _row(reservation: Reservation, now: float) -> tuple[object, ...]:
    vms: list[str] = []
    if isinstance(reservation, Hold):
        vms = [reservation.instance]
    elif isinstance(reservation, Slot):
        vms = list(reservation.assigned)
    elif isinstance(reservation, Failover):
        vms = list(reservation.protected)
    end = reservation.end
    return (
        _TYPES.get(reservation.type, reservation.type),
        " and ".join(reservation.hosts),
        size_text(reservation.size),
        (vms and list_text(vms, 2)) or None,
        getattr(reservation, "project", None),
        end and (f"in {duration_text(end - now)}" if end >= now else "over"),
        reservation.name,
    )
