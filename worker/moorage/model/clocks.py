"""Comparing times that come from other machines' clocks."""

SKEW_SECONDS = 2
_REORDERING_SECONDS = 10


def is_ahead(at: float | None, now: float) -> bool:
    """Whether only a wrong clock can have given this time. A stream without times has now = 0."""
    return at is not None and now > 0 and at > now + SKEW_SECONDS


def is_overtaken(at: float | None, known: float | None, now: float) -> bool:
    """Whether a report from `at` is older than what we know.

    A time in the future beats only those just before it. So reports by one wrong clock keep their
    order, and that clock shuts out the others for seconds at most.
    """
    if at is None or known is None or at >= known:
        return False
    return not is_ahead(known, now) or known - at <= _REORDERING_SECONDS
