"""The interface to a broker. A broker's faults are raised as UnavailableError."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple, NoReturn, Self, TypeVar

from moorage.model.errors import UnavailableError

T = TypeVar("T")
# How many seconds a connection may leave a question unanswered before we give it up.
PATIENCE = 10.0
QUICK_PATIENCE = 2.25  # Leaves time to answer a hook's call on another connection.


class Outgoing(NamedTuple):
    exchange: str  # Empty to address a queue by its name.
    routing_key: str
    body: bytes
    message_id: str = ""
    correlation_id: str = ""
    reply_to: str = ""
    headers: Mapping[str, Any] | None = None
    mandatory: bool = False


class Delivery(NamedTuple):
    tag: int  # Valid only on the session that delivered it.
    routing_key: str
    body: bytes
    message_id: str = ""
    correlation_id: str = ""
    reply_to: str = ""
    headers: Mapping[str, Any] = {}
    earlier_deliveries: int = 0
    garbled: bool = False  # Its AMQP properties could not be decoded.


class PublishOutcome(Enum):
    CONFIRMED = "confirmed"
    REFUSED = "refused"  # A queue is full.
    UNROUTABLE = "unroutable"  # Only for mandatory messages.
    UNCONFIRMED = "unconfirmed"  # A queue gave no answer in time.


class Depth(NamedTuple):
    messages: int
    consumers: int


Receiver = Callable[[Delivery], None]


class Session(ABC):
    """One connection. When it ends, what it has not acknowledged goes back to its queue."""

    def __init__(self) -> None:
        self._ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def alive(self) -> bool:
        return not self._ended.done()

    @property
    def blocked(self) -> str | None:
        """Why the broker has stopped reading from us, if it has said so."""
        return None

    def check(self) -> None:
        if self._ended.done():
            raise UnavailableError(self._ended.result())

    async def watch(self) -> NoReturn:
        """Raise when the session breaks."""
        raise UnavailableError(await asyncio.shield(self._ended))

    async def unless_broken(self, future: asyncio.Future[T]) -> T:
        """Wait for something that can only come while the session lasts."""
        racing: list[asyncio.Future[Any]] = [future, self._ended]
        try:
            await asyncio.wait(racing, return_when=asyncio.FIRST_COMPLETED)
            if not future.done():
                self.check()
            return future.result()
        finally:
            future.cancel()

    async def next_from(self, inbox: asyncio.Queue[T]) -> T:
        if inbox.empty():
            return await self.unless_broken(asyncio.ensure_future(inbox.get()))
        return inbox.get_nowait()

    def _end(self, cause: str) -> None:
        if not self._ended.done():
            self._ended.set_result(cause)

    @abstractmethod
    async def declare(self, scope: str, queue_length: int) -> None:
        """Set up the exchanges, the scope's input queues and the dead letters."""

    @abstractmethod
    async def consume(
        self, queue: str, receiver: Receiver, prefetch: int, priority: int = 0
    ) -> None:
        """A consumer gets messages only while those of higher priority have their fill."""

    async def probe(self) -> str | None:
        """Why a request would not be queued now, if it would not."""
        return None

    @abstractmethod
    async def copy_input(self, queue: str, keys: Sequence[str]) -> None:
        """Keep the last few seconds of these messages, in a queue that outlasts the session."""

    @abstractmethod
    async def drain(self, queue: str) -> list[Delivery]:
        """Take all of a queue's messages, which need no acknowledging."""

    @abstractmethod
    async def subscribe(
        self, topics: Sequence[str], receiver: Receiver, prefetch: int, queue: str = ""
    ) -> None:
        """Consume results through a queue that drops its oldest and ends with the session.

        Without a name for the queue, the broker picks one.
        """

    @abstractmethod
    async def bind(self, queue: str, topics: Sequence[str]) -> None:
        """Bind a subscription's queue to the results exchange, if it is not bound already."""

    @abstractmethod
    async def reply_address(self, receiver: Receiver) -> str:
        """A `reply_to` for messages published on this session. Replies need no acknowledging."""

    @abstractmethod
    async def publish(
        self, messages: Sequence[Outgoing], confirm_timeout: float | None = None
    ) -> list[PublishOutcome]:
        """Send in order and wait for the confirms. After the timeout, sending carries on."""

    @abstractmethod
    async def ack(self, delivery: Delivery, *, and_earlier: bool = False) -> None: ...

    @abstractmethod
    async def get(self, queue: str) -> Delivery | None: ...

    @abstractmethod
    async def depth(self, queue: str) -> Depth | None:
        """None when there is no such queue. Unacknowledged messages are not counted."""

    @abstractmethod
    async def close(self) -> None: ...


class Broker(ABC):
    name: str  # For logs and errors: the URL without its secrets.
    shared = True  # Whether other processes can reach it.

    @abstractmethod
    async def connect(
        self, purpose: str, heartbeat: int = 10, patience: float = PATIENCE
    ) -> Session: ...
