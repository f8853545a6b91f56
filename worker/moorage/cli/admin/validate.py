"""`moorage validate`."""

import json
import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from moorage.cli.command import Exit, JsonFlag, command
from moorage.cli.output import complain, print_json, say, warn
from moorage.engine.pipeline import Registry
from moorage.model.errors import InvalidInputError, Problem
from moorage.model.message import Unreadable
from moorage.model.pipeline import PipelineSpec
from moorage.settings.scheduler import SchedulerSettings
from moorage.sources.documents import MAX_PROBLEMS, read_documents
from moorage.sources.exports.export import Ratios
from moorage.sources.exports.kinds import kind_of_record
from moorage.sources.files import ratios_of
from moorage.sources.fleet_file import DOCUMENT_SUFFIXES, TABLE_SUFFIXES, read_fleet
from moorage.sources.pipeline_files import SHIPPED, load_registry, read_pipelines
from moorage.sources.stream import read_stream
from moorage.sources.text import STDIN, files_under, read_text, suffix_of

Check = Callable[[Path], Counter[str]]


@command
def validate(
    scheduler_settings: SchedulerSettings,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Fleets, pipelines or streams, told by content."),
    ] = None,
    as_json: JsonFlag = False,
) -> Exit:
    """Check fleet, pipeline and stream files. With none named, the shipped pipelines."""
    pipelines = partial(_pipelines, registry=load_registry())
    fleet = partial(_fleet, ratios=ratios_of(scheduler_settings))
    checks: list[tuple[Path, Check]] = (
        [(scheduler_settings.fleet, fleet)] if scheduler_settings.fleet else []
    )
    checks += [(scheduler_settings.pipelines, pipelines)] if scheduler_settings.pipelines else []
    checks += [(path, _guess(path, fleet, pipelines)) for path in files or ()]
    status = Exit.DONE
    for path, check in checks or [(SHIPPED, pipelines)]:
        found: Counter[str] = Counter()
        problems: list[str] = []
        try:
            found = check(path)
        except InvalidInputError as invalid:
            status, problems = Exit.BAD_INPUT, list(map(str, invalid.problems))
        if as_json:
            print_json(
                {"path": str(path), "valid": not problems, "found": found, "errors": problems}
            )
        elif problems:
            for problem in problems:
                complain(f"error: {problem}")
        else:
            summary = ", ".join(f"{count:,} {kind}" for kind, count in found.items())
            say(("valid ", "bold green"), f"{path}: {summary or 'empty'}")
    return status


def _fleet(path: Path, ratios: Ratios) -> Counter[str]:
    return Counter(observed.obj.kind for observed in read_fleet(path, ratios, warn).values())


def _pipelines(path: Path, registry: Registry) -> Counter[str]:
    return Counter({PipelineSpec.kind: len(read_pipelines(path, registry))})


def _stream(path: Path) -> Counter[str]:
    found: Counter[str] = Counter()
    problems = []
    for line in read_stream(path):
        found[line.kind] += 1
        if isinstance(body := line.message().body, Unreadable):
            problems.append(Problem((), f"{path}:{line.number}: {body.error}"))
            if len(problems) == MAX_PROBLEMS:
                break
    if problems:
        raise InvalidInputError.of(problems)
    return found


def _guess(path: Path, fleet: Check, pipelines: Check) -> Check:
    first = next(iter(files_under(path, DOCUMENT_SUFFIXES + TABLE_SUFFIXES)), path)
    if path == STDIN or suffix_of(first) in {".jsonl", ".ndjson"}:
        return _stream
    if suffix_of(first) in TABLE_SUFFIXES:
        return fleet
    try:
        text = read_text(first)
        is_json = re.search(r'^\s*[\[{]+\s*"', text, re.MULTILINE)
        if is_json and '"kind"' not in text and not _is_table(text):
            return _stream
        kinds = set(read_documents(first, text, _kind))
    except InvalidInputError:
        return fleet  # The fleet check reports this fault.
    return pipelines if PipelineSpec.kind.lower() in kinds else fleet


def _is_table(text: str) -> bool:
    """Whether the keys of its first record are the columns of a table."""
    try:
        record, _ = json.JSONDecoder().raw_decode(text, max(text.find("{"), 0))
    except (ValueError, RecursionError):
        return False
    return isinstance(record, dict) and kind_of_record(record) is not None


def _kind(document: Any) -> str:
    return str(document.get("kind", "")).lower() if isinstance(document, dict) else ""
