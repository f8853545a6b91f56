"""The whole state at one position in the journal, as gzipped JSON Lines."""

import gzip
import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from typing import NamedTuple

import orjson

from moorage.engine.pipeline import Registry
from moorage.engine.state import State
from moorage.model.objects import Change, Object, SourceChange, SourceStatus
from moorage.wire import FORMAT_VERSION
from moorage.wire.fields import to_json
from moorage.wire.journal import check_version
from moorage.wire.objects import dump_object, read_object

_LINES_PER_WRITE = 1_000


class Snapshot(NamedTuple):
    """Quick to take, since objects are frozen, and safe to write out in another thread."""

    scope: str
    seq: int
    objects: list[Object]
    sources: Sequence[tuple[SourceStatus, Mapping[str, str]]]

    @classmethod
    def of(cls, state: State) -> "Snapshot":
        sources = [(status, dict(state.digests[name])) for name, status in state.sources.items()]
        return cls(state.scope, state.seq, list(state), sources)


def encode_checkpoint(snapshot: Snapshot) -> bytes:
    head = {
        "version": FORMAT_VERSION,
        "scope": snapshot.scope,
        "seq": snapshot.seq,
        "sources": [{"source": asdict(one), "digests": seen} for one, seen in snapshot.sources],
    }
    buffer, objects = io.BytesIO(), iter(snapshot.objects)
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=1, mtime=0) as out:
        out.write(to_json(head) + b"\n")
        while some := list(islice(objects, _LINES_PER_WRITE)):
            out.write(b"".join(to_json(dump_object(obj)) + b"\n" for obj in some))
    return buffer.getvalue()


def decode_checkpoint(data: bytes, registry: Registry | None = None) -> State:
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as lines:
        head = orjson.loads(next(lines))
        check_version(head, "the checkpoint")
        state = State(head["scope"], registry)
        state.seq = head["seq"]
        for entry in head["sources"]:
            status = SourceStatus(**entry["source"])
            state.apply(SourceChange(status.name, status, entry["digests"]))
        for line in lines:
            state.apply(Change(None, read_object(orjson.loads(line))))
    return state
