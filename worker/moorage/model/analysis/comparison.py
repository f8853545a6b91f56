"""Moorage's verdict on Nova's first choice, for a shadow request."""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    SAME = "same"
    TIED = "tied"  # Nova's host scores as well as Moorage's.
    OUTRANKED = "outranked"
    REMOVED = "removed"  # Nova's host is not acceptable, but another host is.
    REFUSED = "refused"  # No host is acceptable.


class Comparison(NamedTuple):
    nova_host: str
    verdict: Verdict
    rank: int | None = None  # The place of Nova's host in Moorage's answer, counting from 1.
    cause: str | None = None  # A step's name, or a word such as "inventory".
    reason: str = ""
