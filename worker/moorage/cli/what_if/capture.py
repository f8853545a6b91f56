"""`moorage capture`."""

import asyncio
import gzip
import signal
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from moorage.cli.command import JsonFlag, command
from moorage.cli.live import open_api
from moorage.cli.output import complain, print_json
from moorage.client.over_http import HttpTransport
from moorage.model.errors import InvalidInputError, MoorageError, UnavailableError
from moorage.model.text import count_text
from moorage.services.runtime.tasks import wait_for
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.wire.capture.anonymise import Anonymiser
from moorage.wire.fields import Json, to_json

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 2
_STDOUT = Path("-")


@command
async def capture(
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="Gzipped if its name ends in .gz."),
    ] = _STDOUT,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="RFC 3339, or a time ago such as 24h. [default: all that is kept; "
            "now with --follow]",
        ),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="The same forms. [default: now]")
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until interrupted, or until --until.")
    ] = False,
    anonymise: Annotated[
        bool,
        typer.Option("--anonymise", "--anonymize", help="Replace ids and host names by aliases."),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a stretch of the journal as a stream that `replay` and `compare` can run."""
    since = since or ("now" if follow else None)
    async with open_api(servers, api, scope, needs_broker=False) as web:
        start = await web.request("GET", "capture/start", since=since, until=until or "now")
        if start["shortened"]:
            complain(f"warning: the journal only reaches back to {start['lines'][0]['at']}")
        with _opened(output) as file:
            writer = _Writer(file, Anonymiser() if anonymise else None)
            writer.write(start.pop("lines"))
            end = None if follow and until is None else start["until"]
            await _copy(web, writer, start["after"], end, follow=follow)
    counts = writer.counts
    if as_json and output != _STDOUT:
        print_json({"path": str(output), **counts})
        return
    complain(
        f"Captured {count_text(counts['decisions'], 'decision')}, "
        f"{count_text(counts['events'], 'event')} and "
        f"{count_text(counts['state_lines'], 'line')} of state."
    )


class _Writer:
    def __init__(self, file: Any, anonymiser: Anonymiser | None) -> None:
        self._file = file
        self._anonymiser = anonymiser
        self.counts = Counter(decisions=0, events=0, state_lines=0)

    def write(self, lines: Iterable[Json]) -> None:
        for line in lines:
            kind = "state_lines" if "state" in line else "events"
            self.counts["decisions" if "decision" in line else kind] += 1
            written = self._anonymiser.line(line) if self._anonymiser else line
            self._file.write(to_json(written) + b"\n")
        self._file.flush()


async def _copy(
    web: HttpTransport, writer: _Writer, after: int, until: float | None, *, follow: bool
) -> None:
    stop, failing = asyncio.Event(), False
    for number in (signal.SIGINT, signal.SIGTERM) if follow else ():
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    while True:
        last_try = stop.is_set()
        try:
            page = await web.request("GET", "capture/lines", after=after, until=until)
        except UnavailableError as error:
            if not follow or last_try:
                raise
            if not failing:
                complain(f"warning: {error}; trying again, and nothing will be missed")
            failing = True
            await wait_for(stop, _RETRY_SECONDS)
            continue
        after, failing = page["after"], False
        if page["lines"]:
            writer.write(page["lines"])
        if page["done"] or last_try or (page["caught_up"] and not follow):
            return
        if page["caught_up"]:
            await wait_for(stop, _POLL_SECONDS)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if path == _STDOUT:
        yield sys.stdout.buffer
        return
    try:
        raw = path.open("wb")
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}") from None
    try:
        with raw, ExitStack() as stack:
            if path.suffix.lower() == ".gz":
                yield stack.enter_context(gzip.GzipFile("", "wb", 6, raw))
            else:
                yield raw
    except OSError as error:
        raise MoorageError(f"{path}: {error.strerror}; the capture is cut off there") from None
