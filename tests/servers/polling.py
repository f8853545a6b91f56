"""Waiting for something that can only be looked at."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def until(look: Callable[[], T], what: str = "it", seconds: float = 90, pause: float = 0.05) -> T:
    """The first true value that `look` returns. `seconds` only bounds a wait that should end."""
    give_up = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        if found := look():
            return found
        now = time.monotonic()
        if now > give_up:
            raise TimeoutError(f"waited {seconds} s for {what}")
        # On a busy machine, costly looks would take the processor from what they wait for.
        time.sleep(max(pause, min(2 * (now - began), 1)))
