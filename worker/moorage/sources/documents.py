"""Reading the objects in a YAML or JSON file. Each error names its line and column."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from moorage.model import errors
from moorage.model.errors import InvalidInputError, Problem
from moorage.wire import limits
from moorage.wire.syntax import parse_documents
from moorage.wire.syntax.yaml_reader import places_in

T = TypeVar("T")
MAX_PROBLEMS = 20


class _Read(NamedTuple):
    value: Any


def read_documents(path: Path, text: str, read: Callable[[Any], T]) -> list[T]:
    """Give each object to `read`. Raises InvalidInputError with the first problems found."""
    values: list[T] = []
    found: list[tuple[int, errors.Path, str]] = []

    def at_once(fields: dict[str, Any]) -> Any:
        """Convert each object while parsing. As plain dicts, a large List needs more memory."""
        if "kind" in fields and "metadata" in fields and ("spec" in fields or "status" in fields):
            with suppress(InvalidInputError):  # It is read again below, where its place is known.
                return _Read(read(fields))
        return fields

    for number, document in enumerate(parse_documents(str(path), text, at_once)):
        for prefix, item in _items(document, ()):
            try:
                values.append(item.value if isinstance(item, _Read) else read(item))
            except InvalidInputError as invalid:
                found += [
                    (number, (*prefix, *problem.path), f"{_title(item)}{problem}")
                    for problem in invalid.problems
                ]
            if len(found) >= MAX_PROBLEMS:
                raise _located(path, text, found)
    if found:
        raise _located(path, text, found)
    return values


def _items(document: Any, prefix: errors.Path) -> Iterator[tuple[errors.Path, Any]]:
    is_list = isinstance(document, dict) and (
        str(document.get("kind", "List")).lower().endswith("list") and "items" in document
    )
    if is_list:
        # The API server leaves out the kind of each item in a typed list.
        kind = str(document.get("kind", ""))[: -len("List")]
        for path, item in _items(document["items"], (*prefix, "items")):
            yield path, {"kind": kind, **item} if kind and isinstance(item, dict) else item
    elif isinstance(document, list) and len(prefix) < limits.NESTING:
        for number, item in enumerate(document):
            yield from _items(item, (*prefix, number))
    elif document is not None:
        yield prefix, document


def _title(item: Any) -> str:
    with suppress(TypeError, KeyError):
        return f"{item['kind']} {item['metadata']['name']}"[:300] + ": "
    return ""


def _located(path: Path, text: str, found: list[tuple[int, errors.Path, str]]) -> InvalidInputError:
    places = {}
    with suppress(Exception):  # Some JSON is not valid YAML, and then gets no line.
        places = places_in(text, {(number, where) for number, where, _ in found})
    return InvalidInputError.of(
        Problem((), f"{':'.join(filter(None, (str(path), places.get((number, where)))))}: {what}")
        for number, where, what in found
    )
