"""`moorage reservations`."""

from typing import Annotated

import orjson
import typer

from moorage.cli.command import Exit, JsonFlag, ListsByDefault, command, exit_for
from moorage.cli.ledger.commitments import cancel, create
from moorage.cli.live import open_api, open_client
from moorage.cli.output import print_json, print_result, print_table, say
from moorage.engine.context import NOT_CHECKED
from moorage.model.decision import Cause
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.cluster import POD_HOLD
from moorage.model.ledger.commitment import Commitment
from moorage.model.ledger.reservation import FAILOVER, HOLD, SLOT, Failover, Reservation
from moorage.model.text import duration_text, list_text, memory_text, named, size_text
from moorage.reservations.commitments.acceptance import amount_text
from moorage.settings.connection import ApiSettings, ProducerSettings, ScopeSettings, ServerSettings
from moorage.wire.fields import Json
from moorage.wire.objects import read_object

reservations = typer.Typer(rich_markup_mode=None, cls=ListsByDefault)
reservations.command()(create)
reservations.command()(cancel)
_TYPES = {HOLD: "hold", SLOT: "slot", FAILOVER: "failover", POD_HOLD: "pod hold"}


@reservations.command("list")
@command
async def list_reservations(
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    host: Annotated[str | None, typer.Option(help="Only those on this host.")] = None,
    instance: Annotated[str | None, typer.Option(help="Only those of this VM.")] = None,
    project: Annotated[str | None, typer.Option(help="Only those of this project.")] = None,
    commitment: Annotated[str | None, typer.Option(help="Only this commitment's slots.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List holds, slots and failover reservations."""
    async with open_api(servers, api, scope, needs_broker=False) as http:
        found = await http.request(
            "GET",
            "reservations",
            host=host,
            instance=instance,
            project=project,
            commitment=commitment,
        )
    if complaint := found.get("unknown_host"):
        raise InvalidInputError(complaint)
    if as_json:
        for item in found["items"]:
            print_json(item)
    elif not found["items"]:
        say("No reservations.")
    else:
        objects = [read_object(item) for item in found["items"]]
        rows = (_row(one, found) for one in objects if isinstance(one, Reservation))
        print_table(("Type", "Host", "Size", "VMs", "Project", "Ends", "Name"), rows)
        for one in objects:
            if isinstance(one, Failover) and one.condition and NOT_CHECKED in one.condition.message:
                say(("warning  ", "yellow"), f"{one.name}: {one.condition.message}")


@reservations.command()
@command
async def commitments(
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    project: Annotated[str | None, typer.Option(help="Only those of this project.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List commitments, with their use and why any is not accepted."""
    async with open_api(servers, api, scope, needs_broker=False) as http:
        found = await http.request("GET", "commitments", project=project)
    if as_json:
        for item in found["items"]:
            print_json(item)
    elif not found["items"]:
        say("No commitments.")
    else:
        objects = (read_object(item) for item in found["items"])
        rows = (_commitment_row(one, found) for one in objects if isinstance(one, Commitment))
        headings = ("Id", "Project", "Group", "Zone", "Amount", "Used", "State", "Ends", "Status")
        print_table(headings, rows)


@reservations.command()
@command
async def release(
    instances: Annotated[list[str], typer.Argument(metavar="INSTANCE...", help="The VMs' ids.")],
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    producer_settings: ProducerSettings,
    host: Annotated[str | None, typer.Option(help="Only the hold on this host.")] = None,
    as_json: JsonFlag = False,
) -> Exit:
    """Release the holds of these VMs, so that their room is free at once."""
    status = Exit.DONE
    async with open_client(servers, api, scope, producer_settings) as client:
        for instance in instances:
            event = {"type": "hold.released", "instance": instance, "host": host}
            receipt = orjson.loads(await client.call("event", event))
            print_result(receipt, as_json=as_json)
            if receipt.get("cause") == Cause.NOT_FOUND and not as_json:
                say("If that is a name, `moorage reservations list --instance NAME` shows the id.")
            status = max(status, exit_for(receipt["outcome"]))
    return status


def _row(reservation: Reservation, answer: Json) -> tuple[object, ...]:
    now, names = answer["now"], answer.get("names", {})
    return (
        _TYPES.get(reservation.type, reservation.type),
        " and ".join(reservation.hosts) or reservation.target_host,
        size_text(reservation.size),
        list_text([named(vm, names) for vm in reservation.instances], 2)
        if reservation.instances
        else None,
        named(getattr(reservation, "project", ""), names),
        _end_text(reservation.end, now),
        reservation.name,
    )


def _commitment_row(commitment: Commitment, answer: Json) -> tuple[object, ...]:
    terms, condition = commitment.goal, commitment.condition
    return (
        commitment.uuid,
        named(terms.project, answer.get("names", {})),
        terms.group,
        terms.zone,
        amount_text(terms),
        memory_text(commitment.used.memory) if terms.resource_type == "memory" else None,
        terms.state,
        _end_text(terms.end, answer["now"]),
        f"{condition.reason}. {condition.message}".strip() if condition else None,
    )


def _end_text(end: float | None, now: float) -> str | None:
    return None if end is None else f"in {duration_text(end - now)}" if end >= now else "over"
