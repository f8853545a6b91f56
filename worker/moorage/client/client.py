"""Sending requests and events, and following results."""

import asyncio
import time
import uuid
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from datetime import datetime
from typing import Any, Self

import orjson
import pydantic_core
from tenacity import (
    AsyncRetrying,
    retry_if_exception_type,
    stop_before_delay,
    wait_random_exponential,
)

from moorage.broker.topology import Lane, matches, queue_name
from moorage.client.following import Listener, follow
from moorage.client.over_http import HttpTransport
from moorage.client.transport import Call, Published, Transport, UnconfirmedError
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.wire import limits
from moorage.wire.fields import NOVA_DATA, Json, validated
from moorage.wire.redaction import without_secrets
from moorage.wire.results.models import AnyResult, Decision, Receipt, read_result

EVERYTHING = ("#",)


class NoAnswerError(UnavailableError):
    """The outcome is unknown: the message may have been processed, or may still be."""


class Client:
    """Safe for concurrent use. A call is retried with the same message id until it times out."""

    def __init__(
        self,
        transport: Transport,
        *,
        scope: str = "default",
        scope_by_zone: Mapping[str, str] | None = None,
        timeout: float = 30,
        api: HttpTransport | None = None,
        user: str = "",
    ) -> None:
        self._user = user
        self._transport = transport
        self._scope = scope
        self._scope_by_zone = scope_by_zone or {}
        self._timeout = timeout
        self._api = transport if isinstance(transport, HttpTransport) else api

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.close()
        if self._api is not None:
            await self._api.close()

    async def place(
        self, request: Mapping[str, Any], *, message_id: str = "", deadline: datetime | None = None
    ) -> Decision:
        """Decide and hold. Past `deadline`, the answer is `expired` and nothing is held."""
        until = deadline.timestamp() if deadline else None
        answer = await self.call("request", dict(request), message_id=message_id, deadline=until)
        return validated(Decision, orjson.loads(answer))

    async def query(self, request: Mapping[str, Any]) -> Decision:
        """What `place` would answer now. Nothing is held."""
        return validated(Decision, orjson.loads(await self.call("query", dict(request))))

    async def send(self, event: Mapping[str, Any], *, message_id: str = "") -> Receipt:
        answer = await self.call("event", dict(event), message_id=message_id)
        return validated(Receipt, orjson.loads(answer))

    async def results(
        self, topics: Sequence[str] = EVERYTHING, *, after: int | None = None
    ) -> AsyncGenerator[AnyResult, None]:
        """Follow the scope's results from now on, or from the entry after `after`.

        With an HTTP API to fill gaps from, each comes once and in order. With the broker alone,
        results can repeat, and those published while the connection was down are missed.
        """
        async with aclosing(self.published(topics, after=after)) as results:
            async for result in results:
                yield read_result(result.fields)

    async def snapshot(self) -> tuple[int, list[Json]]:
        """A `seq`, and every object as of that entry. Pass the `seq` to `results` to go on."""
        snapshot = await self._needed_api().request("GET", "snapshot")
        return snapshot["seq"], snapshot["items"]

    async def published(
        self, topics: Sequence[str], *, after: int | None = None, listener: Listener | None = None
    ) -> AsyncGenerator[Published, None]:
        """Like `results`, but untyped and with routing keys."""
        api = self._api if after is None else self._needed_api()
        results = follow(
            self._transport,
            self._scope,
            EVERYTHING if api else topics,  # Finding a gap needs every result.
            after=after,
            journal=api.journal if api else None,
            listener=listener,
        )
        async with aclosing(results):  # So that closing this iterator ends the subscription.
            async for result in results:
                if any(matches(pattern, result.topic) for pattern in topics):
                    yield result

    async def call(
        self,
        lane: Lane,
        body: Any,
        *,
        message_id: str = "",
        deadline: float | None = None,
        scope: str | None = None,
        seconds: float | None = None,
        retry: bool = True,
        by: str = "",
    ) -> bytes:
        """Send any JSON without Nova's secrets, and return the raw answer."""
        try:
            data = pydantic_core.to_json(without_secrets(body))  # orjson would hide a NaN.
        except pydantic_core.PydanticSerializationError:
            raise InvalidInputError("the message holds a value that JSON cannot") from None
        if len(data) > limits.MESSAGE_BYTES:
            raise InvalidInputError(f"the message is over {limits.MESSAGE_BYTES:,} bytes")
        if len(message_id.encode()) > limits.NAME_LENGTH:
            raise InvalidInputError(f"must have at most {limits.NAME_LENGTH} bytes", "message_id")
        scope = scope or self._scope_by_zone.get(_zone_of(body), self._scope)
        call = Call(lane, scope, data, message_id or uuid.uuid4().hex, deadline, by or self._user)
        seconds = seconds or self._timeout
        give_up = time.monotonic() + seconds
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(UnavailableError),
            wait=wait_random_exponential(0.1, 1),
            stop=stop_before_delay(seconds if retry else 0),
            sleep=asyncio.sleep,
            reraise=True,
        )

        may_have_arrived = False

        async def attempt() -> bytes:
            nonlocal may_have_arrived
            try:
                return await self._transport.call(call, max(give_up - time.monotonic(), 0.05))
            except UnconfirmedError:
                may_have_arrived = True
                raise

        try:
            return await retrying(attempt)
        except TimeoutError:
            raise NoAnswerError(
                f"no answer within {seconds:g} s, so the outcome is unknown. The message "
                f"{call.message_id} went to {queue_name(lane, scope)} and may still be processed; "
                "see `moorage status`"
            ) from None
        except UnavailableError as error:
            if not may_have_arrived:
                raise
            raise NoAnswerError(
                f"{error}. The outcome is unknown: the message {call.message_id} may still be "
                "processed. Send it again with that id to get its answer"
            ) from None

    def _needed_api(self) -> HttpTransport:
        if self._api is None:
            raise InvalidInputError("reading the past needs the HTTP API; give its URL too")
        return self._api


def connect(
    url: str,
    *,
    scope: str = "default",
    scope_by_zone: Mapping[str, str] | None = None,
    timeout: float = 30,
    api_url: str | None = None,
    user: str = "",
) -> Client:
    """A client for an amqp(s):// or http(s):// URL. It connects when first used.

    With a broker's URL, `api_url` lets `results` fill gaps and `snapshot` work, and `user` is
    journalled as the sender. Over HTTP, the sender is whoever the credentials name.
    """
    transport: Transport
    if url.startswith(("amqp://", "amqps://")):
        from moorage.broker.rabbitmq import RabbitMq
        from moorage.client.over_broker import BrokerTransport

        transport = BrokerTransport(RabbitMq(url))
    elif url.startswith(("http://", "https://")):
        transport, api_url = HttpTransport(url), None
    else:
        raise InvalidInputError("the URL must start with amqp://, amqps://, http:// or https://")
    api = HttpTransport(api_url) if api_url else None
    return Client(
        transport, scope=scope, scope_by_zone=scope_by_zone, timeout=timeout, api=api, user=user
    )


def _zone_of(body: Any) -> str:
    try:
        zone = body["spec"][NOVA_DATA]["availability_zone"] if "spec" in body else body["zone"]
    except (TypeError, KeyError):
        return ""
    return zone if isinstance(zone, str) else ""
