"""The state that the filter and the weigher share during one call to the scheduler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

_ATTRIBUTE = "_moorage_progress"


@dataclass
class Progress:
    # The batch's servers so far. Nova asks about the last one a second time, to get alternates.
    seen: set[str] = field(default_factory=set)
    held: list[str] = field(default_factory=list)
    # The filter sets one of these for the weigher: Moorage's order, or a callback for Nova's order.
    order: Sequence[str] = ()
    report: Callable[[Sequence[tuple[Any, float]]], None] | None = None


def progress_of(spec: Any) -> Progress:
    """The call's progress. It is stored on the spec, which belongs to this call alone.

    It is not one of the spec's fields, so Nova neither stores nor sends it.
    """
    progress: Progress = vars(spec).setdefault(_ATTRIBUTE, Progress())
    return progress
