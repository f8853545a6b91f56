"""`moorage place`."""

import time
from dataclasses import replace
from typing import Annotated

import typer

from moorage.cli.command import Exit, JsonFlag, StreamFile, command, exit_for
from moorage.cli.output import complain, print_result, warn
from moorage.core.decide import decide
from moorage.model.decision import Decision, Outcome
from moorage.model.errors import InvalidInputError
from moorage.model.request import Request
from moorage.services.inventory.offline import offline_state
from moorage.settings.connection import ScopeSettings
from moorage.settings.scheduler import SchedulerSettings
from moorage.sources.stream import read_stream
from moorage.wire.results.encode import dump_preview


@command
def place(
    file: StreamFile,
    scheduler_settings: SchedulerSettings,
    scope: ScopeSettings,
    detail: Annotated[
        bool, typer.Option("--detail", help="Add scores, activations and removing filters.")
    ] = False,
    as_json: JsonFlag = False,
) -> Exit:
    """Decide each request on its own against the unchanged fleet. Needs no server."""
    state, now, statuses = offline_state(scheduler_settings, scope.scope, warn), time.time(), set()
    for line in read_stream(file):
        now = now if line.at is None else line.at
        if line.kind == "event":
            complain(f"{file}:{line.number}: skipping an event, as `place` changes nothing")
            continue
        message = line.message()
        if detail and isinstance(request := message.body, Request):
            options = replace(request.options, detail=True)
            message = message._replace(body=replace(request, options=options))
        decision = located(decide(state, message, now), line.number)
        print_result(dump_preview(decision, state.scope, line.id, now), as_json=as_json)
        statuses.add(exit_for(decision.outcome))
    if not statuses:
        raise InvalidInputError(f"{file}: holds no requests")
    return max(statuses)


def located(decision: Decision, line: int) -> Decision:
    if decision.outcome != Outcome.REJECTED:
        return decision
    return decision._replace(explanation=f"Line {line}: {decision.explanation}")
