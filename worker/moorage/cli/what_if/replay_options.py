"""The flags, progress bar and table of figures that `replay` and `compare` share."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from moorage.cli.output import complain, print_table, safe
from moorage.model.analysis.traffic import BadLine, Item
from moorage.model.errors import InvalidInputError
from moorage.model.text import count_text, list_text
from moorage.services.replay.figures import figure_rows
from moorage.services.replay.run import Replay
from moorage.sources.traffic import Traffic
from moorage.wire.fields import Json, parse_time

TrafficFile = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="A stream, a capture or a CSV trace, plain or gzipped; - for stdin."
    ),
]
LandFlag = Annotated[
    bool, typer.Option("--land", help="Land each placed VM at once. A trace's always do.")
]
StrictFlag = Annotated[bool, typer.Option("--strict", help="Stop at the first bad line.")]
Since = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Leave out what comes before: seconds or RFC 3339."),
]
_MAX_COMPLAINTS = 100
_ITEMS_PER_UPDATE = 200


def read_since(since: str | None) -> float | None:
    try:
        return None if since is None else parse_time(since)
    except ValueError as error:
        raise InvalidInputError(str(error), "--since") from None


class Complaints:
    def __init__(self, file: Path, *, strict: bool) -> None:
        self._file = file
        self._strict = strict
        self._count = 0

    def report(self, bad: BadLine) -> None:
        text = f"{self._file}:{bad.line}: {bad.problem}"
        if self._strict:
            raise InvalidInputError(text)
        self._count += 1
        if self._count <= _MAX_COMPLAINTS:
            complain(text)
        elif self._count == _MAX_COMPLAINTS + 1:
            complain(f"{self._file}: further bad lines are only counted")


def conclude(file: Path, replays: Sequence[Replay], traffic: Traffic) -> None:
    for replay in replays:
        replay.finish()
        if replay.overlay and (hosts := replay.overlay.left_out):
            complain(
                f"warning: {replay.variant.scheduler_settings.fleet} lacks "
                f"{count_text(len(hosts), 'host')} "
                f"of the capture ({list_text(hosts, 3)}); what already ran there is left out too"
            )
    measures = replays[0].measures
    if not (measures.requests or measures.counts["events"] or traffic.opening):
        raise InvalidInputError(f"{file}: holds no requests or events that can be read")


@contextmanager
def with_progress(traffic: Traffic, *, printing: bool) -> Iterator[Iterator[Item]]:
    """Show a progress bar on a terminal, unless results are being printed there."""
    console = Console(stderr=True)
    if not console.is_terminal or (printing and sys.stdout.isatty()):
        yield traffic.items
        return
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn())
    with Progress(
        *columns,
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=4,
    ) as progress:
        task = progress.add_task("Replaying", total=traffic.size)

        def counted() -> Iterator[Item]:
            for count, item in enumerate(traffic.items):
                if count % _ITEMS_PER_UPDATE == 0:
                    text = f"Replayed {count:,} messages"
                    progress.update(task, completed=traffic.position(), description=text)
                yield item

        yield counted()


def print_figures(names: Sequence[str], summaries: Sequence[Json]) -> None:
    print_table(["", *map(safe, names)], figure_rows(summaries))
