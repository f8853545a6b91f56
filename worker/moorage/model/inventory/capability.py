"""Nova's operators in the values of `capabilities:` extra specs."""

import operator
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


def meets(value: str, demand: str) -> bool:
    """Whether a host's value satisfies a flavor's demand."""
    first, *operands = demand.split() or [""]
    if first not in _NUMERIC and first not in _TEXTUAL and first not in {"<all-in>", "<or>"}:
        return value == demand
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
