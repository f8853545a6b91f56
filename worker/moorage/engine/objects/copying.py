"""Copying the indexes of a state, which is much quicker than building them again."""

import copy
from typing import Any, TypeVar

T = TypeVar("T")


class Containers:
    """Marks a class whose attributes are all containers or frozen values."""


_MUTABLE = (dict, set, list, Containers)


def copied(value: T) -> T:
    """A copy that shares only frozen values. The values of a dict must all be of one sort."""
    if not isinstance(value, _MUTABLE):
        return value
    twin: Any = copy.copy(value)
    inner = vars(twin) if isinstance(twin, Containers) else twin
    if inner is not twin or (
        isinstance(twin, dict) and isinstance(next(iter(twin.values()), None), _MUTABLE)
    ):
        for key, one in inner.items():
            inner[key] = copied(one)
    result: T = twin
    return result
