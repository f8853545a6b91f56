"""`moorage plans`."""

from typing import Annotated

import typer

from moorage.cli.command import Exit, JsonFlag, ListsByDefault, command
from moorage.cli.live import open_api
from moorage.cli.moves.following import follow, read_plan, say_outcome, send_event
from moorage.cli.output import print_json, print_table, say
from moorage.model.migration import MigrationPlan, PlanPhase
from moorage.model.proposals import ChangePlan
from moorage.model.text import duration_text, list_text, named
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.wire.fields import validated
from moorage.wire.objects import migration as wire

plans = typer.Typer(rich_markup_mode=None, cls=ListsByDefault)
Name = Annotated[str, typer.Argument(metavar="PLAN")]


@plans.command("list")
@command
async def list_plans(
    servers: ServerSettings, api: ApiSettings, scope: ScopeSettings, as_json: JsonFlag = False
) -> None:
    """List the plans of the last week."""
    async with open_api(servers, api, scope, needs_broker=False) as web:
        found = await web.request("GET", "plans")
    if as_json:
        for item in found["items"]:
            print_json(item)
    elif not found["items"]:
        say("No plans.")
    else:
        rows = (
            _row(validated(wire.MigrationPlan, one).value(), found["now"]) for one in found["items"]
        )
        print_table(("Plan", "About", "By", "Age", "State", "Moved", "Failed", "Status"), rows)


@plans.command()
@command
async def show(
    name: Name,
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    wait: Annotated[bool, typer.Option("--wait", help="Follow it until it ends.")] = False,
    as_json: JsonFlag = False,
) -> Exit:
    """Show a plan's migrations. With --wait, exit status 0 means that it succeeded."""
    async with open_api(servers, api, scope, needs_broker=False) as web:
        shown = await read_plan(web, name)
        if wait:
            shown = await follow(web, name, to_the_end=True, quiet=as_json)
    if as_json:
        print_json(shown)
    elif not wait:
        migrations = [validated(wire.Migration, one).value() for one in shown["migrations"]]
        names = shown.get("names", {})
        rows = (
            (
                named(m.move.instance, names),
                *m.move[1:3],
                m.move.method,
                m.phase,
                m.move.reason,
                m.message,
            )
            for m in migrations
        )
        print_table(("VM", "From", "To", "How", "State", "Why", "Status"), rows)
        say_outcome(shown["plan"])
    has_succeeded = shown["plan"]["status"]["phase"] == PlanPhase.SUCCEEDED
    return Exit.DONE if has_succeeded or not wait else Exit.DOES_NOT_FIT


def _add_steering(verb: str, phase: PlanPhase, summary: str) -> None:
    async def steer(
        name: Name, servers: ServerSettings, api: ApiSettings, scope: ScopeSettings
    ) -> None:
        async with open_api(servers, api, scope) as web:
            await read_plan(web, name)  # For its suggestion of a name.
            say(await send_event(web, ChangePlan(name, phase)))

    plans.command(verb, help=summary)(command(steer))


_add_steering("pause", PlanPhase.PAUSED, "Start no more migrations. Running ones go on.")
_add_steering("resume", PlanPhase.PENDING, "Go on with a plan that is paused or has stopped.")
_add_steering("cancel", PlanPhase.CANCELLED, "End a plan. Running migrations go on.")


def _row(plan: MigrationPlan, now: float) -> tuple[object, ...]:
    question = plan.question
    return (
        plan.name,
        list_text(question.hosts, 3) if question.hosts else question.flavor or question.zone,
        plan.owner,
        duration_text(now - plan.created),
        plan.phase,
        f"{plan.succeeded:,} of {plan.total - plan.failed:,}",
        plan.failed or None,
        plan.message,
    )
