"""`moorage replay`."""

from collections import Counter
from enum import StrEnum
from typing import Annotated

import typer

from moorage.cli.command import Exit, JsonFlag, command
from moorage.cli.output import print_json, print_result, say, warn
from moorage.cli.what_if.replay_options import (
    Complaints,
    LandFlag,
    Since,
    StrictFlag,
    TrafficFile,
    conclude,
    print_figures,
    read_since,
    with_progress,
)
from moorage.model.analysis.traffic import BadLine
from moorage.model.decision import Outcome
from moorage.model.errors import InvalidInputError
from moorage.model.text import count_text
from moorage.services.replay.run import Decided, Replay
from moorage.services.replay.variant import Variant
from moorage.settings.connection import ScopeSettings
from moorage.settings.scheduler import SchedulerSettings
from moorage.sources.traffic import open_traffic
from moorage.wire.fields import Json
from moorage.wire.results.encode import dump_entry

_MAX_NOTABLE = 10


class Show(StrEnum):
    ALL = "all"
    NOTABLE = "notable"
    NONE = "none"


@command
def replay(
    file: TrafficFile,
    scheduler_settings: SchedulerSettings,
    scope: ScopeSettings,
    pipeline: Annotated[
        str, typer.Option(metavar="NAME", help="Use this pipeline for every request.")
    ] = "",
    land: LandFlag = False,
    stop_on_no_host: Annotated[
        bool, typer.Option("--stop-on-no-host", help="Stop at the first refusal, with status 1.")
    ] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Status 1 if a decision differs from the capture's.")
    ] = False,
    strict: StrictFlag = False,
    since: Since = None,
    show: Annotated[
        Show | None,
        typer.Option(
            help="Which decisions to print. Notable: the first ten refusals and errors, and the "
            "first ten that differ from the capture's. [default: notable, or all with --json]"
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> Exit:
    """Run a stream, a capture or a trace in order on a virtual clock. Needs no server."""
    show = show or (Show.ALL if as_json else Show.NOTABLE)
    complaints, shown, stopped_at = Complaints(file, strict=strict), Counter[str](), None
    with open_traffic(file, read_since(since)) as traffic:
        if verify and not traffic.opening:
            raise InvalidInputError(f"{file}: is no capture, so there is nothing to --verify")
        variant = Variant(
            scheduler_settings, pipeline, land or traffic.is_trace, scope.scope, warn=warn
        )
        run = Replay(variant, traffic.opening)
        with with_progress(traffic, printing=show == Show.ALL) as items:
            for result in filter(None, map(run.feed, items)):
                if isinstance(result, BadLine):
                    complaints.report(result)
                    continue
                outcome = result.decision.outcome
                if outcome == Outcome.REJECTED and not result.recorded:
                    complaints.report(BadLine(result.line, result.decision.explanation))
                if show == Show.ALL or (show == Show.NOTABLE and _is_notable(result, shown)):
                    _print_decision(result, run.state.scope, as_json=as_json)
                if stop_on_no_host and outcome == Outcome.NO_HOST:
                    stopped_at = result.line
                    break
        conclude(file, [run], traffic)
    summary = run.measures.summary() | {"stopped_at_line": stopped_at}
    _print_summary(summary, as_json=as_json)
    return Exit.DOES_NOT_FIT if stopped_at or (verify and summary["different"]) else Exit.DONE


def _is_notable(decided: Decided, shown: Counter[str]) -> bool:
    if not decided.differs and decided.decision.hosts:
        return False
    kind = "different" if decided.differs else "without a host"
    shown[kind] += 1
    return shown[kind] <= _MAX_NOTABLE


def _print_decision(decided: Decided, scope: str, *, as_json: bool) -> None:
    result, recorded = dump_entry(decided.entry, scope, 0)[1], decided.recorded
    result["hosts"] = list(decided.decision.hosts)
    result["line"] = decided.line
    if recorded:
        same = not decided.differs
        result["recorded"] = {"outcome": recorded.outcome, "host": recorded.host, "same": same}
    prefix = f"line {decided.line}: "
    print_result(result, as_json=as_json, prefix=prefix)
    if recorded and decided.differs and not as_json:
        was = f"{recorded.outcome}, {', '.join(recorded.hosts[:3]) or 'no host'}"
        say(" " * len(prefix), (f"recorded {was}: {recorded.explanation}", "dim"))


def _print_summary(summary: Json, *, as_json: bool) -> None:
    if as_json:
        print_json({"summary": summary})
        return
    print_figures(["Result"], [summary])
    if summary["stopped_at_line"]:
        say(f"Stopped at the first refusal, on line {summary['stopped_at_line']}.")
    if summary["recorded"]:
        same = summary["recorded"] - summary["different"]
        text = f"As recorded: {same:,} of {count_text(summary['recorded'], 'decision')}."
        say((text, "yellow" if summary["different"] else "green"))
