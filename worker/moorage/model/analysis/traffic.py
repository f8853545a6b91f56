"""The input of a replay: messages and, from a capture, the changes that no message caused."""

from collections.abc import Sequence
from typing import NamedTuple

from moorage.model.decision import Outcome
from moorage.model.message import Message
from moorage.model.objects import Object, SourceChange


class Recorded(NamedTuple):
    """The original decision, as the capture recorded it."""

    outcome: Outcome
    hosts: Sequence[str]  # The first few.
    explanation: str
    cause: str

    @property
    def host(self) -> str | None:
        return self.hosts[0] if self.hosts else None


class Sent(NamedTuple):
    line: int
    at: float | None
    message: Message
    recorded: Recorded | None = None


class Opening(NamedTuple):
    """A capture's first line."""

    scope: str
    seq: int


class Written(NamedTuple):
    """An object of the starting state, or one that a source, expiry or the resync changed."""

    at: float | None
    obj: Object
    deleted: bool


class Tombstone(NamedTuple):
    """A VM that was deleted in the day before the capture."""

    instance: str
    at: float


class BadLine(NamedTuple):
    line: int
    problem: str


Item = Sent | Written | SourceChange | Tombstone | BadLine
