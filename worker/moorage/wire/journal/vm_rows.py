"""VM records in a checkpoint, as rows. Reading each as an object would be half of a start.

A row has the few fields in which records differ, and the number of a template. The template is a
VirtualMachine object with all the other fields, and is written and read only once.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from functools import lru_cache
from itertools import compress
from operator import attrgetter
from typing import Any

import msgspec
import orjson

from moorage.model.ledger.vm import Vm
from moorage.wire.fields import Json, to_json
from moorage.wire.objects import read_dumped_object
from moorage.wire.objects.vm import dump_vm

LINE_START = b'{"vms":'
_MAX_TEMPLATES = 20_000  # For the memory's sake, the numbers then start again.
_TEXTS = ("name", "host", "project", "group")
_TIMES = ("since", "reported_at", "created")
_FIELDS = [field.name for field in fields(Vm)]
_IN_TEMPLATE = [name for name in _FIELDS if name not in (*_TEXTS, *_TIMES, "display_name")]
_in_row, _in_template = attrgetter(*_TEXTS, *_TIMES), attrgetter(*_IN_TEMPLATE)


class _Line(msgspec.Struct):
    vms: list[tuple[str, str, str, str, float | None, float | None, float | None, int]]
    first_template: int  # The number of the first of `templates`.
    templates: list[msgspec.Raw]
    names: list[str] = []  # The display name of each row, if any has one.


_DECODER = msgspec.json.Decoder(_Line)


class RowWriter:
    """Writes the lines of one checkpoint."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}

    def line(self, vms: Sequence[Vm]) -> Json:
        numbers, rows, new = self._numbers, [], []
        if len(numbers) >= _MAX_TEMPLATES:
            numbers.clear()
        for vm in vms:
            template = _template_of(vm)
            if template not in numbers:
                numbers[template] = len(numbers)
                new.append(orjson.Fragment(template))
            rows.append((*_in_row(vm), numbers[template]))
        line = {"vms": rows, "first_template": len(numbers) - len(new), "templates": new}
        names = [vm.display_name for vm in vms]
        return line | {"names": names} if any(names) else line


class RowReader:
    """Give it every line of one checkpoint, in order."""

    def __init__(self) -> None:
        self._templates: list[bytes] = []
        self._values_in = lru_cache(_MAX_TEMPLATES)(_values_in)

    def vms(self, data: bytes, is_wanted: Callable[[str], bool] | None = None) -> Iterator[Vm]:
        line = _DECODER.decode(data)
        self._templates[line.first_template :] = map(bytes, line.templates)
        rows, names = line.vms, line.names or [""] * len(line.vms)
        if is_wanted:
            wanted = [is_wanted(row[0]) for row in rows]
            rows, names = list(compress(rows, wanted)), list(compress(names, wanted))
        if not rows:
            return iter(())
        *own, numbers = zip(*rows, strict=True)
        shared = zip(*(self._values_in(self._templates[at]) for at in numbers), strict=True)
        columns: dict[str, Any] = dict(
            zip((*_TEXTS, *_TIMES, *_IN_TEMPLATE), (*own, *shared), strict=True)
        )
        columns |= {name: map(sys.intern, columns[name]) for name in _TEXTS}
        columns["display_name"] = names
        return map(Vm, *(columns[name] for name in _FIELDS))


def _template_of(vm: Vm) -> bytes:
    dumped = dump_vm(vm) | {"metadata": {"name": "template"}}
    spec, status = dumped["spec"], dumped.setdefault("status", {})
    for key in ("host", "project", "group", "displayName"):
        spec.pop(key, None)
    for key in ("since", "reportedAt", "createdAt"):
        status.pop(key, None)
    return to_json(dumped)


def _values_in(template: bytes) -> tuple[Any, ...]:
    values: tuple[Any, ...] = _in_template(read_dumped_object(template))
    return values
