"""What a source of objects reports."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from moorage.model.events import Ending
from moorage.model.ledger.reservation import Hold
from moorage.model.objects import Object, SourceStatus


class ObservedObject(NamedTuple):
    """An object as a source has it. The digest changes whenever the object does."""

    obj: Object
    digest: str


class Finished(NamedTuple):
    """A hold whose request Nova says is over."""

    hold: Hold
    ending: Ending


@dataclass(frozen=True, slots=True)
class Observation:
    """Everything that a source holds, by `Kind/name`, as of `at`."""

    at: float
    objects: Mapping[str, ObservedObject]
    # Keys that the source has but could not read. They keep their last good version.
    unreadable: frozenset[str] = frozenset()
    unchanged_at: float = 0  # When a live source last confirmed that nothing had changed.
    complete: bool = True  # If not, what it lacks may still exist, so nothing is dropped.
    trouble: str = ""  # What could not be read, although the rest could.
    finished: tuple[Finished, ...] = ()


class Reread(NamedTuple):
    """The keys of the objects that a source has just renewed in its last observation."""

    keys: frozenset[str]
    finished: tuple[Finished, ...] = ()


@dataclass(frozen=True, slots=True)
class SourceUpdate:
    """A slice of the differences between an observation and the state, small enough to commit."""

    status: SourceStatus
    applied: tuple[ObservedObject, ...] = ()
    dropped: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Resync:
    """Compare the holds and records of these VMs with the inventory and the time."""

    instances: tuple[str, ...]
