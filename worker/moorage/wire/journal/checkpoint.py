"""Checkpoints: the whole state at one journal position, as Zstandard-compressed JSON Lines."""

import io
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import groupby, islice
from operator import methodcaller
from typing import NamedTuple

import orjson
import zstandard

from moorage.engine.pipeline import Registry
from moorage.engine.state import State
from moorage.model.objects import Change, Object, SourceChange, SourceStatus
from moorage.wire.fields import Json, to_json
from moorage.wire.journal.records import check_version
from moorage.wire.journal.subjects import Subject, subject_of
from moorage.wire.objects import dump_object, read_dumped_object, version_of

_LINES_PER_PIECE = 100
_DIGESTS_PER_LINE = 100
_is_source = methodcaller("startswith", b'{"source":')


class Snapshot(NamedTuple):
    """A shallow copy of the state.

    Objects are frozen, so it is quick to take and safe to write out while the state changes.
    """

    scope: str
    seq: int
    objects: list[Object]
    sources: Sequence[tuple[SourceStatus, Mapping[str, str]]]

    @property
    def version(self) -> int:
        return version_of(self.objects)

    @classmethod
    def of(cls, state: State) -> "Snapshot":
        sources = [(status, dict(state.digests[name])) for name, status in state.sources.items()]
        return cls(state.scope, state.seq, list(state), sources)


def encode_checkpoint(snapshot: Snapshot) -> bytes:
    return b"".join(checkpoint_pieces(snapshot))


def checkpoint_pieces(snapshot: Snapshot) -> Iterator[bytes]:
    """Encode a checkpoint in pieces, each of which takes a few milliseconds at most."""
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True).compressobj()
    lines = _lines(snapshot)
    while some := list(islice(lines, _LINES_PER_PIECE)):
        yield compressor.compress(b"".join(to_json(line) + b"\n" for line in some))
    yield compressor.flush()


def _lines(snapshot: Snapshot) -> Iterator[Json]:
    """The checkpoint's lines. All are short, so that writing and reading need little memory."""
    yield {"version": snapshot.version, "scope": snapshot.scope, "seq": snapshot.seq}
    for status, digests in snapshot.sources:
        source, pairs = asdict(status), iter(digests.items())
        yield {"source": source, "digests": {}}
        while some := dict(islice(pairs, _DIGESTS_PER_LINE)):
            yield {"source": source, "digests": some}
    yield from map(dump_object, snapshot.objects)


def decode_checkpoint(data: bytes, registry: Registry | None = None) -> State:
    with _opened(data) as (head, lines):
        state = State(head["scope"], registry)
        state.seq = head["seq"]
        for is_source, group in groupby(lines, _is_source):
            if is_source:
                for line in group:
                    state.apply(_source_in(line))
            else:
                state.fill(map(read_dumped_object, group))
    return state


def restore_some(state: State, data: bytes, subjects: Container[Subject]) -> None:
    """Add the checkpoint's version of these to a state that lacks them, and take its `seq`."""
    with _opened(data) as (head, lines):
        state.seq = head["seq"]
        for line in (line for line in lines if subject_of(line) in subjects):
            state.apply(
                _source_in(line) if _is_source(line) else Change(None, read_dumped_object(line))
            )


@contextmanager
def _opened(data: bytes) -> Iterator[tuple[Json, Iterator[bytes]]]:
    with io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(data), 2**17) as lines:
        head = orjson.loads(next(lines))
        check_version(head, "the checkpoint")
        yield head, lines


def _source_in(line: bytes) -> SourceChange:
    fields = orjson.loads(line)
    status = SourceStatus(**fields["source"])
    return SourceChange(status.name, status, fields["digests"])
