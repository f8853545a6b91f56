"""The state that the shim's parts share during one call to the scheduler."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from moorage_nova_shim.placement import PlacementAnswer

_ATTRIBUTE = "_moorage_progress"


class FilterRun(NamedTuple):
    name: str
    before: Sequence[Any]
    after: Sequence[Any]


@dataclass
class Progress:
    instances: Sequence[str] = ()  # The whole batch.
    # The batch's servers so far. Nova asks about the last one a second time, to get alternates.
    seen: set[str] = field(default_factory=set)
    # By server, the host that Moorage holds. It is "" if no answer came, as a hold may yet exist.
    held: dict[str, str] = field(default_factory=dict)
    refused: str = ""  # The server for which our own filter left no host.
    # The filter sets one of these for the weigher: Moorage's order, or a callback for Nova's order.
    order: Sequence[str] = ()
    report: Callable[[Sequence[tuple[Any, float]]], None] | None = None
    # What `tracing` has seen of the call.
    host_manager: Any = None
    placement: PlacementAnswer | None = None
    filter_runs: list[FilterRun] = field(default_factory=list)


def progress_of(spec: Any) -> Progress:
    """The call's progress. It is stored on the spec, which belongs to this call alone.

    It is not one of the spec's fields, so Nova neither stores nor sends it.
    """
    progress: Progress = vars(spec).setdefault(_ATTRIBUTE, Progress())
    return progress
