"""A message for Moorage's input exchange."""

import time
import uuid
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone


class Deadline:
    """When the shim stops waiting, on the monotonic clock and as a date for the worker."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds
        self.rfc3339 = (datetime.now(timezone.utc) + timedelta(seconds=seconds)).isoformat()

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())


@dataclass(frozen=True)
class Message:
    routing_key: str
    body: bytes
    deadline: Deadline
    wants_reply: bool = False
    # A resent message keeps its id, so that the worker decides only once.
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
