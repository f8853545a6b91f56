"""The context that routes share, and helpers to read and write JSON bodies."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from typing import Annotated, Any
from urllib.parse import parse_qs

import orjson
from fastapi import Depends, HTTPException, Request, Response

from moorage.client.client import Client
from moorage.client.over_broker import BrokerTransport
from moorage.model.errors import InvalidInputError
from moorage.model.proposals import Proposal
from moorage.services.process import Process
from moorage.settings.connection import ProducerSettings
from moorage.settings.liquid import LiquidSettings
from moorage.settings.nova import HookSettings
from moorage.web.keystone import Keystone
from moorage.wire import limits
from moorage.wire.events.proposals import dump_proposal
from moorage.wire.fields import Json, parse_message

MAX_FORM_FIELDS = 20_000
_WAIT_SECONDS = 15
# Shorter than the wait, so that nothing is applied after the caller was told that it failed.
_DEADLINE_SECONDS = 12


@dataclass(frozen=True)
class WebContext:
    process: Process
    transport: BrokerTransport
    client: Client
    hook: HookSettings
    liquid: LiquidSettings
    keystone: Keystone | None
    root: str = ""  # What the addresses of its pages start with.
    # Set when the server stops, so that endless responses can end.
    closing: asyncio.Event = field(default_factory=asyncio.Event)
    resources: AsyncExitStack = field(default_factory=AsyncExitStack)  # They close with it.

    @classmethod
    def of(
        cls,
        process: Process,
        producer_settings: ProducerSettings,
        hook: HookSettings | None = None,
        liquid: LiquidSettings | None = None,
    ) -> "WebContext":
        transport = BrokerTransport(process.broker)
        client = Client(
            transport,
            scope=process.scope,
            scope_by_zone=producer_settings.scope_by_zone,
            timeout=producer_settings.timeout,
        )
        return cls(
            process,
            transport,
            client,
            hook or HookSettings.model_construct(),
            liquid or LiquidSettings.model_construct(),
            Keystone(liquid.keystone_url) if liquid and liquid.keystone_url else None,
        )

    async def propose(self, proposal: Proposal, by: str, now: float | None) -> Json:
        """The leader's receipt. With `now`, the proposal gets a deadline."""
        if now is not None:
            proposal = replace(proposal, deadline=round(now + _DEADLINE_SECONDS, 3))
        event = dump_proposal(proposal)
        receipt: Json = orjson.loads(
            await self.client.call("event", event, seconds=_WAIT_SECONDS, by=by)
        )
        return receipt

    async def close(self) -> None:
        await self.resources.aclose()
        await self.client.close()
        if self.keystone:
            await self.keystone.close()


def context_of(request: Request) -> WebContext:
    """The process's own, unless the address names another scope."""
    web: WebContext = getattr(request.state, "web", request.app.state.web)
    return web


async def _web_context(request: Request) -> WebContext:
    return context_of(request)


async def _raw_body(request: Request) -> bytes:
    """A body past the limit is refused without being read to its end."""
    too_large = HTTPException(413, f"the body is over the limit of {limits.MESSAGE_BYTES:,} bytes")
    declared = request.headers.get("content-length", "")
    if declared.isdigit() and int(declared) > limits.MESSAGE_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.MESSAGE_BYTES:
            raise too_large
    return bytes(body)


async def _json_body(request: Request) -> Any:
    return parse_message(await _raw_body(request))


async def _form_body(request: Request) -> dict[str, list[str]]:
    body = (await _raw_body(request)).decode(errors="replace")
    try:
        return await asyncio.to_thread(parse_qs, body, max_num_fields=MAX_FORM_FIELDS)
    except ValueError:
        raise InvalidInputError(f"the form has more than {MAX_FORM_FIELDS:,} fields") from None


CurrentContext = Annotated[WebContext, Depends(_web_context)]
RawBody = Annotated[bytes, Depends(_raw_body)]
JsonBody = Annotated[Any, Depends(_json_body)]
FormBody = Annotated[dict[str, list[str]], Depends(_form_body)]


def json_response(value: Any, status: int = 200) -> Response:
    """`value` may be JSON already, as bytes."""
    content = value if isinstance(value, bytes) else orjson.dumps(value)
    return Response(content, status, media_type="application/json")
