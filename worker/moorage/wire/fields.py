"""Field types that every format shares, and errors that name the field but never its value."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

import orjson
import pydantic_core
from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
)
from pydantic_core import ErrorDetails

from moorage.model.errors import InvalidInputError, Problem
from moorage.wire import limits

M = TypeVar("M", bound=BaseModel)
K = TypeVar("K")
T = TypeVar("T")
Json = dict[str, Any]

NOVA_DATA = "nova_object.data"
_MAX_PROBLEMS = 5
_LAST_YEAR_9999 = 253_402_300_799
_OUR_TIME = re.compile(r"2.{18,25}Z")
_SECONDS = re.compile(r"\d+(\.\d+)?")


def _whole(value: Any) -> Any:
    return int(value) if type(value) is float and value.is_integer() else value


def _spec_text(value: Any) -> Any:
    return str(_whole(value)).lower() if isinstance(value, int | float) else value


# 4.0 is an integer in JSON Schema, and spreadsheets write one that way. It goes after the bounds.
WHOLE = BeforeValidator(_whole)
# Control characters are refused, because names end up in logs, terminals and database keys.
LABEL_PATTERN = r"^[^\x00-\x1f\x7f]*$"
Label = Annotated[str, Field(max_length=limits.NAME_LENGTH, pattern=LABEL_PATTERN)]
Name = Annotated[Label, Field(min_length=1)]
Text = Annotated[str, Field(max_length=limits.TEXT_LENGTH)]
Many = Annotated[list[T], Field(max_length=limits.LIST_LENGTH, fail_fast=True)]
Few = Annotated[list[T], Field(max_length=limits.SHORT_LIST_LENGTH, fail_fast=True)]
Items = Annotated[tuple[T, ...], Field(max_length=limits.LIST_LENGTH, fail_fast=True)]
Map = Annotated[dict[K, T], Field(max_length=limits.LIST_LENGTH, fail_fast=True)]
Count = Annotated[int, Field(ge=0, le=limits.COUNT), WHOLE]
Vcpus = Annotated[int, Field(ge=1, le=limits.VCPUS), WHOLE]
MemoryMb = Annotated[int, Field(ge=1, le=limits.MEMORY_MB), WHOLE]
Number = Annotated[float, Field(allow_inf_nan=False, ge=-limits.WEIGHT, le=limits.WEIGHT)]
Weights = Annotated[dict[str, Number], Field(max_length=limits.LIST_LENGTH, fail_fast=True)]
# YAML makes a number or a boolean of a value without quotes, such as `hw:numa_nodes: 2`.
_SpecValue = Annotated[
    Text,
    BeforeValidator(_spec_text),
    WithJsonSchema({"type": ["string", "number", "boolean"], "maxLength": limits.TEXT_LENGTH}),
]
ExtraSpecs = Annotated[
    dict[Text, _SpecValue | None], Field(max_length=limits.SHORT_LIST_LENGTH, fail_fast=True)
]


def parse_time(value: Any) -> float:
    """RFC 3339, or seconds since the epoch. A time without a zone is UTC, as Nova's are."""
    if type(value) is str and _OUR_TIME.fullmatch(value):  # Every VM record has one or more.
        try:
            return datetime.fromisoformat(value).timestamp()
        except ValueError:
            pass
    if isinstance(value, str) and _SECONDS.fullmatch(value):
        value = float(value)
    try:
        if isinstance(value, str):
            value = datetime.fromisoformat(value.strip().upper())
        if isinstance(value, datetime):
            value = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
        if not isinstance(value, bool) and 0 <= float(value) <= _LAST_YEAR_9999:
            return round(float(value), 6)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError("must be a time such as 2030-01-31T12:00:00Z")


Time = Annotated[
    float,
    PlainValidator(parse_time),
    WithJsonSchema({"anyOf": [{"type": "string", "format": "date-time"}, {"type": "number"}]}),
]


def parse_json(data: bytes | str, most_bytes: int = limits.MESSAGE_BYTES) -> Any:
    """Parse a message. Unlike orjson this accepts NaN, so that validation can name the field."""
    _check_length(data, most_bytes)
    if isinstance(data, bytes):
        data = data.removeprefix(b"\xef\xbb\xbf")
    try:
        return pydantic_core.from_json(data, cache_strings="keys")
    except (ValueError, TypeError) as error:
        if "recursion limit" in str(error):
            raise InvalidInputError(f"it is nested deeper than {limits.NESTING} levels") from None
        raise InvalidInputError(f"malformed JSON: {error}") from None


def parse_message(data: bytes) -> Any:
    check_size(data)
    return parse_json(data)


def check_size(message: bytes) -> None:
    """Limits on single lists would still let nested ones take seconds and gigabytes to check."""
    _check_length(message, limits.MESSAGE_BYTES)
    is_long = len(message) > limits.MESSAGE_PARTS
    if is_long and (parts := sum(map(message.count, b",[{"))) > limits.MESSAGE_PARTS:
        raise InvalidInputError(
            f"it has {parts:,} commas and opening brackets, and the limit is "
            f"{limits.MESSAGE_PARTS:,}"
        )


def _check_length(data: bytes | str, most_bytes: int) -> None:
    if len(data) > most_bytes:
        raise InvalidInputError(f"it has {len(data):,} bytes, and the limit is {most_bytes:,}")


def to_json(value: Any) -> bytes:
    return orjson.dumps(value)


def validated(model: type[M], value: Any) -> M:
    try:
        # This equals model_validate, whose argument handling doubles the time for a small message.
        checked: M = model.__pydantic_validator__.validate_python(value)
    except ValidationError as error:
        raise invalid_input(error) from None
    return checked


def invalid_input(error: ValidationError) -> InvalidInputError:
    details = error.errors(include_url=False, include_input=False)[:_MAX_PROBLEMS]
    return InvalidInputError.of(map(_problem, details))


def _problem(detail: ErrorDetails) -> Problem:
    path = tuple(
        part[:100] if isinstance(part, str) else part
        for part in detail["loc"]
        if part not in {NOVA_DATA, "[key]"}
    )
    text = {
        "missing": "is required",
        "model_type": "must be an object",
        "dict_type": "must be an object",
        "list_type": "must be a list",
        "string_too_short": "must not be empty",
        "string_pattern_mismatch": "has characters that are not allowed",
        "extra_forbidden": "is not known",
    }.get(detail["type"])
    plain = re.sub(r"^(Input|String|List|Dictionary) should", "must", detail["msg"])
    return Problem(path, text or plain.removeprefix("Value error, "))


def without_empty(**fields: Any) -> Json:
    """An object without the fields that a reader would fill in by itself."""
    return {key: value for key, value in fields.items() if value}
