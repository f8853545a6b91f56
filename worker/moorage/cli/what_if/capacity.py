"""`moorage capacity`."""

import time
from typing import Annotated

import typer

from moorage.cli.command import Exit, JsonFlag, command
from moorage.cli.live import open_api
from moorage.cli.output import complain, print_json, print_table, say, warn
from moorage.model.errors import InvalidInputError
from moorage.model.ledger.capacity import GroupCapacity
from moorage.model.text import count_text, list_text, memory_text, size_text
from moorage.reservations.capacity.survey import survey
from moorage.services.inventory.offline import offline_state
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.settings.scheduler import SchedulerSettings
from moorage.wire import limits
from moorage.wire.objects import dump_object, read_object


@command
async def capacity(
    scheduler_settings: SchedulerSettings,
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    flavor: Annotated[
        str | None, typer.Option(help="Only this flavor; exit status 1 if none fits.")
    ] = None,
    zone: Annotated[str | None, typer.Option(help="Only this zone.")] = None,
    vcpus: Annotated[
        int | None,
        typer.Option(min=1, max=limits.VCPUS, help="With --memory-mb, a size instead of a flavor."),
    ] = None,
    memory_mb: Annotated[int | None, typer.Option(min=1, max=limits.MEMORY_MB)] = None,
    as_json: JsonFlag = False,
) -> Exit:
    """Show how many more of each flavor fit, and what runs out first.

    With --fleet it reads that file and needs no server. Otherwise it asks the live system.
    """
    if scheduler_settings.fleet and not api.url:
        state, now = offline_state(scheduler_settings, scope.scope, warn), round(time.time(), 3)
        records = survey(state, now, flavor, zone, vcpus, memory_mb)
    else:
        if scheduler_settings.fleet:
            warn(f"{scheduler_settings.fleet} is not read, because --url or MOORAGE_URL is set")
        async with open_api(servers, api, scope, needs_broker=False) as http:
            found = await http.request(
                "GET", "capacity", flavor=flavor, zone=zone, vcpus=vcpus, memory_mb=memory_mb
            )
        objects, now = map(read_object, found["items"]), found["now"]
        records = [one for one in objects if isinstance(one, GroupCapacity)]
    if not records:
        raise InvalidInputError(
            "the inventory lists no flavors or no hosts; add Flavor objects, "
            "or give a size with --vcpus and --memory-mb"
        )
    if as_json:
        for record in records:
            print_json(dump_object(record))
    else:
        _print([record for record in records if record.ready(now)])
    failed = {one.zone: one.condition for one in records if not one.ready(now)}
    for name, condition in failed.items():
        complain(f"error: zone {name or '-'}: {condition.message if condition else 'unready'}")
    if failed:
        return Exit.BROKEN
    fits = any(one.placeable for record in records for one in record.flavors)
    return Exit.DOES_NOT_FIT if (flavor or vcpus) and not fits else Exit.DONE


def _print(records: list[GroupCapacity]) -> None:
    rows = [
        (
            one.flavor,
            record.group,
            record.zone,
            f"{one.placeable:,}",
            f"{one.placeable_hosts:,}",
            f"{one.total_slots:,}",
            one.explanation,
        )
        for record in records
        for one in record.flavors
    ]
    if rows:
        headings = ("Flavor", "Group", "Zone", "More fit", "On hosts", "If empty", "Limit")
        print_table(headings, sorted(rows, key=lambda row: (not row[1], row[1], row[0], row[2])))
    warned = {(text, one.flavor) for r in records for one in r.flavors for text in one.warnings}
    for text in sorted({text for text, _ in warned}):
        flavors = list_text([flavor for other, flavor in warned if other == text], 3)
        say(("warning  ", "yellow"), f"{flavors}: {text}")
    if len({row[0] for row in rows}) > 1:
        say(("Each flavor is counted as if it were alone, so the rows do not add up.", "dim"))
    if groups := [record for record in records if record.group]:
        say()
        print_table(
            ("Group", "Zone", "Running", "Committed", "Free", "Own share"), map(_row, groups)
        )
    if any(record.committed_bytes for record in records):
        say(("Committed rounds each commitment down to its group's smallest flavor.", "dim"))


def _row(record: GroupCapacity) -> tuple[str, ...]:
    return (
        record.group,
        record.zone,
        count_text(record.running_instances, "VM"),
        memory_text(record.committed_bytes),
        size_text(record.free),
        size_text(record.exclusive),
    )
