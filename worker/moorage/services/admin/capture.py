"""Reads a range of the journal as the lines of a capture, one page at a time."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moorage.model.errors import InvalidInputError
from moorage.model.policy import DAY
from moorage.services.process import Process
from moorage.services.replica.history import state_at
from moorage.store.history import deletions, oldest_seq, seq_before
from moorage.wire.capture.lines import journal_line, start_lines
from moorage.wire.fields import Json, parse_time, to_json
from moorage.wire.journal.records import Record

_PAGE_ENTRIES = 1_000
_PAGE_BYTES = 8 * 2**20
_AGO = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(s|m|min|h|d)")
_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3_600, "d": DAY}


class Start(NamedTuple):
    after: int
    until: float
    shortened: bool  # The journal no longer reaches back to the requested time.
    lines: Iterator[Json]


class Page(NamedTuple):
    after: int
    lines: list[bytes]
    caught_up: bool
    done: bool


def read_moment(text: str, now: float, name: str) -> float:
    word = text.strip().lower()
    if ago := _AGO.fullmatch(word):
        return max(now - float(ago[1]) * _UNITS[ago[2]], 0)
    try:
        return now if word == "now" else parse_time(text)
    except ValueError:
        advice = "must be now, a time ago such as 90m, 24h or 2d, or a time in RFC 3339"
        raise InvalidInputError(advice, name) from None


async def capture_start(process: Process, since: str | None, until: str) -> Start:
    """Find the capture's starting state. Without `since`, start at the oldest entry kept."""
    lease, store = await process.read_lease(), process.store
    end = read_moment(until, lease.now, "until")
    start = None if since is None else read_moment(since, lease.now, "since")
    if start is not None and start > min(end, lease.now):
        raise InvalidInputError("lies after `until`" if start > end else "is to come", "since")
    oldest = await oldest_seq(store)
    # The entries of one commit share a time, so the capture never starts partway through a
    # message's changes.
    after = oldest if start is None else await seq_before(store, start, oldest, lease.seq)
    following = await store.journal.read(after, 1, answers=False)
    at = following[0].at if following else lease.now
    if start is None and at > end and following:
        raise InvalidInputError("lies before the oldest entry that is kept", "until")
    state = await state_at(store, after, process.replica.registry)
    deleted = await deletions(store, await seq_before(store, at - DAY, 0, after), after)
    shortened = start is not None and after == oldest > 0
    return Start(after, end, shortened, start_lines(state, deleted, at))


async def capture_page(process: Process, after: int, until: float | None) -> Page:
    now = (await process.read_lease()).now
    records = await process.store.journal.read(after, _PAGE_ENTRIES)
    page = await asyncio.to_thread(_page, records, after, until)
    over = page.caught_up and until is not None and now >= until
    return page._replace(done=page.done or over)


def _page(records: Sequence[Record], after: int, until: float | None) -> Page:
    lines, size = list[bytes](), 0
    for record in records:
        if until is not None and record.at > until:
            return Page(after, lines, caught_up=False, done=True)
        if size > _PAGE_BYTES:
            return Page(after, lines, caught_up=False, done=False)
        after = record.seq
        if line := journal_line(record):
            lines.append(to_json(line))
            size += len(lines[-1])
    return Page(after, lines, caught_up=len(records) < _PAGE_ENTRIES, done=False)
