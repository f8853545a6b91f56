"""What Moorage makes of Nova's first choice, for a shadow request."""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    SAME = "same"
    TIED = "tied"  # It scores as well as ours.
    OUTRANKED = "outranked"
    REMOVED = "removed"  # It is not acceptable, but another host is.
    REFUSED = "refused"  # No host is acceptable.


class Comparison(NamedTuple):
    nova_host: str
    verdict: Verdict
    rank: int | None = None  # Its place in our answer, from 1.
    cause: str | None = None  # A step's name, or a word such as "inventory".
    reason: str = ""
