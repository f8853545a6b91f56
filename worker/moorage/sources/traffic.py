"""Opening a replay's input. Its content shows whether it is a stream, a capture or a trace."""

import itertools
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import Any, NamedTuple

from moorage.model.analysis.traffic import BadLine, Item, Opening, Sent
from moorage.model.errors import InvalidInputError
from moorage.sources.stream import Line, all_lines
from moorage.sources.text import NOT_TEXT, open_text, suffix_of
from moorage.sources.trace import read_trace
from moorage.wire.capture.lines import is_opening, read_opening, read_recorded, read_state


class Traffic(NamedTuple):
    items: Iterator[Item]
    opening: Opening | None  # Only a capture has one.
    is_trace: bool
    size: int | None  # In bytes as stored; None for a pipe.
    position: Callable[[], int]


@contextmanager
def open_traffic(path: Path, since: float | None = None) -> Iterator[Traffic]:
    """With `since`, what comes before that time is left out."""
    with open_text(path) as text:
        descriptor = text.fileno()
        status = os.fstat(descriptor)
        size = status.st_size if stat.S_ISREG(status.st_mode) else None

        def position() -> int:
            return os.lseek(descriptor, 0, os.SEEK_CUR) if size else 0

        if _is_table(path, text):
            rows = _to_the_cut(read_trace(path, text, since or 0))
            yield Traffic(rows, None, is_trace=True, size=size, position=position)
            return
        lines, opening = _opened(path, all_lines(path, text))
        if since is not None:
            if opening:
                raise InvalidInputError(
                    f"{path}: a capture runs from its starting state; give --since to `capture`"
                )
            lines = itertools.dropwhile(lambda line: (line.at or 0) < since, lines)
        items = _to_the_cut(_item(path, line) for line in lines)
        yield Traffic(items, opening, is_trace=False, size=size, position=position)


def _is_table(path: Path, text: TextIOWrapper) -> bool:
    if suffix_of(path) in {".csv", ".tsv"}:
        return True
    buffer: Any = text.buffer
    start = buffer.peek(4_096)[:4_096].decode(text.encoding, "replace").lower()
    return "{" not in start and "vcpus" in start


def _opened(path: Path, lines: Iterator[Line]) -> tuple[Iterator[Line], Opening | None]:
    first = next(lines, None)
    if first is None or not is_opening(first.body):
        return itertools.chain([first] if first else [], lines), None
    try:
        return lines, read_opening(first.body)
    except InvalidInputError as invalid:
        raise InvalidInputError(f"{path}:{first.number}: {invalid}") from None


def _item(path: Path, line: Line) -> Item:
    if is_opening(line.body):
        raise InvalidInputError(f"{path}:{line.number}: another capture starts; replay each alone")
    try:
        if line.error:
            return BadLine(line.number, str(line.error))
        if line.state:
            return read_state(line.body, line.at)
        recorded = None if line.decision is None else read_recorded(line.decision)
    except InvalidInputError as invalid:
        return BadLine(line.number, str(invalid))
    return Sent(line.number, line.at, line.message(), recorded)


def _to_the_cut(items: Iterator[Item]) -> Iterator[Item]:
    """Report a file that ends early as one bad line, after everything before the cut."""
    line = 0
    try:
        for item in items:
            line = max(line, item.line) if isinstance(item, Sent | BadLine) else line + 1
            yield item
    except EOFError:
        yield BadLine(line + 1, "the compressed file is cut off here")
    except UnicodeDecodeError:
        yield BadLine(line + 1, NOT_TEXT)
