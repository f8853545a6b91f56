"""Redacted copies of bad messages, and what an operator can do with them."""

import hashlib
import json
import uuid
from collections.abc import AsyncIterator, Collection

import orjson
import pydantic_core

from moorage.broker import topology
from moorage.broker.interface import Broker, Delivery, Outgoing, PublishOutcome, Session
from moorage.core.differences import slices
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.events import DeadLettersPurged
from moorage.wire import limits
from moorage.wire.events.lifecycle import dump_event
from moorage.wire.fields import Json, parse_json, parse_message
from moorage.wire.inbound import storable
from moorage.wire.journal.records import Record
from moorage.wire.redaction import redact

_PREFIX = "x-moorage-"


def is_dead(record: Record) -> bool:
    if record.topic.startswith("receipt.rejected.") or record.topic.endswith(".rejected"):
        return True
    return record.topic.endswith(".failed") and orjson.loads(record.body)["cause"] == "internal"


def dead_letter(delivery: Delivery, lane: topology.Lane, answer: Json) -> Outgoing:
    try:
        body = pydantic_core.to_json(redact(parse_message(delivery.body)))
    except InvalidInputError:
        body = b""  # There is no telling where in these bytes a secret might be.
    readable = 0 < len(body) <= limits.RESULT_BYTES
    if not readable:
        digest = hashlib.sha256(delivery.body).hexdigest()
        body = orjson.dumps({"bytes": len(delivery.body), "sha256": digest})
    facts = {
        "id": answer.get("id") or f"{answer['scope']}-{answer['seq']}",
        "scope": answer["scope"],
        "lane": lane,
        "at": answer["at"],
        "reason": answer["explanation"][:2_000],
        "readable": readable,
    }
    headers = {_PREFIX + name: value for name, value in facts.items()}
    return Outgoing("", topology.DEAD, body, delivery.message_id, headers=headers, mandatory=True)


class DeadLetters:
    """One scope's share of the queue. Letters that we read and do not acknowledge go back."""

    def __init__(self, broker: Broker, scope: str, by: str = "") -> None:
        self._headers = {topology.BY_HEADER: by} if by else None
        self._broker = broker
        self._scope = scope

    async def look(self, most: int = topology.DEAD_LETTERS) -> list[Json]:
        letters: list[Json] = []
        async with await self._broker.connect("dead letters") as session:
            async for _, letter in self._chosen(session, None):
                letters.append(letter)
                if len(letters) >= most:
                    break
        return letters

    async def purge(self, ids: Collection[str] | None) -> list[Json]:
        """The event for the journal goes first. It waits in the queue if there is no leader."""
        async with await self._broker.connect("dead letters") as session:
            chosen = [one async for one in self._chosen(session, ids)]
            for some in slices(chosen):
                names = (letter["id"] or letter["message_id"] for _, letter in some)
                body = orjson.dumps(dump_event(DeadLettersPurged(tuple(map(storable, names)))))
                if not await self._is_sent(session, "event", body, uuid.uuid4().hex):
                    raise UnavailableError(
                        "the broker did not take the journal's note of the purge"
                    )
                for delivery, _ in some:
                    await session.ack(delivery)
            await session.depth(topology.DEAD)  # So that the acks arrive before we close.
        return [letter for _, letter in chosen]

    async def retry(self, ids: Collection[str] | None) -> list[Json]:
        """Send them in again. Each gets a new id, as the old one would get the old answer."""
        letters = []
        async with await self._broker.connect("dead letters") as session:
            async for delivery, letter in self._chosen(session, ids):
                retried_as = await self._resend(session, delivery, letter)
                letters.append(letter | {"retried_as": retried_as})
        return letters

    async def _resend(self, session: Session, delivery: Delivery, letter: Json) -> str | None:
        if not letter["readable"] or letter["lane"] not in topology.LANES:
            return None
        # Derived from the letter, so that a retry which is cut short can be run again.
        message_id = f"retry-{uuid.uuid5(uuid.NAMESPACE_OID, letter['id'] + letter['at']).hex}"
        body = json.loads(delivery.body)
        if isinstance(body, dict) and "message_id" in body:
            body["message_id"] = message_id  # A notification's key is the one inside.
        if not await self._is_sent(
            session, letter["lane"], pydantic_core.to_json(body), message_id
        ):
            raise UnavailableError(f"the broker did not take {letter['id']}, so it stays")
        await session.ack(delivery)
        return message_id

    async def _is_sent(
        self, session: Session, lane: topology.Lane, body: bytes, message_id: str
    ) -> bool:
        key = topology.routing_key(lane, self._scope)
        sent = Outgoing(topology.IN, key, body, message_id, headers=self._headers, mandatory=True)
        return await session.publish([sent]) == [PublishOutcome.CONFIRMED]

    async def _chosen(
        self, session: Session, ids: Collection[str] | None
    ) -> AsyncIterator[tuple[Delivery, Json]]:
        depth = await session.depth(topology.DEAD)
        # Counted first, as a retried message that is still bad comes round again.
        for _ in range(depth.messages if depth else 0):
            delivery = await session.get(topology.DEAD)
            if delivery is None:
                break
            letter = _described(delivery)
            wanted = ids is None or letter["id"] in ids or letter["message_id"] in ids
            if wanted and letter["scope"] in {self._scope, ""}:
                yield delivery, letter
        await session.depth(topology.DEAD)  # A round trip, so that our acks arrive before we close.


def _described(delivery: Delivery) -> Json:
    headers = delivery.headers
    facts = {n: str(headers.get(_PREFIX + n, "")) for n in ("id", "scope", "lane", "at", "reason")}
    try:
        body = redact(parse_json(delivery.body)) if headers.get(_PREFIX + "readable") else None
    except InvalidInputError:
        body = None
    return facts | {"message_id": delivery.message_id, "readable": body is not None, "body": body}
