"""`moorage tail`."""

import sys
from contextlib import aclosing
from typing import Annotated

import typer

from moorage.cli.command import JsonFlag, command
from moorage.cli.live import open_client
from moorage.cli.output import complain, print_result
from moorage.model.errors import UnavailableError
from moorage.settings.connection import ApiSettings, ProducerSettings, ScopeSettings, ServerSettings


@command
async def tail(
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    topic: Annotated[
        list[str] | None,
        typer.Option(help="Only these routing keys, such as 'decision.*.no_host'. Repeatable."),
    ] = None,
    after: Annotated[
        int | None, typer.Option(min=0, help="Start after this seq. Needs the HTTP API.")
    ] = None,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Follow results as they are published, through restarts of the servers."""
    last_fault = ""

    def report(fault: UnavailableError | None) -> None:
        nonlocal last_fault
        if fault is None:
            complain(f"Following scope {scope.scope}.")
        elif not last_fault:
            complain(f"Reconnecting: {fault}")
        last_fault = str(fault or "")

    shown = 0
    async with (
        open_client(servers, api, scope, ProducerSettings()) as client,
        aclosing(client.published(topic or ["#"], after=after, listener=report)) as results,
    ):
        async for _, result in results:
            print_result(result, as_json=as_json, prefix=f"{result['at'][11:19]} ", says_who=True)
            sys.stdout.flush()
            if (shown := shown + 1) == count:
                return
