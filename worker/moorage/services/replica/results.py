"""Reading published results as journal entries, and checking them against the journal."""

import hashlib
from typing import NamedTuple

import orjson

from moorage.wire.journal.records import Record


class Result(NamedTuple):
    record: Record  # Only `seq`, `epoch`, `topic` and `body` are filled in.
    whole: bool  # False if it lacks something that a replica needs.


def read_result(topic: str, body: bytes, scope: str) -> Result | None:
    """None for another scope's result, a query's answer, or a message that is no result.

    A change is published exactly as it is journalled, unless it is too large for the broker.
    Decisions and receipts change nothing, so a replica can use them however they were shortened.
    """
    try:
        fields = orjson.loads(body)
    except orjson.JSONDecodeError:
        return None
    if not isinstance(fields, dict) or fields.get("scope") != scope:
        return None
    seq, epoch = fields.get("seq"), fields.get("epoch")
    if type(seq) is not int or type(epoch) is not int:
        return None
    record = Record(seq, epoch, 0, topic, None, None, body)
    return Result(record, whole=record.is_answer or not fields.get("truncated"))


class Checksum:
    """A hash of consecutive entries. Their results and their journal rows give the same hash."""

    def __init__(self) -> None:
        self.entries = 0
        self._hash = hashlib.sha256()

    def add(self, record: Record) -> None:
        body = b"" if record.is_answer else record.body
        self._hash.update(f"{record.seq} {record.epoch} {record.topic} {len(body)}\n".encode())
        self._hash.update(body)
        self.entries += 1

    def digest(self) -> bytes:
        return self._hash.digest()
