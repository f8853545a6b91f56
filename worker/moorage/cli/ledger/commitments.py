"""`moorage reservations create` and `cancel`."""

import re
import time
import uuid
from dataclasses import replace
from typing import Annotated

import orjson
import typer

from moorage.cli.command import Exit, JsonFlag, command
from moorage.cli.live import open_api
from moorage.cli.output import print_result
from moorage.client.client import Client
from moorage.client.over_http import HttpTransport
from moorage.model.decision import Cause
from moorage.model.errors import InvalidInputError
from moorage.model.events import Event, ObjectDeleted
from moorage.model.ledger.commitment import Commitment, Terms, is_commitment_id
from moorage.model.ledger.reservation import Reservation, Slot
from moorage.model.proposals import ChangeCommitments
from moorage.model.text import unknown_text
from moorage.settings.connection import ApiSettings, ProducerSettings, ScopeSettings, ServerSettings
from moorage.settings.durations import seconds_in
from moorage.wire.events.lifecycle import dump_event
from moorage.wire.fields import parse_time
from moorage.wire.objects import read_object

_MEMORY = re.compile(r"(\d{1,12}) ?([mgt])ib?", re.IGNORECASE)
_POWERS = {"m": 20, "g": 30, "t": 40}


@command
async def create(
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    producer_settings: ProducerSettings,
    project: Annotated[str, typer.Option(help="The id or name of the project that gets it.")],
    group: Annotated[str, typer.Option(help="The flavor group, its flavors' hw_version.")],
    zone: Annotated[str, typer.Option(help="The availability zone, if the hosts have any.")] = "",
    memory: Annotated[str | None, typer.Option(help="Such as 512Gi or 2TiB.")] = None,
    cores: Annotated[int | None, typer.Option(min=1, max=10**9, help="Instead of memory.")] = None,
    until: Annotated[
        str | None, typer.Option(help="A time, or a span such as 90d. It never ends if unset.")
    ] = None,
    commitment: Annotated[
        str | None, typer.Option("--id", help="Its id. One that exists gets these terms.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say whether it fits.")] = False,
    as_json: JsonFlag = False,
) -> Exit:
    """Commit capacity to a project. It is accepted whole, or rejected with the reason."""
    if (memory is None) == (cores is None):
        raise InvalidInputError("give either --memory or --cores")
    if commitment is not None and not is_commitment_id(commitment):
        raise InvalidInputError("--id must be 6 to 40 letters, digits or hyphens")
    amount, end = cores or _bytes(memory or ""), None if until is None else _end(until)
    async with open_api(servers, api, scope) as http:
        known = await http.request("GET", "flavor-groups")
        for noun, name, names in (
            ("flavor group", group, [one["name"] for one in known["items"]]),
            ("zone", zone, known["zones"]),
        ):
            if name not in names:
                raise InvalidInputError(
                    unknown_text(noun, name, names) if name else f"give --{noun}"
                )
        # The server turns a project's name into its id.
        project = (await http.request("GET", "commitments", project=project)).get(
            "project", project
        )
        old = (await _commitments(http)).get(commitment or "")
        terms = replace(
            old.requested if old and old.requested.project == project else Terms(),
            uuid=commitment or str(uuid.uuid4()),
            project=project,
            zone=zone,
            group=group,
            resource_type="cores" if cores else "memory",
            amount=amount,
            state="confirmed",
            end=end,
            allow_rejection=True,
        )
        event = ChangeCommitments(
            (terms,), dry_run=dry_run, deadline=_deadline(known, producer_settings)
        )
        return await _send(http, scope, producer_settings, event, as_json=as_json)


@command
async def cancel(
    names: Annotated[list[str], typer.Argument(metavar="ID...")],
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    producer_settings: ProducerSettings,
    as_json: JsonFlag = False,
) -> Exit:
    """Delete commitments by id, or other reservations by name. VMs keep running."""
    async with open_api(servers, api, scope) as http:
        commitments = await _commitments(http)
        ids = {key: one.uuid for one in commitments.values() for key in (one.uuid, one.name)}
        others = [name for name in names if name not in ids]
        listed = (await http.request("GET", "reservations"))["items"] if others else []
        reservations = {one.name: one for one in map(read_object, listed)}
        for name in others:
            found = reservations.get(name)
            if found is None:
                known = [*commitments, *reservations]
                raise InvalidInputError(unknown_text("commitment or reservation", name, known))
            if isinstance(found, Slot) and found.commitment in commitments:
                raise InvalidInputError(
                    f"{name} would be placed again, as it is a slot of commitment "
                    f"{found.commitment}; cancel that, or shrink it with `create --id`"
                )
        events: list[Event] = [ObjectDeleted(Reservation.kind, name) for name in others]
        if deleted := tuple(dict.fromkeys(ids[name] for name in names if name in ids)):
            events.insert(0, ChangeCommitments(deleted=deleted))
        return max(
            [await _send(http, scope, producer_settings, one, as_json=as_json) for one in events]
        )


async def _commitments(http: HttpTransport) -> dict[str, Commitment]:
    objects = map(read_object, (await http.request("GET", "commitments"))["items"])
    return {one.uuid: one for one in objects if isinstance(one, Commitment)}


async def _send(
    http: HttpTransport,
    scope: ScopeSettings,
    producer_settings: ProducerSettings,
    event: Event,
    *,
    as_json: bool,
) -> Exit:
    client = Client(http, scope=scope.scope, timeout=producer_settings.timeout)
    receipt = orjson.loads(await client.call("event", dump_event(event)))
    print_result(receipt, as_json=as_json)
    if receipt["outcome"] == "applied":
        return Exit.DONE
    if receipt["cause"] == Cause.NO_ROOM:
        return Exit.DOES_NOT_FIT
    return Exit.BAD_INPUT if receipt["field"] else Exit.BROKEN


def _deadline(answer: dict[str, float], producer_settings: ProducerSettings) -> float:
    """A deadline on the server's clock, so that a timed-out change cannot take effect later."""
    return round(answer["now"] + producer_settings.timeout, 3)


def _bytes(text: str) -> int:
    found = _MEMORY.fullmatch(text.strip())
    if found is None or not int(found[1]):
        raise InvalidInputError("--memory must be a whole number of Mi, Gi or Ti, such as 512Gi")
    return int(found[1]) << _POWERS[found[2].lower()]


def _end(text: str) -> float:
    span, now = seconds_in(text), time.time()
    try:
        end = parse_time(text if isinstance(span, str) else round(now + span))
    except ValueError as error:
        raise InvalidInputError(f"--until {error}, or a span such as 90d") from None
    if end <= now:
        raise InvalidInputError("--until must be in the future, such as 2030-01-31 or 90d")
    return end
