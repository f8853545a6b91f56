"""Spans of time as people write them: 90, 90s, 15m, 1h30m, 365d."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3_600, "d": 86_400, "y": 365 * 86_400}
_PART = re.compile(r"(\d{1,12}(?:\.\d{1,9})?) ?(ms|min|[smhdy]) ?")


def seconds_in(value: Any) -> Any:
    """Convert a text with units to seconds. Any other value is returned unchanged."""
    text = value.strip().lower() if isinstance(value, str) else ""
    if not text or _PART.sub("", text):
        return value
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))


Duration = Annotated[float, Field(gt=0, le=10**9), BeforeValidator(seconds_in)]
