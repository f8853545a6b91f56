"""`moorage rebalance`."""

import time
from typing import Annotated

import typer

from moorage.cli.command import Exit, JsonFlag, command
from moorage.cli.moves import flags
from moorage.cli.moves.executing import Execute, Execution, Reason, Wait, Yes
from moorage.cli.moves.printing import print_ending, print_grouped, print_moves, vm_of
from moorage.cli.output import print_table, say, warn
from moorage.core.moves.rebalance import plan_rebalance
from moorage.model.analysis.moves import (
    DEFAULT_MAX_MOVES,
    DEFAULT_TIME_LIMIT,
    MAX_MOVES,
    REBALANCING,
    Question,
    check_goal,
    read_labels,
)
from moorage.model.errors import InvalidInputError
from moorage.services.admin.solver import Highs
from moorage.services.inventory.offline import offline_state
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.settings.moves import MoveSettings
from moorage.settings.scheduler import SchedulerSettings
from moorage.wire import limits
from moorage.wire.fields import Json
from moorage.wire.results.rebalance import dump_rebalancing

_MAX_LISTED = 20


@command
async def rebalance(
    scheduler_settings: SchedulerSettings,
    move_settings: MoveSettings,
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    room_for: Annotated[
        str, typer.Option(metavar="FLAVOR", help="Goal: room for as many of these as possible.")
    ] = "",
    count: Annotated[
        int | None,
        typer.Option(
            min=1, max=limits.COUNT, help="With --room-for: room for this many is enough."
        ),
    ] = None,
    empty_hosts: Annotated[
        bool, typer.Option("--empty-hosts", help="Goal: as many empty hosts as possible.")
    ] = False,
    even: Annotated[bool, typer.Option("--even", help="Goal: the lowest peak load.")] = False,
    by_telemetry: Annotated[
        bool, typer.Option("--by-telemetry", help="With --even: measured CPU, not allocation.")
    ] = False,
    repair: Annotated[
        bool, typer.Option("--repair", help="Goal: no broken group, overfull host or misplaced VM.")
    ] = False,
    max_moves: Annotated[
        int, typer.Option(min=0, max=MAX_MOVES, help="The most migrations.")
    ] = DEFAULT_MAX_MOVES,
    zone: flags.Zone = "",
    label: flags.Labels = None,
    any_zone: flags.AnyZone = False,
    pipeline: flags.Pipeline = "",
    cold: flags.Cold = False,
    time_limit: flags.TimeLimit = DEFAULT_TIME_LIMIT,
    execute: Execute = False,
    yes: Yes = False,
    wait: Wait = False,
    reason: Reason = "",
    as_json: JsonFlag = False,
) -> Exit:
    """Plan the fewest migrations for one goal. Only --execute changes anything."""
    given = (room_for, empty_hosts, even, repair)
    goals = [goal for goal, is_given in zip(REBALANCING, given, strict=True) if is_given]
    if len(goals) != 1:
        raise InvalidInputError("give one goal: --room-for, --empty-hosts, --even or --repair")
    question = Question(
        zone=zone,
        labels=read_labels(label or ()),
        any_zone=any_zone,
        pipeline=pipeline,
        goal=goals[0],
        flavor=room_for,
        count=count or 0,
        by_telemetry=by_telemetry,
        max_moves=max_moves,
        cold=cold,
        never_move=flags.marks_of(scheduler_settings),
        time_limit=time_limit,
    )
    check_goal(question)
    execution = Execution(servers, api, scope, execute, yes, wait, as_json)
    execution.check(scheduler_settings.fleet, reason)
    if scheduler_settings.fleet:
        state = offline_state(scheduler_settings, scope.scope, warn)
        plan = dump_rebalancing(plan_rebalance(state, question, time.time(), Highs(time_limit)))
    else:
        own = ("goal", "flavor", "count", "by_telemetry", "max_moves")
        query = flags.query_of(question) | {key: getattr(question, key) for key in own}
        plan = await execution.ask("rebalance", **query)
    if not as_json:
        _print_plan(plan)
    status = Exit.DONE if plan["met"] else Exit.DOES_NOT_FIT
    if not (execute and plan["moves"]):
        return execution.leave(plan, status)
    outcome = await execution.carry_out(plan, plan["moves"], question, move_settings, reason)
    return max(outcome, status)


def _print_plan(plan: Json) -> None:
    print_moves(plan)
    if plan["hosts"]:
        rows = (
            (one["host"], *(_shares(one, key) for key in ("vcpus", "memory_mb")))
            for one in plan["hosts"]
        )
        print_table(("HOST", "VCPUS", "MEMORY"), rows)
        say("")
    print_grouped("stays", ((vm_of(one, plan), one["explanation"]) for one in plan["unmovable"]))
    for text in plan["unrepaired"][:_MAX_LISTED]:
        say(("remains  ", "bold red"), text)
    if len(plan["unrepaired"]) > _MAX_LISTED:
        say(("The rest are in --json.", "dim"))
    print_ending(plan["moves"], plan, good=plan["met"])


def _shares(host: Json, key: str) -> str:
    capacity = host["capacity"][key]
    return " to ".join(f"{host[when][key] / (capacity or 1):.0%}" for when in ("before", "after"))
