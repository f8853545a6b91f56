"""Parsing the text of a YAML or JSON file. Fleets, pipelines and config files all come here."""

import json
import re
from collections.abc import Iterator
from typing import Any

from moorage.model.errors import InvalidInputError
from moorage.wire.syntax.yaml_reader import Hook, YamlError, read_yaml, unchanged

_JSON_START = re.compile(r"\s*([{\[]|//|/\*)")
_SPACE = re.compile(r"\s*")


def parse_documents(name: str, text: str, hook: Hook = unchanged) -> Iterator[Any]:
    """Each top-level value in the file called `name`. An error names its line and column."""
    as_json: InvalidInputError | None = None
    if _JSON_START.match(text) or name.lower().endswith((".json", ".json.gz")):
        try:
            return iter(list(json_values(text, hook)))
        except json.JSONDecodeError as error:
            start = f"{name}:{error.lineno}:{error.colno}: malformed JSON"
            if text.startswith(("//", "/*"), error.pos):  # YAML would read it as part of a value.
                raise InvalidInputError(f"{start}: JSON has no comments; remove this one") from None
            as_json = InvalidInputError(f"{start}: {error.msg}")
        except (RecursionError, ValueError):
            raise InvalidInputError(f"{name}: is nested too deeply, or a number is huge") from None
    return _yaml_documents(name, text, hook, as_json)


def _yaml_documents(
    name: str, text: str, hook: Hook, as_json: InvalidInputError | None
) -> Iterator[Any]:
    """YAML can start like JSON. If the text is neither, the complaint about JSON is reported."""
    try:
        yield from read_yaml(text, hook)
    except YamlError as error:
        raise as_json or InvalidInputError(f"{name}:{error.place}: {error}") from None


def json_values(text: str, hook: Hook = unchanged) -> Iterator[Any]:
    """One JSON value after another. Only the standard library can parse those, or call a hook."""
    # Calling the hook for each object also lets other threads run during a long parse.
    decoder, at = json.JSONDecoder(object_hook=hook), 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        value, at = decoder.raw_decode(text, at)
        yield value
