"""Writing objects so that `fleet_file` reads them back as they are."""

import os
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import orjson
import yaml

from moorage.model.errors import InvalidInputError
from moorage.sources.fleet_file import DOCUMENT_SUFFIXES
from moorage.wire.fields import Json


def _plain_float(dumper: Any, number: float) -> Any:
    """Write a float without an exponent, because our YAML reader would take that for text."""
    text = format(Decimal(repr(number)), "f")
    return dumper.represent_scalar("tag:yaml.org,2002:float", text if "." in text else f"{text}.0")


_Dumper: Any = type("Dumper", (getattr(yaml, "CSafeDumper", yaml.SafeDumper),), {})
_Dumper.add_representer(float, _plain_float)


def check_output_name(output: Path | None) -> None:
    if output is not None and output.suffix.lower() not in DOCUMENT_SUFFIXES:
        raise InvalidInputError(f"{output}: the name must end in .yaml, .yml or .json")


def write_fleet(path: Path, documents: Iterable[Json], *, as_lines: bool = False) -> None:
    """Replace the file atomically. A worker that read half of it would see a valid fleet."""
    as_list = path.suffix.lower() == ".json"
    write = write_lines if as_lines else _write_list if as_list else write_yaml
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            write(documents, file)
        draft.replace(path)
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def write_lines(documents: Iterable[Json], file: BinaryIO) -> None:
    file.writelines(orjson.dumps(one, option=orjson.OPT_APPEND_NEWLINE) for one in documents)


def _write_list(documents: Iterable[Json], file: BinaryIO) -> None:
    items = b",\n".join(map(orjson.dumps, documents))
    file.write(b'{"apiVersion":"v1","kind":"List","items":[\n%b\n]}\n' % items)


def write_yaml(documents: Iterable[Json], file: BinaryIO) -> None:
    plain = (orjson.loads(orjson.dumps(one)) for one in documents)  # No tuples, enums or aliases.
    yaml.dump_all(plain, file, _Dumper, encoding="utf-8", explicit_start=True, sort_keys=False)
