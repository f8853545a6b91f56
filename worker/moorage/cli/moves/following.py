"""Steering a plan, and following its progress."""

import asyncio
import sys
import time
import uuid
from urllib.parse import quote

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from moorage.cli.output import complain, console, say
from moorage.client.over_http import HttpTransport
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.migration import MovePhase, PlanPhase
from moorage.model.proposals import Proposal
from moorage.model.text import named
from moorage.wire.events.proposals import dump_proposal
from moorage.wire.fields import Json, parse_time

STYLES = {"Succeeded": "green", "Failed": "bold red", "Stopped": "bold red", "Skipped": "yellow"}
_POLL_SECONDS = 0.5
_PENDING_PATIENCE_SECONDS = 15
_OUTAGE_SECONDS = 600


async def send_event(web: HttpTransport, proposal: Proposal) -> str:
    """Returns the leader's words, or raises with them."""
    receipt = await web.request(
        "POST", "events", dump_proposal(proposal), message_id=uuid.uuid4().hex
    )
    if receipt["outcome"] != "applied":
        raise InvalidInputError(receipt["explanation"])
    return str(receipt["explanation"])


async def read_plan(web: HttpTransport, name: str) -> Json:
    shown: Json = await web.request("GET", f"plans/{quote(name, safe='')}")
    return shown


async def follow(web: HttpTransport, name: str, *, to_the_end: bool, quiet: bool) -> Json:
    """Until the plan rests or, without `to_the_end`, until a controller has taken it up."""
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    is_shown = to_the_end and console.is_terminal and not quiet
    said: set[object] = set()
    with Progress(*columns, console=console, disable=not is_shown, transient=True) as progress:
        bar = progress.add_task(name, total=None)
        while True:
            shown = await _read_patiently(web, name)
            status = shown["plan"]["status"]
            progress.update(
                bar, total=status["total"] - status["failed"], completed=status["succeeded"]
            )
            if to_the_end and not quiet:
                _say_news(shown, said)
            phase = PlanPhase(status["phase"])
            is_active = any(MovePhase(m["status"]["phase"]).is_active for m in shown["migrations"])
            if phase == PlanPhase.PENDING:
                if shown["now"] - parse_time(status["since"]) > _PENDING_PATIENCE_SECONDS:
                    complain(
                        f"error: plan {name} has not started. Either no controller can reach "
                        "Nova, or Nova is waiting for one of the hosts. The plan may still start "
                        "within ten minutes, unless you cancel it"
                    )
                    return shown
            elif not to_the_end or not (phase == PlanPhase.RUNNING or is_active):
                break
            # Each answer has all the migrations, so ask less often about a long plan.
            await asyncio.sleep(_POLL_SECONDS * (1 + len(shown["migrations"]) // 200))
    if not quiet:
        say_outcome(shown["plan"])
    return shown


def say_outcome(plan: Json) -> None:
    name, status = plan["metadata"]["name"], plan["status"]
    phase = PlanPhase(status["phase"])
    text = f"Plan {name} {phase.text}. {status.get('message', '')}"
    say((text.strip(), STYLES.get(phase, "bold")))
    if phase == PlanPhase.RUNNING:
        say((f"Follow it with: moorage plans show {name} --wait", "dim"))
    elif phase in {PlanPhase.PAUSED, PlanPhase.STOPPED}:
        say((f"Go on with: moorage plans resume {name}", "dim"))
    elif phase.is_final and plan["spec"]["goal"] == "drain":
        say(("Disabled hosts stay so until: moorage undrain HOST...", "dim"))


async def _read_patiently(web: HttpTransport, name: str) -> Json:
    """The plan outlives a restart of the API, so waiting for it should too."""
    give_up, warned = time.monotonic() + _OUTAGE_SECONDS, False
    while True:
        try:
            return await read_plan(web, name)
        except UnavailableError as error:
            if time.monotonic() > give_up:
                raise
            if not warned:
                complain(f"warning: {error}; still waiting")
            warned = True
        await asyncio.sleep(_POLL_SECONDS)


def _say_news(shown: Json, said: set[object]) -> None:
    for one in shown["migrations"]:
        spec, phase = one["spec"], MovePhase(one["status"]["phase"])
        word = MovePhase.MIGRATING if phase.is_active else phase
        if phase != MovePhase.PENDING and (key := (spec["number"], word)) not in said:
            said.add(key)
            server = named(spec["instance"], shown.get("names", {}))
            text = f"{server} from {spec['sourceHost']} to {spec['destinationHost']}"
            if phase in {MovePhase.FAILED, MovePhase.SKIPPED}:
                text += f": {one['status'].get('message', '')}"
            say((f"{word.lower():<10}", STYLES.get(word, "")), text)
    sys.stdout.flush()
