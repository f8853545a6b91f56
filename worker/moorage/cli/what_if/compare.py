"""`moorage compare`."""

import itertools
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.command import Exit, JsonFlag, command
from moorage.cli.output import print_json, say, warn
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
from moorage.model.errors import InvalidInputError, MoorageError
from moorage.services.replay.comparison import Comparison, Difference
from moorage.services.replay.gates import MEASURES, failures, read_gates
from moorage.services.replay.report import KIND_TEXTS, render_report
from moorage.services.replay.run import Replay
from moorage.services.replay.variant import Variant
from moorage.settings.connection import ScopeSettings
from moorage.settings.scheduler import SchedulerSettings
from moorage.sources.traffic import Traffic, open_traffic
from moorage.wire.fields import Json

_MAX_VARIANTS = 12
_MAX_IN_REPORT = 200
_MAX_IN_TERMINAL = 3


@command
def compare(
    file: TrafficFile,
    scheduler_settings: SchedulerSettings,
    scope: ScopeSettings,
    fleet: Annotated[
        list[Path] | None, typer.Option(metavar="FLEET", help="A fleet to try. May be repeated.")
    ] = None,
    pipelines: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A file or folder of pipelines. May be repeated."),
    ] = None,
    pipeline: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A pipeline to use for every request. May be repeated."),
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page with plots.")
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MEASURE[=N]",
            help="Status 1 if a variant is worse than the baseline by more than N, or 0: "
            f"{', '.join(MEASURES)}. May be repeated.",
        ),
    ] = None,
    land: LandFlag = False,
    strict: StrictFlag = False,
    since: Since = None,
    as_json: JsonFlag = False,
) -> Exit:
    """Replay a stream, a capture or a trace under several pipelines or fleets.

    Each combination is a variant, and the first is the baseline. If there is only one, the
    baseline is the input as it stands.
    """
    gates, complaints = read_gates(fail_on or ()), Complaints(file, strict=strict)
    if html and (html.is_dir() or not os.access(html.parent, os.W_OK) or _same_file(html, file)):
        raise InvalidInputError(f"cannot write the page to {html}", "--html")
    kept: list[Difference] = []
    seen: Counter[tuple[str, str]] = Counter()
    with open_traffic(file, read_since(since)) as traffic:
        lands, once = land or traffic.is_trace, cache(warn)  # Variants share their fleet.
        common = Variant(scheduler_settings, land=lands, scope=scope.scope, warn=once)
        variants = _variants(common, traffic, fleet or (), pipelines or (), pipeline or ())
        replays = [Replay(variant, traffic.opening) for variant in variants]
        comparison = Comparison(replays, None if as_json else _MAX_IN_REPORT)
        with with_progress(traffic, printing=as_json) as items:
            for found in itertools.chain.from_iterable(map(comparison.feed, items)):
                if isinstance(found, BadLine):
                    complaints.report(found)
                    continue
                if as_json:
                    print_json({"change": found.dump()})
                seen[found.variant, found.kind] += 1
                kept += [found] if seen[found.variant, found.kind] <= _MAX_IN_REPORT else []
        conclude(file, replays, traffic)
    summaries = comparison.summaries()
    if gates and not summaries[0]["requests"]:
        raise InvalidInputError(f"{file}: holds no requests, so passing would prove nothing")
    failed = list(failures(gates, summaries))
    passed = f"Passes on {', '.join(gate.measure for gate in gates)}." if gates else ""
    if html:
        _write(html, render_report(file.name, comparison, kept, passed, failed))
    if as_json:
        print_json({"summary": {"variants": summaries, "passed": not failed, "failures": failed}})
    else:
        _print_comparison(summaries, kept, failed or [passed], "red" if failed else "green")
    return Exit.DOES_NOT_FIT if failed else Exit.DONE


def _variants(
    common: Variant,
    traffic: Traffic,
    fleets: Sequence[Path],
    folders: Sequence[Path],
    names: Sequence[str],
) -> list[Variant]:
    scheduler_settings = common.scheduler_settings
    choices: tuple[Sequence[Path | None], Sequence[Path | None], Sequence[str]]
    choices = (
        fleets or [scheduler_settings.fleet],
        folders or [scheduler_settings.pipelines],
        names or [""],
    )
    combinations = list(itertools.product(*choices))
    if len(combinations) > _MAX_VARIANTS:
        raise InvalidInputError(
            f"{len(combinations)} variants are over the limit of {_MAX_VARIANTS}"
        )
    variants: list[Variant] = []
    if len(combinations) == 1:
        variants.append(_as_it_stands(common, traffic, *combinations[0]))
    for fleet, folder, name in combinations:
        parts = zip((fleet, folder, name), choices, strict=True)
        differing = [str(part) for part, choice in parts if len(choice) > 1]
        label = " + ".join(differing) or str(name or folder or fleet or "with these settings")
        if any(other.name == label for other in variants):
            label += f" ({len(variants) + 1})"
        settings = scheduler_settings.model_copy(update={"fleet": fleet, "pipelines": folder})
        variants.append(replace(common, scheduler_settings=settings, pipeline=name, name=label))
    return variants


def _as_it_stands(
    common: Variant, traffic: Traffic, fleet: Path | None, folder: Path | None, name: str
) -> Variant:
    scheduler_settings = common.scheduler_settings
    if traffic.opening and (name or folder or fleet or scheduler_settings.model_fields_set):
        return replace(
            common, scheduler_settings=SchedulerSettings.model_construct(), name="as captured"
        )
    if name or folder:
        settings = scheduler_settings.model_copy(update={"fleet": fleet, "pipelines": None})
        return replace(common, scheduler_settings=settings, name="as it stands")
    raise InvalidInputError(
        "there is nothing to compare; give --pipeline or --pipelines, or --fleet twice"
    )


def _same_file(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)


def _write(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise MoorageError(f"{path}: {error.strerror}") from None


def _print_comparison(
    summaries: Sequence[Json], kept: Sequence[Difference], verdicts: Sequence[str], colour: str
) -> None:
    print_figures([summary["name"] for summary in summaries], summaries)
    for summary in summaries[1:]:
        for kind, text in KIND_TEXTS.items():
            found = [one for one in kept if (one.variant, one.kind) == (summary["name"], kind)]
            if found:
                say("")
                say((f"{text} under {summary['name']}: {summary['changes'][kind]:,}", "bold"))
            for one in found[:_MAX_IN_TERMINAL]:
                before, after = (side.host or side.outcome for side in (one.before, one.after))
                say(f"  line {one.line}, {one.after.instance}: {before} -> {after}. {one.reason}")
        if not summary["changed"]:
            say("")
            say(f"Every decision is the same under {summary['name']}.")
    for verdict in filter(None, verdicts):
        say("")
        say((verdict, f"bold {colour}"))
