"""`moorage shadow`."""

from typing import Annotated

import typer

from moorage.cli.command import JsonFlag, command
from moorage.cli.live import open_api
from moorage.cli.output import print_json, print_table, say
from moorage.model.text import count_text
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.wire.fields import Json

_MEANINGS = {
    "same": "Both chose the same host",
    "tied": "Nova's host scores as well as Moorage's",
    "outranked": "Nova's host is acceptable, and Moorage prefers another",
    "removed": "Moorage would not allow Nova's host, and has another",
    "refused": "Moorage has no host: enforcing would fail this request",
    "passed": "Not Moorage's hosts: Nova's order would stand",
    "undecided": "Moorage gave an error: Nova's order would stand",
}


@command
async def shadow(
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    hours: Annotated[float, typer.Option(help="How far to look back.")] = 24,
    examples: Annotated[int, typer.Option(help="The newest requests shown for each cause.")] = 1,
    as_json: JsonFlag = False,
) -> None:
    """Report how often and why Nova and Moorage differ in shadow mode."""
    async with open_api(servers, api, scope, needs_broker=False) as http:
        report = await http.request("GET", "shadow", hours=hours, examples=examples)
    if as_json:
        print_json(report)
    elif report["requests"]:
        _show(report, hours)
    else:
        say(
            f"Scope {report['scope']} has no shadow decisions from the last {hours:g} h. Add "
            "?mode=shadow to the hook's URL, or set mode = shadow for the shim."
        )


def _show(report: Json, hours: float) -> None:
    requests, verdicts = report["requests"], report["verdicts"]
    opening = f"{count_text(requests, 'shadow request')} in the last {hours:g} h."
    if report["compared"]:
        opening += f" Nova and Moorage chose the same host in {verdicts['same']:,} of"
        opening += f" {report['compared']:,} compared ({report['agreement']:.1%})."
    say((opening, "bold"))
    say()
    print_table(
        ("Verdict", "Requests", "Share", "Meaning"),
        (
            (verdict, f"{count:,}", f"{count / requests:.1%}", meaning)
            for verdict, meaning in _MEANINGS.items()
            if (count := verdicts[verdict])
        ),
    )
    if report["differences"]:
        say()
        say(("Causes, the gravest first", "bold"))
    for one in report["differences"]:
        say(f"{one['count']:>7,}  ", ", ".join(filter(None, (one["verdict"], one["cause"]))))
        for example in one["examples"]:
            say((f"         {example['instance']}: {example['reason']}", "dim"))
