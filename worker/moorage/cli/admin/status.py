"""`moorage status`."""

from moorage.cli.command import Exit, JsonFlag, command
from moorage.cli.live import open_api
from moorage.cli.output import print_json, say
from moorage.model.text import count_text, duration_text
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.wire.fields import Json


@command
async def status(
    servers: ServerSettings, api: ApiSettings, scope: ScopeSettings, as_json: JsonFlag = False
) -> Exit:
    """Show the lock, queues, inventory, holds and recent refusals. Exits 3 on any problem."""
    async with open_api(servers, api, scope, quiet=True) as http:
        report = await http.request("GET", "status")
    if as_json:
        print_json(report)
    else:
        _show(report)
    return Exit.DONE if report["healthy"] else Exit.BROKEN


def _line(label: str, text: str) -> None:
    say((f"{label:<14}", "bold"), text)


def _show(report: Json) -> None:
    verdict = ("is healthy", "bold green") if report["healthy"] else ("needs attention", "bold red")
    say(f"Scope {report['scope']} ", verdict)
    for problem in report["problems"]:
        say(("  ! ", "bold red"), problem)
    if "epoch" in report:
        _show_ledger(report)
    if "queues" in report:
        for name, depth in report["queues"].items():
            waiting = depth and f"{depth['messages']:,} waiting"
            text = (
                f"{waiting}, {count_text(depth['consumers'], 'consumer')}" if depth else "missing"
            )
            _line(name.rpartition(".")[2].capitalize(), text)
        _line("Dead letters", f"{report['dead_letters']:,} on this broker")
    if "refusals" in report:
        _line("Refusals", "recently:" if report["refusals"] else "none recently")
        for one in report["refusals"]:
            say(f"{one['count']:>7,}  {one['outcome']}, {one['cause']}")
            say((f"         {one['latest_instance'] or '?'}: {one['latest_explanation']}", "dim"))


def _age_text(source: Json) -> str:
    if source["age_seconds"] is None:
        return f"{source['name']} is not loaded"
    text = f"{source['name']} changed {duration_text(source['age_seconds'])} ago"
    read = source.get("read_seconds_ago")
    return text if read is None else f"{text}, and was read at most {duration_text(read)} ago"


def _show_ledger(report: Json) -> None:
    _line("Lock", f"{report['holder'] or 'free'}, epoch {report['epoch']}")
    _line("Journal", f"entry {report['seq']:,}, published up to {report['published']:,}")
    ages = map(_age_text, report["sources"])
    counts = f"{count_text(report['hosts'], 'host')}, {count_text(report['vms'], 'VM record')}"
    _line("Inventory", "; ".join([counts, *ages]))
    oldest = report["oldest_hold_seconds"]
    age = "" if oldest is None else f", the oldest from {duration_text(oldest)} ago"
    _line("Holds", f"{report['holds']:,}{age}")
