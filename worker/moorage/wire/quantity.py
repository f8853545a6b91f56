"""Kubernetes quantities, read and written exactly."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Any

from pydantic import PlainValidator, WithJsonSchema

from moorage.model.inventory.cluster import Amounts
from moorage.model.resources import GIB, MIB, Amount
from moorage.wire import limits

_BINARY = {f"{prefix}i": 1024 ** (power + 1) for power, prefix in enumerate("KMGTPE")}
_DECIMAL = {
    prefix: Fraction(1000) ** (power - 3)
    for power, prefix in enumerate(("n", "u", "m", "", "k", "M", "G", "T", "P", "E"))
}
_QUANTITY = re.compile(
    r"\+?(?P<number>\d{1,40}(?:\.\d{0,40})?|\.\d{1,40})"
    r"(?:[eE](?P<exponent>[+-]?\d{1,2})| ?(?P<suffix>[KMGTPE]i|[numkMGTPE])?)",
    re.ASCII,
)
_ANY_SIZE = re.compile(
    r"\+?\d+(\.\d*)?([eE]\+?\d+|(?P<tiny>[eE]-\d+)|[KMGTPE]i|[numkMGTPE])?", re.ASCII
)


def parse_quantity(value: Any) -> Amount:
    if type(value) is int and 0 <= value <= limits.QUANTITY:
        return value
    is_scalar = isinstance(value, str | int | float | Decimal)
    match = _QUANTITY.fullmatch(str(value).strip()) if is_scalar else None
    if match is None:
        raise ValueError("must be a quantity of at least 0, such as 16, 500m or 64Gi")
    number, exponent, suffix = match.group("number", "exponent", "suffix")
    amount: Amount = int(number) if number.isdigit() else Fraction(number)
    if exponent:
        amount *= Fraction(10) ** int(exponent)
    elif suffix:
        amount *= _BINARY.get(suffix) or _DECIMAL[suffix]
    if amount > limits.QUANTITY:
        raise ValueError("must be at most 1Ei")
    if amount.denominator > 10**9 or 10**9 % amount.denominator:
        amount = Fraction(-(-amount * 10**9 // 1), 10**9)  # Kubernetes rounds up to nanos too.
    return int(amount) if amount.denominator == 1 else amount


@lru_cache(maxsize=1_024)
def format_quantity(amount: Amount) -> str:
    if amount.denominator != 1:
        whole, nanos = divmod(int(amount * 10**9), 10**9)
        return f"{whole}.{nanos:09d}".rstrip("0")
    for unit, suffix in ((GIB, "Gi"), (MIB, "Mi")):
        if amount and amount % unit == 0:
            return f"{amount // unit}{suffix}"
    return str(amount)


Quantity = Annotated[
    Amount, PlainValidator(parse_quantity), WithJsonSchema({"type": ["string", "number"]})
]


def _capped(value: Any) -> Amount:
    """Cap a huge amount. Kubernetes accepts it, and a pod that we refused would not count."""
    try:
        return parse_quantity(value)
    except ValueError:
        found = _ANY_SIZE.fullmatch(str(value))
        if found is None:
            raise
        return Fraction(1, 10**9) if found["tiny"] else limits.QUANTITY


CappedQuantity = Annotated[
    Quantity, PlainValidator(_capped), WithJsonSchema({"type": ["string", "number"]})
]


def amounts_of(quantities: Mapping[str, Amount]) -> dict[str, int]:
    """In Kubernetes' own units, rounded up as it does."""
    return {
        resource: min(math.ceil(amount * 1000 if resource == "cpu" else amount), limits.QUANTITY)
        for resource, amount in sorted(quantities.items())
    }


def dump_amounts(amounts: Amounts) -> dict[str, str]:
    return {
        resource: f"{amount}m" if resource == "cpu" else format_quantity(amount)
        for resource, amount in amounts.items()
    }
