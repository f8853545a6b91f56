"""One connection to the broker, used by one thread at a time."""

from __future__ import annotations

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import kombu
from amqp.exceptions import ChannelError, MessageNacked, NotFound

from moorage_nova_shim.endpoint import Endpoint
from moorage_nova_shim.errors import LinkError, NoDecisionError, SilenceError
from moorage_nova_shim.message import Message

_EXCHANGE = "moorage.in"
# RabbitMQ's direct reply-to: no queue to declare, and none left behind.
_REPLIES = "amq.rabbitmq.reply-to"
_NO_ROUTE = 312


class Link:
    """A connection on which no single step blocks for more than `timeout` seconds."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._address = endpoint.address
        self._awaited: str | None = None
        self._reply: bytes | None = None
        # Heartbeats are off, because nothing would send them on an idle link. TCP keep-alive is on.
        self._connection = kombu.Connection(
            **endpoint.kombu_arguments(),
            connect_timeout=timeout,
            transport_options={
                "confirm_publish": True,
                "client_properties": {"connection_name": "moorage-nova-shim"},
            },
        )
        self._socket: Any = None
        with self._dropped_on_failure():
            self._connection.ensure_connection(max_retries=0, reraise_as_library_errors=False)
            self._socket = self._connection.connection.sock
            self._socket.settimeout(timeout)
            channel = self._connection.channel()
            channel.basic_consume(_REPLIES, no_ack=True, callback=self._on_reply)
            self._producer = kombu.Producer(channel, auto_declare=False)

    def send(self, message: Message, timeout: float) -> bytes:
        """Return the reply. If none is wanted, return b"" once the broker has the message."""
        self._awaited, self._reply = message.id, None
        with self._dropped_on_failure():
            self._socket.settimeout(timeout)
            self._publish(message)
            return self._await_reply(message) if message.wants_reply else b""

    def close(self) -> None:
        with suppress(NoDecisionError), self._dropped_on_failure():
            self._socket.settimeout(1)
            self._connection.release()

    def _publish(self, message: Message) -> None:
        reply = {"reply_to": _REPLIES, "correlation_id": message.id} if message.wants_reply else {}
        expires = not message.routing_key.startswith("event.")
        try:
            self._producer.publish(
                message.body,
                exchange=_EXCHANGE,
                routing_key=message.routing_key,
                mandatory=True,
                delivery_mode="persistent",
                content_type="application/json",
                content_encoding="utf-8",
                message_id=message.id,
                app_id="moorage-nova-shim",
                headers={"deadline": message.deadline.rfc3339} if expires else {},
                **reply,
            )
        except MessageNacked:
            raise NoDecisionError(
                f"the broker refused the message; the queue for {message.routing_key} may be full"
            ) from None
        except ChannelError as error:
            if isinstance(error, NotFound) or error.reply_code == _NO_ROUTE:
                raise NoDecisionError(
                    f"no queue takes {message.routing_key} at {self._address}; "
                    "has a worker for that scope ever run on this virtual host?"
                ) from None
            raise

    def _await_reply(self, message: Message) -> bytes:
        while self._reply is None:
            if not (remaining := message.deadline.remaining):
                raise SilenceError(f"no worker answered {message.routing_key} in time")
            with suppress(socket.timeout):  # Before Python 3.10, that is no TimeoutError.
                self._connection.drain_events(timeout=remaining)
        return self._reply

    def _on_reply(self, reply: Any) -> None:
        # Check the id, because this may be a duplicate of the previous reply.
        if reply.properties.get("correlation_id") == self._awaited:
            self._reply = reply.body.encode() if isinstance(reply.body, str) else bytes(reply.body)

    @contextmanager
    def _dropped_on_failure(self) -> Iterator[None]:
        try:
            yield
        except NoDecisionError:
            self._drop()
            raise
        # py-amqp reports a lost connection with many exception types, including AttributeError.
        except Exception as error:
            self._drop()
            raise LinkError(f"{self._address}: {type(error).__name__}: {error}") from error

    def _drop(self) -> None:
        """Close without the AMQP handshake, which a frozen broker would never answer."""
        with suppress(Exception):
            self._socket.settimeout(0.01)
        with suppress(Exception):
            self._connection.collect()
