"""Reading a stream of requests and events, line by line."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from moorage.model.errors import InvalidInputError
from moorage.model.message import Kind, Message, Unreadable
from moorage.sources.text import NOT_TEXT, as_text, open_text
from moorage.wire import limits
from moorage.wire.fields import parse_json, parse_time
from moorage.wire.inbound import kind_of_message, read_message
from moorage.wire.syntax import json_values

_MAX_TITLE_LINES = 5
_MAX_DOCUMENT_BYTES = 64 * 2**20


class Line(NamedTuple):
    number: int
    body: Any = None
    id: str = ""
    at: float | None = None
    error: InvalidInputError | None = None  # Set when the line is not even JSON.
    state: str = ""  # In a capture: why the state changed, for a line that is no message.
    decision: Any = None  # In a capture: what was decided at the time.

    @property
    def is_message(self) -> bool:
        return not self.state and not (self.decision and self.body is None)

    @property
    def kind(self) -> Kind:
        return kind_of_message(self.body)

    def message(self) -> Message:
        if self.error:
            return Message(Unreadable("request", self.error), self.id)
        return read_message(self.kind, self.body, self.id)


def read_stream(path: Path) -> Iterator[Line]:
    """The requests and events, without the other lines that a capture has."""
    with open_text(path) as text:
        yield from (line for line in all_lines(path, text) if line.is_message)


def all_lines(path: Path, text: IO[str]) -> Iterator[Line]:
    """Read JSON Lines, a JSON array, or objects that are spread over several lines."""
    lines = _content(text)
    opening = _opening(lines)
    titles = next((n for n, (_, line) in enumerate(opening) if line[0] in "{["), 0)
    # Skip prose above the first message as a title, but report a broken message.
    if not any('"' in line or "{" in line for _, line in opening[:titles]):
        opening = opening[titles:]
    lines = itertools.chain(opening, lines)
    if opening and _starts_document(opening):
        yield from _document_lines(path, lines)
        return
    for number, read in lines:
        if (line := as_text(read)) is None:
            yield Line(number, error=InvalidInputError(NOT_TEXT))
            continue
        try:
            yield _unpacked(number, parse_json(line.removesuffix(",")))
        except InvalidInputError as invalid:
            yield Line(number, error=invalid)


def _opening(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    """Read only enough lines to recognise the format, because a pipe may block."""
    opening = []
    for number, line in itertools.islice(lines, _MAX_TITLE_LINES + 1):
        opening.append((number, line))
        if line.startswith("{") and line.endswith("}"):
            break
    return opening


def _content(text: IO[str]) -> Iterator[tuple[int, str]]:
    """Numbered lines without blanks and comments. An overlong line is cut, and refused later."""
    for number in itertools.count(1):
        line = piece = text.readline(limits.MESSAGE_BYTES + 2)
        if not line:
            return
        while piece and not piece.endswith("\n"):
            piece = text.readline(2**20)
        line = line.strip().lstrip("\ufeff").rstrip("\x1a")
        if line and not line.startswith(("#", "//")):
            yield number, line


def _starts_document(opening: list[tuple[int, str]]) -> bool:
    first, second = opening[0][1], opening[1][1] if len(opening) > 1 else ""
    if first.startswith("["):
        return first[1:].lstrip()[:1] in {"", "{"}
    return first.startswith("{") and not first.endswith("}") and second.startswith('"')


def _document_lines(path: Path, lines: Iterator[tuple[int, str]]) -> Iterator[Line]:
    pieces, size, last = [], 0, 1
    for number, read in lines:
        if (line := as_text(read)) is None:
            raise InvalidInputError(f"{path}:{number}: {NOT_TEXT}")
        pieces.append("\n" * (number - last) + line)
        size, last = size + len(line), number
        if size > _MAX_DOCUMENT_BYTES:
            raise InvalidInputError(f"{path}: too large for one JSON document; use JSON Lines")
    numbers = itertools.count(1)
    try:
        for value in json_values("".join(pieces)):
            for body in value if isinstance(value, list) else [value]:
                yield _unpacked(next(numbers), body)
    except json.JSONDecodeError as error:
        yield Line(error.lineno, error=InvalidInputError(f"malformed JSON: {error.msg}"))
    except (RecursionError, ValueError):
        yield Line(last, error=InvalidInputError("it is nested too deeply, or a number is huge"))


def _unpacked(number: int, fields: Any) -> Line:
    if not (isinstance(fields, dict) and "body" in fields):
        return Line(number, fields)
    name, at = fields.get("id"), fields.get("at")
    if not isinstance(name, str | int | None) or isinstance(name, bool):
        return Line(number, error=InvalidInputError("must be text", "id"))
    name = "" if name is None else str(name)
    try:
        at = None if at is None else parse_time(at)
    except ValueError as error:
        return Line(number, id=name, error=InvalidInputError(str(error), "at"))
    state = str(fields.get("state") or "")
    return Line(number, fields["body"], name, at, state=state, decision=fields.get("decision"))
