"""`moorage drain` and `moorage undrain`."""

import time
from dataclasses import replace
from typing import Annotated

import typer

from moorage.cli.command import Exit, JsonFlag, command
from moorage.cli.moves import flags
from moorage.cli.moves.executing import Execute, Execution, Reason, Wait, Yes
from moorage.cli.moves.printing import print_ending, print_moves, size_of, vm_of
from moorage.cli.output import print_table, say, warn
from moorage.core.drain.plan import plan_drain
from moorage.model.analysis.moves import (
    DEFAULT_EXTRA_MOVES,
    DEFAULT_TIME_LIMIT,
    MAX_MOVES,
    Goal,
    Method,
    Question,
    read_labels,
)
from moorage.model.errors import InvalidInputError
from moorage.model.text import list_text, named
from moorage.services.admin.solver import Highs
from moorage.services.inventory.offline import offline_state
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.settings.moves import MoveSettings
from moorage.settings.scheduler import SchedulerSettings
from moorage.wire.fields import Json
from moorage.wire.results.drain import dump_plan

_NO_HOSTS = "name the hosts, or give --zone or --label"


@command
async def drain(
    scheduler_settings: SchedulerSettings,
    move_settings: MoveSettings,
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    hosts: flags.Hosts = None,
    zone: flags.Zone = "",
    label: flags.Labels = None,
    lost: Annotated[
        bool, typer.Option("--lost", help="They fail: evacuate, using failover reservations.")
    ] = False,
    any_zone: flags.AnyZone = False,
    pipeline: flags.Pipeline = "",
    cold: flags.Cold = False,
    max_extra_moves: Annotated[
        int, typer.Option(min=0, max=MAX_MOVES, help="Moves of other hosts' VMs, to make room.")
    ] = DEFAULT_EXTRA_MOVES,
    time_limit: flags.TimeLimit = DEFAULT_TIME_LIMIT,
    execute: Execute = False,
    yes: Yes = False,
    wait: Wait = False,
    reason: Reason = "",
    force: Annotated[
        bool, typer.Option("--force", help="Bypass Nova's scheduler for affinity groups.")
    ] = False,
    partial: Annotated[
        bool, typer.Option("--partial", help="Carry the plan out although not all can move.")
    ] = False,
    as_json: JsonFlag = False,
) -> Exit:
    """Say whether hosts can be emptied or lost. With --execute, disable and empty them."""
    question = Question(
        *(tuple(hosts or ()), zone, read_labels(label or ()), lost, any_zone, pipeline),
        max_moves=max_extra_moves,
        cold=cold,
        never_move=flags.marks_of(scheduler_settings),
        time_limit=time_limit,
        force=force,
    )
    if not (hosts or zone or label):
        raise InvalidInputError(_NO_HOSTS)
    if lost and execute:
        raise InvalidInputError("--lost only asks a question; Moorage does not evacuate VMs")
    execution = Execution(servers, api, scope, execute, yes, wait, as_json)
    execution.check(scheduler_settings.fleet, reason)
    if scheduler_settings.fleet:
        state = offline_state(scheduler_settings, scope.scope, warn)
        plan = dump_plan(plan_drain(state, question, time.time(), solver=Highs(time_limit)))
    else:
        own = {"host": hosts, "lost": lost, "force": force, "max_extra_moves": max_extra_moves}
        plan = await execution.ask("drain", **flags.query_of(question), **own)
    if not as_json:
        _print_plan(plan)
    if not execute:
        return execution.leave(plan, Exit.DONE if plan["fits"] else Exit.DOES_NOT_FIT)
    moves = [move for move in plan["moves"] if force or move.get("method") != Method.FORCED]
    if not (partial or (plan["fits"] and moves == plan["moves"])):
        advice = "--force allows forced moves, and " * (moves != plan["moves"])
        return execution.refuse(plan, f"{advice}--partial moves what can be moved")
    chosen = replace(question, hosts=tuple(plan["hosts"]), zone="", labels={})
    return await execution.carry_out(plan, moves, chosen, move_settings, reason)


@command
async def undrain(
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    hosts: flags.Hosts = None,
    zone: flags.Zone = "",
    label: flags.Labels = None,
    as_json: JsonFlag = False,
) -> Exit:
    """Put hosts back into service, by having their compute services enabled in Nova."""
    if not (hosts or zone or label):
        raise InvalidInputError(_NO_HOSTS)
    execution = Execution(servers, api, scope, execute=True, yes=True, wait=True, as_json=as_json)
    chosen = await execution.ask("hosts", host=hosts, zone=zone, label=label)
    by_name = not (zone or label)
    question = Question(tuple(chosen["hosts"]), goal=Goal.UNDRAIN, max_moves=0, force=by_name)
    return await execution.carry_out(chosen, [], question, MoveSettings.model_construct())


def _print_plan(plan: Json) -> None:
    print_moves(plan)
    if moves := plan["reservation_moves"]:
        rows = ((m["reservation"], size_of(m), m["source"], m["destination"]) for m in moves)
        print_table(("RESERVATION", "SIZE", "FROM", "TO"), rows)
        say("")
    for move in plan["blockers"]:
        what = f"{vm_of(move, plan)} ({size_of(move)}) on {move['source']}"
        say(("blocker  ", "bold red"), f"{what}: {move['explanation']}")
    for broken in plan["broken_commitments"]:
        slots = broken["slots"]
        project = named(broken["project"], plan.get("names", {}))
        what = f"commitment {broken['commitment']} of project {project}"
        names = list_text([slot["reservation"] for slot in slots], 3)
        say(("breaks   ", "bold red"), f"{what} loses {names}: {slots[0]['explanation']}")
    print_ending(plan["moves"] + plan["blockers"], plan, good=plan["fits"])
    if plan.get("search"):
        say(plan["search"])
