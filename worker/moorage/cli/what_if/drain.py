"""`moorage drain`."""

import time
from typing import Annotated

import typer

from moorage.cli.command import Exit, JsonFlag, command
from moorage.cli.live import open_api
from moorage.cli.output import print_json, print_table, say
from moorage.core.drain.plan import plan_drain
from moorage.engine.context import NOT_CHECKED
from moorage.model.analysis.drain import Question, read_labels
from moorage.model.errors import InvalidInputError
from moorage.model.resources import MIB
from moorage.model.text import cpu_text, list_text, memory_text
from moorage.services.inventory.offline import offline_state
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.settings.scheduler import SchedulerSettings
from moorage.wire.fields import Json
from moorage.wire.results.drain import dump_plan


@command
async def drain(
    scheduler_settings: SchedulerSettings,
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    hosts: Annotated[list[str] | None, typer.Argument(metavar="[HOST]...")] = None,
    zone: Annotated[str, typer.Option("--zone", help="The hosts in this zone.")] = "",
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="The hosts with this label. May be repeated."),
    ] = None,
    lost: Annotated[
        bool, typer.Option("--lost", help="They fail: evacuate, using failover reservations.")
    ] = False,
    any_zone: Annotated[bool, typer.Option("--any-zone", help="VMs may change zone.")] = False,
    pipeline: Annotated[
        str, typer.Option(metavar="NAME", help="Use this pipeline for every move.")
    ] = "",
    as_json: JsonFlag = False,
) -> Exit:
    """Say whether hosts can be emptied or lost, in a fleet file or live. Changes nothing."""
    question = Question(
        tuple(hosts or ()), zone, read_labels(label or ()), lost, any_zone, pipeline
    )
    if not (hosts or zone or label):
        raise InvalidInputError("name the hosts, or give --zone or --label")
    if scheduler_settings.fleet:
        plan = dump_plan(
            plan_drain(offline_state(scheduler_settings, scope.scope), question, time.time())
        )
        if not as_json:
            # Name the file. It may come from MOORAGE_FLEET, while the user meant the running
            # system.
            say((f"Going by {scheduler_settings.fleet} alone, and not by a running system.", "dim"))
    else:
        async with open_api(servers, api, scope, needs_broker=False) as web:
            which = {"host": hosts, "zone": zone, "label": label}
            how = {"lost": lost, "any_zone": any_zone, "pipeline": pipeline}
            plan = await web.request("GET", "drain", **which, **how)
    if as_json:
        print_json(plan)
    else:
        _print_plan(plan)
    return Exit.DONE if plan["fits"] else Exit.DOES_NOT_FIT


def _print_plan(plan: Json) -> None:
    for heading, key, noun in (
        ("VM", "moves", "instance"),
        ("RESERVATION", "reservation_moves", "reservation"),
    ):
        if plan[key]:
            rows = ((m[noun], _size(m), m["source"], m["destination"]) for m in plan[key])
            print_table((heading, "SIZE", "FROM", "TO"), rows)
            say("")
    for move in plan["blockers"]:
        what = f"{move['instance']} ({_size(move)}) on {move['source']}"
        say(("blocker  ", "bold red"), f"{what}: {move['explanation']}")
    for broken in plan["broken_commitments"]:
        slots = broken["slots"]
        what = f"commitment {broken['commitment']} of project {broken['project']}"
        names = list_text([slot["reservation"] for slot in slots], 3)
        say(("breaks   ", "bold red"), f"{what} loses {names}: {slots[0]['explanation']}")
    assumed: dict[str, list[str]] = {}
    for move in plan["moves"] + plan["blockers"]:
        for assumption in move["assumptions"]:
            if not assumption.startswith(NOT_CHECKED):  # Those are among the warnings.
                assumed.setdefault(assumption, []).append(move["instance"])
    for assumption, instances in assumed.items():
        say(("assumed  ", "yellow"), f"{list_text(instances, 3)}: {assumption}")
    for warning in plan["warnings"]:
        say(("warning  ", "yellow"), warning)
    say((plan["explanation"], "bold green" if plan["fits"] else "bold red"))


def _size(move: Json) -> str:
    return f"{cpu_text(move['vcpus'])}, {memory_text(move['memory_mb'] * MIB)}"
