"""`moorage why`."""

from typing import Annotated

import typer

from moorage.cli.command import Exit, JsonFlag, command
from moorage.cli.live import open_api
from moorage.cli.output import print_json, print_result, print_table, say
from moorage.model.text import count_text, duration_text, list_text, named
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.wire.fields import Json
from moorage.wire.inbound import storable

_STAYS_SHOWN = 10


@command
async def why(
    instance: Annotated[
        str,
        typer.Argument(
            metavar="INSTANCE",
            help="A VM's id or name, for its newest decision. Or a decision id or request id.",
        ),
    ],
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    host: Annotated[
        str | None, typer.Option("--host", metavar="HOST", help="Say why not this host.")
    ] = None,
    fix: Annotated[
        bool, typer.Option("--fix", help="List what would make a refused request fit now.")
    ] = False,
    as_json: JsonFlag = False,
) -> Exit:
    """Explain a recorded decision, as things stood then. Exits 1 if --fix finds nothing."""
    # The journal stores names that are not valid text in this escaped form, and a URL can carry no
    # other.
    instance, host = storable(instance), host and storable(host)
    async with open_api(servers, api, scope, needs_broker=False) as http:
        report = await http.request("GET", "why", instance=instance, host=host, fix=fix)
    if as_json:
        print_json(report)
    else:
        _show(report, wants_fix=fix)
    unfixable = (fixed := report["fix"]) and not (fixed["fixes"] or fixed.get("needless"))
    return Exit.DOES_NOT_FIT if unfixable else Exit.DONE


def _show(report: Json, *, wants_fix: bool) -> None:
    decision = report["decision"]
    print_result(
        {key: decision[key] for key in decision if key != "scores"}, as_json=False, says_who=True
    )
    facts = [decision["id"], decision["at"], decision["request"]["intent"], decision["pipeline"]]
    say((" " * 9 + ", ".join(filter(None, facts)), "dim"))
    request, names = decision["request"], report.get("names", {})
    subjects = {"server": request["instance"], "project": request.get("project")}
    if known := [f"{noun} {named(key, names)}" for noun, key in subjects.items() if key in names]:
        say(" " * 9 + ", ".join(known))
    if report["note"]:
        say(("note: ", "yellow"), report["note"])
    if report.get("afterwards") and not (report["why_not"] or wants_fix):
        _show_sequel(report["afterwards"])
    if report["why_not"]:
        _show_host(report["why_not"])
    if wants_fix:
        _show_fixes(report)
    if report["why_not"] or wants_fix:
        return
    _show_funnel(report)
    if report["reasons"]:
        _heading("Why")
        for reason in report["reasons"]:
            say(reason)
    if report["history"] and report["history"]["count"] > 1:
        _show_history(report["history"])
    more = "--host HOST" + ("" if decision["host"] else " or --fix")
    say()
    say((f"For more, add {more}.", "dim"))


def _heading(text: str) -> None:
    say()
    say((text, "bold underline"))


def _show_sequel(sequel: Json) -> None:
    if sequel["events"] or sequel["text"]:
        _heading("Afterwards")
    for event in sequel["events"]:
        say((f"{event['at']}  ", "dim"), event["explanation"])
    if sequel["text"]:
        say(sequel["text"])


def _show_funnel(report: Json) -> None:
    decision, findings = report["decision"], report["findings"]
    if not decision["funnel"]:
        return
    # A refusal's steps are shown as its explanation counts them.
    stages = (findings.get("narrowing") or findings["funnel"]) if findings else []
    names = {stage["step"]: stage["removed"] for stage in stages}
    counts = [{"step": step, "removed": hosts["count"]} for step, hosts in names.items()]
    left = decision["candidates"]
    rows = [("candidates", "", f"{left:,}", "")]
    for stage in counts or decision["funnel"]:
        if stage["removed"]:
            left -= stage["removed"]
            hosts = _hosts_text(names[stage["step"]]) if names else ""
            rows.append((stage["step"], f"{stage['removed']:,}", f"{left:,}", hosts))
    if findings and left:
        rows.append(("survivors", "", f"{left:,}", _hosts_text(findings["survivors"])))
    _heading("Funnel")
    print_table(("Step", "Removed", "Left", "Hosts"), rows)


def _hosts_text(hosts: Json) -> str:
    more = hosts["count"] - len(hosts["names"])
    return ", ".join(hosts["names"]) + (f" and {more:,} more" if more else "")


def _show_host(verdict: Json) -> None:
    _heading(f"Why {'' if verdict['standing'] == 'chosen' else 'not '}{verdict['host']}")
    say(verdict["text"])
    rows = [
        (
            one["weigher"],
            f"{one['multiplier']:g}",
            f"{one['value']:+.4f}",
            f"{one['winners_value']:+.4f}",
            "" if one["wins_at"] is None else f"{one['wins_at']:.12g}",
        )
        for one in verdict["contributions"]
    ]
    if rows:
        say()
        print_table(("Weigher", "Multiplier", "This host", "Winner", "Wins at"), rows)


def _show_fixes(report: Json) -> None:
    _heading("What would make it fit now")
    decision, found = report["decision"], report["fix"]
    if found is None:
        say("Nothing to fix: it got a host." if decision["host"] else "Correct the request.")
        return
    now = found["explanation"]
    if found.get("needless"):
        say(f"Nothing to fix. {found['needless']}")
    elif (decision["cause"] or "").startswith("nova_"):
        say("Nova refused it, so no change can be tried here.")
    elif not found["fixes"]:
        say(f"No small change would. As it is: {now}")
    elif found["outcome"] == "no_host" and not decision["explanation"].startswith(now):
        say((f"Things have changed since. Now: {now}", "dim"))
    for fix in found["fixes"]:
        say((f"{fix['kind']:<11}", "bold"), fix["text"], (f" It would go to {fix['host']}.", "dim"))


def _show_history(history: Json) -> None:
    _heading(f"History of {count_text(history['count'], 'decision')}")
    if stays := history["stays"]:
        texts = [
            f"{stay['host']} ({'last' if stay is stays[-1] else duration_text(stay['seconds'])})"
            for stay in stays[-_STAYS_SHOWN:]
        ]
        say(" -> ".join(["..."] * (len(stays) > _STAYS_SHOWN) + texts))
    if history["loops"]:
        say(("loop: ", "yellow"), f"it came back to {list_text(history['loops'])}.")
    rows = [
        (one["id"], one["at"], one["intent"], one["outcome"], ", ".join(one["top_hosts"]))
        for one in history["decisions"]
    ]
    print_table(("Decision", "Time", "Intent", "Outcome", "Best hosts"), rows)
    if len(rows) < history["count"]:
        more = " or more" * bool(history.get("cut"))
        say((f"These are {len(rows)} of {history['count']:,}{more}.", "dim"))
