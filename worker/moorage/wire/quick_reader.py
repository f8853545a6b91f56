"""Reading well-formed messages and objects with msgspec, several times as fast as pydantic does.

The pydantic models stay the only definition. Each is translated into a struct with the same
fields, limits and methods. A struct takes only values that are already of the declared type, so
it needs no coercion and gives no error: whatever it does not take is read by the model itself.
"""

import inspect
from collections.abc import Collection
from functools import cached_property
from types import UnionType
from typing import Annotated, Any, Generic, Literal, Union, get_args, get_origin

import msgspec
from pydantic import BaseModel, BeforeValidator, PlainValidator, WithJsonSchema
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict, get_type_hints, is_typeddict

from moorage.model.errors import InvalidInputError
from moorage.wire.fields import LABEL_PATTERN, M, validated

Models = Collection[type[BaseModel]]

_MAX_SHARED = 2_048
_MAX_SHARED_BYTES = 2_048
_LIMITS = {"min_length", "max_length", "ge", "le", "lt"}
# A number with bounds is finite, and these structs stop at the first fault anyway.
_IMPLIED = {"allow_inf_nan", "fail_fast"}
# Python's `$` would let a final newline through, and its strings may have half characters.
_PATTERNS = {LABEL_PATTERN: r"\A[^\x00-\x1f\x7f\ud800-\udfff]*\Z"}
_NOT_TAKEN = (msgspec.DecodeError, InvalidInputError, ValueError, OverflowError, RecursionError)


class _Parsed(type):
    """A type whose values come from its `parse`. msgspec hands unknown types to a hook."""

    parse: Any

    def __instancecheck__(cls, _: object) -> bool:
        return True


def _parsed_by(parse: Any) -> type:
    return _Parsed("Parsed", (), {"parse": staticmethod(parse)})


def _refuse(_: object) -> None:
    raise ValueError


class QuickReader(Generic[M]):
    def __init__(
        self,
        model: type[M],
        parts: Models,
        *,
        shared: Models = (),
        closed: Models = (),
        foreign: Collection[str] = (),
    ) -> None:
        """`model` and its `parts` become structs, and pydantic reads any other part.

        Their `before` validators are left out, so those must not change a well-typed value.
        The `shared` parts recur, and are read once. An unknown key in a `closed` model, or a
        `foreign` key at the top, leaves the whole message to pydantic.
        """
        self._model: type[BaseModel] = model
        self._parts: Models = (self._model, *parts)
        self._shared, self._closed, self._foreign = shared, closed, foreign
        self._seen: dict[tuple[type, bytes], BaseModel] = {}

    def from_json(self, data: bytes) -> M | None:
        # JSON has to escape control characters. So without an escape, no name needs that check.
        is_plain = b"\\" not in data and b"\x7f" not in data
        try:
            read: M = (self._plain_decoder if is_plain else self._decoder).decode(data)
        except _NOT_TAKEN:
            return None
        return read

    def from_parsed(self, fields: Any) -> M | None:
        try:
            read: M = msgspec.convert(fields, self._struct, dec_hook=self._read_part)
        except _NOT_TAKEN:
            return None
        return read

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[Any]:
        return msgspec.json.Decoder(self._struct, dec_hook=self._read_part)

    @cached_property
    def _struct(self) -> Any:
        return self._translated(with_patterns=True)

    @cached_property
    def _plain_decoder(self) -> msgspec.json.Decoder[Any]:
        return msgspec.json.Decoder(self._translated(with_patterns=False), dec_hook=self._read_part)

    def _translated(self, *, with_patterns: bool) -> Any:
        translation = _Translation(self._parts, self._closed, with_patterns=with_patterns)
        return translation.struct_of(self._model, self._foreign)

    def _read_part(self, kind: Any, value: Any) -> Any:
        if type(kind) is _Parsed:
            return kind.parse(value)
        if kind not in self._shared:
            return self._validated(kind, value)
        key = kind, msgspec.msgpack.encode(value)
        part = self._seen.get(key)
        if part is None:
            part = self._validated(kind, value)
            if len(self._seen) >= _MAX_SHARED:
                self._seen.clear()  # In one operation, because several threads read objects.
            if len(key[1]) <= _MAX_SHARED_BYTES:
                self._seen[key] = part
        return part

    def _validated(self, model: type[BaseModel], value: Any) -> BaseModel:
        part = validated(model, value)
        if model in self._closed and not value.keys() <= model.__pydantic_fields__.keys():
            raise ValueError
        return part


class _Translation:
    def __init__(self, parts: Models, closed: Models, *, with_patterns: bool) -> None:
        self._parts, self._closed, self._with_patterns = parts, closed, with_patterns

    def struct_of(self, model: type[BaseModel], foreign: Collection[str] = ()) -> Any:
        fields: list[Any] = [(key, _parsed_by(_refuse), None) for key in foreign]
        for name, info in model.model_fields.items():
            default: dict[str, Any] = {} if info.is_required() else {"default": info.default}
            if info.default_factory:
                default = {"default_factory": info.default_factory}
            field = msgspec.field(name=info.alias or name, **default)
            fields.append((name, self._limited(info.annotation, info.metadata), field))
        ours = model.__mro__[: model.__mro__.index(BaseModel)]
        methods = {
            name: value
            for base in reversed(ours)
            for name, value in vars(base).items()
            if inspect.isfunction(value) and not name.startswith("__")
        }
        return msgspec.defstruct(
            model.__name__,
            fields,
            namespace=methods,
            kw_only=True,
            gc=False,
            forbid_unknown_fields=model in self._closed,
        )

    def _translated(self, annotation: Any) -> Any:
        origin, args = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return self._limited(args[0], args[1:])
        if origin and origin is not Literal:
            origin = Union if origin is UnionType else origin
            inner = tuple(map(self._translated, args))
            return origin[inner if len(inner) > 1 else inner[0]]
        if is_typeddict(annotation):
            hints = get_type_hints(annotation, include_extras=True).items()
            keys = {key: self._translated(hint) for key, hint in hints}
            return TypedDict(annotation.__name__, keys)  # type: ignore[operator]
        return self.struct_of(annotation) if annotation in self._parts else annotation

    def _limited(self, annotation: Any, metadata: Collection[Any]) -> Any:
        limits: dict[str, Any] = {}
        for one in metadata:
            if isinstance(one, PlainValidator):
                return _parsed_by(one.func)
            for rule in one.metadata if isinstance(one, FieldInfo) else [one]:
                limits |= _limits_in(rule)
        if (pattern := limits.pop("pattern", None)) and self._with_patterns:
            limits["pattern"] = pattern
        translated = self._translated(annotation)
        return Annotated[translated, msgspec.Meta(**limits)] if limits else translated


def _limits_in(rule: Any) -> dict[str, Any]:
    """Raises for a rule that a struct cannot enforce, so that the two never differ silently."""
    if isinstance(rule, BeforeValidator | WithJsonSchema):
        return {}
    stated = {name: getattr(rule, name) for name in getattr(rule, "__slots__", ()) or vars(rule)}
    if unknown := stated.keys() - _LIMITS - _IMPLIED - {"pattern"}:
        raise TypeError(f"a struct cannot enforce {', '.join(sorted(unknown))}")
    pattern = {"pattern": _PATTERNS[stated["pattern"]]} if "pattern" in stated else {}
    return {name: stated[name] for name in stated.keys() & _LIMITS} | pattern
