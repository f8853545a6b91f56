"""Reading a fleet: a file or a folder of objects and tables."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from moorage.model.errors import InvalidInputError, Problem
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.host import Host
from moorage.model.inventory.host_names import HostNames
from moorage.model.ledger.vm import Vm
from moorage.model.objects import Object, key_of
from moorage.model.observation import ObservedObject
from moorage.model.text import list_text, unknown_text
from moorage.sources.documents import MAX_PROBLEMS, read_documents
from moorage.sources.exports.export import NO_RATIOS, UNKNOWN_TABLE, Export, Ratios
from moorage.sources.exports.hosts import Warn
from moorage.sources.exports.kinds import HOST_COLUMNS, Kind, kind_of_record, kind_of_table
from moorage.sources.tables.bordered import has_borders, read_bordered
from moorage.sources.tables.separated import NoHeaderError, read_separated
from moorage.sources.tables.table import Table, table_of_records
from moorage.sources.text import files_under, read_text, suffix_of
from moorage.wire.objects import FLEET_KINDS, observed, read_object

DOCUMENT_SUFFIXES = (".yaml", ".yml", ".json")
TABLE_SUFFIXES = (".csv", ".tsv")
# In a folder, such a file may be a command's output, or only somebody's notes.
TEXT_SUFFIXES = (".txt", ".table", ".out", "")


def fleet_files(path: Path) -> list[Path]:
    return files_under(path, DOCUMENT_SUFFIXES + TABLE_SUFFIXES + TEXT_SUFFIXES)


def read_fleet(
    path: Path, ratios: Ratios = NO_RATIOS, warn: Warn = lambda _: None, *, is_whole: bool = False
) -> dict[str, ObservedObject]:
    """Read the fleet, or raise with the first problems found.

    With `is_whole` there is no other inventory, so lists that come without hosts are an error.
    """
    export = Export(ratios, warn)
    objects, files = _read_files(path, export, warn)
    hosts = [obj for obj in objects.values() if isinstance(obj, Host)]
    if not hosts and (listed := export.kinds - {Kind.HOSTS, Kind.HYPERVISORS}):
        text = (
            f"{path}: lists {list_text([kind.name.lower() for kind in listed])}, but no hosts. "
            f"Put it in a folder with the output of `{Kind.HYPERVISORS.value}`"
        )
        if is_whole:
            raise InvalidInputError(text)
        warn(text)
    elif not objects:
        raise InvalidInputError(f"{path}: holds no objects")
    flavors = {obj.name: obj for obj in objects.values() if isinstance(obj, Flavor)}
    joined = {key_of(obj): obj for obj in export.joined(hosts, flavors)}
    names = HostNames({obj.name for obj in joined.values() if isinstance(obj, Host)})
    written = {key: obj for key, obj in objects.items() if not isinstance(obj, Host)}
    observed_objects, problems = {}, []
    for key, obj in (joined | written).items():
        try:
            whole = _completed(obj, flavors, names) if key in written else obj
            observed_objects[key] = observed(whole)
        except InvalidInputError as invalid:
            problems.append(Problem((), f"{files[key]}: {obj.kind} {obj.name}: {invalid}"))
        except orjson.JSONEncodeError:
            text = f"{files.get(key, path)}: {key} has text that is not valid Unicode"
            problems.append(Problem((), text))
        if len(problems) == MAX_PROBLEMS:
            break
    if problems:
        raise InvalidInputError.of(problems)
    return observed_objects


def _read_files(
    path: Path, export: Export, warn: Warn
) -> tuple[dict[str, Object], dict[str, Path]]:
    """The objects by key, and the file of each."""
    objects: dict[str, Object] = {}
    files: dict[str, Path] = {}
    problems: list[Problem] = []
    for file in fleet_files(path):
        is_optional = file != path and suffix_of(file) in TEXT_SUFFIXES
        try:
            parts = _tables_in_notes(file) if is_optional else _parts(file)
            if not parts and file.stat().st_size > len("\r\n"):  # An empty list is an empty line.
                warn(f"{file}: skipped, as it holds no table that Moorage knows")
            for part in parts:
                for obj in export.add(part) if isinstance(part, Table) else [part]:
                    key = key_of(obj)
                    first, other = files.setdefault(key, file), objects.setdefault(key, obj)
                    if other != obj:
                        where = "in this file" if first == file else f"in {first}"
                        text = f"{file}: there is another {obj.kind} {obj.name} {where}"
                        problems.append(Problem((), text))
        except InvalidInputError as invalid:
            problems += invalid.problems
    if problems:
        raise InvalidInputError.of(problems[:MAX_PROBLEMS])
    return objects, files


def _parts(path: Path) -> Iterator[Object | Table]:
    text, suffix = read_text(path), suffix_of(path)
    is_document = "kind" in text[:4096] or _is_list(text)
    if has_borders(text) and not (suffix in DOCUMENT_SUFFIXES and is_document):
        yield from read_bordered(path, text)
    elif suffix in TABLE_SUFFIXES or not (suffix in DOCUMENT_SUFFIXES or is_document):
        yield _separated(path, text)
    else:
        yield from _documents(path, text)


def _documents(path: Path, text: str) -> Iterator[Object | Table]:
    """Its objects, and a table for each kind of record."""
    by_kind: dict[Kind | None, list[dict[str, Any]]] = {}
    for part in read_documents(path, text, _object_or_record):
        if isinstance(part, dict):
            by_kind.setdefault(kind_of_record(part), []).append(part)
        else:
            yield part
    yield from (table_of_records(path, records) for records in by_kind.values())


def _tables_in_notes(path: Path) -> list[Table]:
    try:
        text = read_text(path)
    except InvalidInputError:
        return []
    if has_borders(text):
        return [table for table in read_bordered(path, text) if kind_of_table(table.columns)]
    if _is_list(text):
        with suppress(InvalidInputError):
            return [part for part in _documents(path, text) if isinstance(part, Table)]
    try:
        return [_separated(path, text)]
    except NoHeaderError:
        return []


def _is_list(text: str) -> bool:
    """Whether it starts as a list in JSON or YAML does."""
    return text[:4096].lstrip().startswith(("[", "- "))


def _separated(path: Path, text: str) -> Table:
    try:
        return read_separated(path, text.splitlines(keepends=True), HOST_COLUMNS, kind_of_table)
    except NoHeaderError as error:
        raise NoHeaderError(f"{error}. {UNKNOWN_TABLE}") from None


def _object_or_record(item: Any) -> Object | dict[str, Any]:
    if isinstance(item, dict) and "kind" not in item and kind_of_record(item):
        return item
    return read_object(item, FLEET_KINDS)


def _completed(obj: Object, flavors: dict[str, Flavor], hosts: HostNames) -> Object:
    """A VM that is written by hand may leave out its size, and shorten its host's name."""
    if not isinstance(obj, Vm) or obj.since is not None:
        return obj
    if not obj.host:
        raise InvalidInputError("is required", "spec", "host")
    if obj.size is None and obj.flavor not in flavors:
        raise InvalidInputError(unknown_text("flavor", obj.flavor, flavors), "spec", "flavor")
    host = hosts.spelling(obj.host, or_longer=False)
    if obj.size is not None and host == obj.host:
        return obj
    return replace(obj, host=host, size=obj.size or flavors[obj.flavor].size)
