"""Reading a fleet: a file or a folder of YAML, JSON and CSV."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import orjson

from moorage.model.errors import InvalidInputError, Problem
from moorage.model.inventory.flavor import Flavor
from moorage.model.ledger.vm import Vm
from moorage.model.objects import Object, key_of
from moorage.model.observation import ObservedObject
from moorage.model.text import unknown_text
from moorage.sources.documents import MAX_PROBLEMS, read_documents
from moorage.sources.fleet_csv import read_hosts
from moorage.sources.text import files_under, read_text, suffix_of
from moorage.wire.objects import FLEET_KINDS, observed, read_object

DOCUMENT_SUFFIXES = (".yaml", ".yml", ".json")
_TABLE_SUFFIXES = (".csv", ".tsv")


def fleet_files(path: Path) -> list[Path]:
    return files_under(path, DOCUMENT_SUFFIXES + _TABLE_SUFFIXES)


def read_fleet(path: Path) -> dict[str, ObservedObject]:
    """Read the whole fleet, or raise with the first problems found."""
    objects: dict[str, Object] = {}
    files: dict[str, Path] = {}
    problems: list[Problem] = []
    for file in fleet_files(path):
        try:
            for obj in _read_file(file):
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
    if not objects:
        raise InvalidInputError(f"{path}: holds no objects")
    return _observed_objects(objects, files)


def _observed_objects(
    objects: dict[str, Object], files: dict[str, Path]
) -> dict[str, ObservedObject]:
    flavors = {obj.name: obj for obj in objects.values() if isinstance(obj, Flavor)}
    observed_objects, problems = {}, []
    for key, obj in objects.items():
        try:
            observed_objects[key] = observed(_sized(obj, flavors) if isinstance(obj, Vm) else obj)
        except InvalidInputError as invalid:
            problems.append(Problem((), f"{files[key]}: {obj.kind} {obj.name}: {invalid}"))
        except orjson.JSONEncodeError:
            problems.append(Problem((), f"{files[key]}: {key} has text that is not valid Unicode"))
        if len(problems) == MAX_PROBLEMS:
            break
    if problems:
        raise InvalidInputError.of(problems)
    return observed_objects


def _read_file(path: Path) -> list[Object]:
    text = read_text(path)
    suffix = suffix_of(path)
    looks_like_table = suffix not in DOCUMENT_SUFFIXES and "kind" not in text[:4096]
    if suffix in _TABLE_SUFFIXES or looks_like_table:
        return list(read_hosts(path, text))
    return read_documents(path, text, partial(read_object, kinds=FLEET_KINDS))


def _sized(vm: Vm, flavors: dict[str, Flavor]) -> Vm:
    if not vm.host and vm.since is None:
        raise InvalidInputError("is required", "spec", "host")
    if vm.size is not None or vm.since is not None:
        return vm
    if vm.flavor not in flavors:
        raise InvalidInputError(unknown_text("flavor", vm.flavor, flavors), "spec", "flavor")
    return replace(vm, size=flavors[vm.flavor].size)
