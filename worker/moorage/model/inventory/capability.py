"""Nova's operators in the values of extra specs that are compared with a host's."""

import hashlib
import operator
import re
from collections.abc import Callable

_NUMERIC: dict[str, Callable[[float, float], bool]] = {
    "=": operator.ge,  # Nova's "=" means "at least".
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
}
_TEXTUAL: dict[str, Callable[[str, str], bool]] = {
    "s==": operator.eq,
    "s!=": operator.ne,
    "s<": operator.lt,
    "s<=": operator.le,
    "s>": operator.gt,
    "s>=": operator.ge,
    "<in>": operator.contains,
}

_OPERATORS = frozenset({*_NUMERIC, *_TEXTUAL, "<all-in>", "<or>"})
_DIGEST = re.compile(r"digest:[0-9a-f]{6}")
_HARMLESS = re.compile(r"true|false|yes|no|\d{0,4}", re.IGNORECASE)


def concealed(demand: str) -> str:
    """A demand that `meets` treats alike, without the text, which may be anything."""
    first = next(iter(demand.split()), "")
    if first in _OPERATORS or _HARMLESS.fullmatch(demand) or _DIGEST.fullmatch(demand):
        return demand
    return _digest(demand)


def _digest(text: str) -> str:
    return f"digest:{hashlib.blake2b(text.encode(errors='replace'), digest_size=3).hexdigest()}"


def meets(value: str, demand: str) -> bool:
    """Whether a host's value satisfies a flavor's demand."""
    first, *operands = demand.split() or [""]
    if first not in _OPERATORS:
        return demand == (_digest(value) if _DIGEST.fullmatch(demand) else value)
    if not operands:
        return False
    if first == "<all-in>":
        return all(word in value for word in operands)
    if first == "<or>":
        return value in operands[::2]
    if first in _TEXTUAL:
        return _TEXTUAL[first](value, operands[0])
    try:
        return _NUMERIC[first](float(value), float(operands[0]))
    except ValueError:
        return False
