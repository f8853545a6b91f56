"""How a client reaches the workers."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

from moorage.broker.topology import Lane
from moorage.model.errors import UnavailableError
from moorage.wire.fields import Json


class UnconfirmedError(UnavailableError):
    """The message has left us, and we do not know whether it arrived."""


class Call(NamedTuple):
    lane: Lane
    scope: str
    body: bytes
    message_id: str
    deadline: float | None = None
    by: str = ""  # Over HTTP, the server goes by the credentials instead.


class Published(NamedTuple):
    topic: str
    fields: Json


class Transport(ABC):
    """Each method makes one attempt, and raises UnavailableError if another might succeed."""

    @abstractmethod
    async def call(self, call: Call, seconds: float) -> bytes:
        """Return the answer. Raises TimeoutError if the message was queued but not answered.

        Any error but that and UnconfirmedError means that the message will not be processed.
        """

    @abstractmethod
    def subscribe(
        self, topics: Sequence[str]
    ) -> AbstractAsyncContextManager[AsyncIterator[Published]]:
        """Results published from the moment of entering."""

    @abstractmethod
    async def close(self) -> None: ...
