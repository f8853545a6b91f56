"""The one YAML reader. It follows YAML 1.2, and can report the line of every value.

PyYAML's loaders follow YAML 1.1, which reads the zone `no` as false and the host `010` as 8. So we
use only its parser. A plain scalar is a number only if JSON would spell it that way.
"""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import yaml

from moorage.model.errors import InvalidInputError, Path
from moorage.wire import limits

_Parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # PyYAML may be built without C.
_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,17})(\.\d{1,30})?", re.ASCII)
_MAX_ALIASED = 5_000_000
_MISSING = object()


Hook = Callable[[dict[str, Any]], Any]  # May replace each mapping as soon as it is built.


def unchanged(fields: dict[str, Any]) -> Any:
    return fields


class YamlError(InvalidInputError):
    def __init__(self, message: str, mark: Any) -> None:
        super().__init__(message)
        self.place = f"{mark.line + 1}:{mark.column + 1}" if mark else "1:1"


class _Builder:
    """Builds values from parser events, in a fraction of the memory of PyYAML's own nodes."""

    def __init__(self, text: str, hook: Hook = unchanged) -> None:
        self._hook = hook
        self._next = _Parser(text).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = self._aliased = 0
        self.marks: dict[Path, Any] | None = None

    def documents(self) -> Iterator[Any]:
        while (event := self._next()) is not None:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._value(self._next(), ())

    def _value(self, event: Any, path: Path) -> Any:
        if self.marks is not None:
            self.marks[path] = event.start_mark
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if len(path) > limits.NESTING:
            raise YamlError(f"nested deeper than {limits.NESTING} levels", event.start_mark)
        size_before = self._size
        self._size += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event.value) if event.implicit[0] else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := self._next(), yaml.SequenceEndEvent):
                value.append(self._value(item, (*path, len(value))))
        else:
            value = self._mapping(path)
            value = value if event.anchor else self._hook(value)  # An anchor may be merged later.
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _mapping(self, path: Path) -> dict[str, Any]:
        own: dict[str, Any] = {}
        while not isinstance(key := self._next(), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise YamlError("a key must be plain text", key.start_mark)
            if key.value in own:
                raise YamlError(f"the key '{key.value[:100]}' is repeated", key.start_mark)
            own[key.value] = self._value(self._next(), (*path, key.value))
        merged = own.pop("<<", [])
        for inherited in merged if isinstance(merged, list) else [merged]:
            own = {**inherited, **own} if isinstance(inherited, dict) else own
        return own

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise YamlError(f"there is no anchor '{event.anchor}'", event.start_mark)
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > _MAX_ALIASED:
            raise YamlError(f"aliases repeat over {_MAX_ALIASED:,} values", event.start_mark)
        return value


def _scalar(text: str) -> Any:
    word = _WORDS.get(text, _MISSING)
    if word is not _MISSING:
        return word
    if number := _NUMBER.fullmatch(text):
        return Decimal(text) if number[1] else int(text)
    return text


def read_yaml(text: str, hook: Hook = unchanged) -> Iterator[Any]:
    try:
        yield from _Builder(text, hook).documents()
    except yaml.MarkedYAMLError as error:
        raise YamlError(f"malformed YAML: {error.problem}", error.problem_mark) from None
    except yaml.YAMLError:
        raise YamlError("this is not text", None) from None


def places_in(text: str, wanted: set[tuple[int, Path]]) -> dict[tuple[int, Path], str]:
    """`line:column` for paths in numbered documents, or for as much of each path as exists."""
    builder = _Builder(text)
    marks = builder.marks = {}
    places = {}
    for number, _ in enumerate(builder.documents()):
        for path in (path for document, path in wanted if document == number):
            mark = next(
                marks[path[:end]] for end in range(len(path), -1, -1) if path[:end] in marks
            )
            places[number, path] = f"{mark.line + 1}:{mark.column + 1}"
        marks.clear()
        if len(places) == len(wanted):
            break
    return places
