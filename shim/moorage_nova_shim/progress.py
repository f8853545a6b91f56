"""What the filter and the weigher know of one call to the scheduler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

_ATTRIBUTE = "_moorage_progress"


@dataclass
class Progress:
    # The servers of the batch so far. After the last, Nova asks again about it, for alternates.
    seen: set[str] = field(default_factory=set)
    held: list[str] = field(default_factory=list)
    # Left by the filter for the weigher: Moorage's order, or who wants to hear Nova's.
    order: Sequence[str] = ()
    report: Callable[[Sequence[tuple[Any, float]]], None] | None = None


def progress_of(spec: Any) -> Progress:
    """Kept on the spec, which lives as long as the call and belongs to no other.

    It is not one of the spec's fields, so Nova neither stores nor sends it.
    """
    progress: Progress = vars(spec).setdefault(_ATTRIBUTE, Progress())
    return progress
