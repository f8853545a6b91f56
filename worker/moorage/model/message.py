"""What goes into the core, and the numbered entries that come out."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from moorage.model.decision import Answer
from moorage.model.domain import NOVA
from moorage.model.errors import InvalidInputError
from moorage.model.events import Event
from moorage.model.objects import AnyChange
from moorage.model.observation import Resync, SourceUpdate
from moorage.model.request import Request

Kind = Literal["request", "event"]


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A message that could not be decoded. It is answered like any other."""

    kind: Kind
    error: InvalidInputError
    instance: str = ""
    domain: str = NOVA.name


@dataclass(frozen=True, slots=True)
class FailedMessage:
    """A message that we could not process, through a fault of our own."""

    kind: Kind
    reason: str
    request: Request | None = None


@dataclass(frozen=True, slots=True)
class ExpiryCheck(Resync):
    """A resync that also evaluates commitments which are new or past their end."""

    commitments: tuple[str, ...] = ()


Body = Request | Event | Unreadable | FailedMessage | SourceUpdate | Resync


class Message(NamedTuple):
    body: Body
    id: str = ""
    deadline: float | None = None
    by: str = ""  # Who sent it, if that is known.


class Entry(NamedTuple):
    """One line of the journal. An answer comes before the changes that go with it."""

    seq: int
    at: float
    message_id: str
    content: Answer | AnyChange
