"""Checkpoints: the whole state at one journal position, as Zstandard-compressed JSON Lines."""

import io
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain, groupby
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

import orjson
import zstandard

from moorage.core.differences import slices
from moorage.engine.pipeline import Registry
from moorage.engine.state import State
from moorage.model.ledger.vm import Vm
from moorage.model.objects import Change, Object, SourceChange, SourceStatus
from moorage.wire import NEWEST_VERSION
from moorage.wire.fields import Json, to_json
from moorage.wire.journal.records import check_version
from moorage.wire.journal.subjects import Subject, subject_of
from moorage.wire.journal.vm_rows import LINE_START, RowReader, RowWriter
from moorage.wire.objects import dump_object, read_dumped_object, version_of

# With this many VM records, a quick start matters more than staying in format version 1.
_MANY_VMS = 10_000
_OBJECTS_PER_PIECE = 100
_ENTRIES_PER_PIECE = 2_000  # Of a dict.
_is_source = methodcaller("startswith", b'{"source":')


class Snapshot(NamedTuple):
    """A shallow copy of the state.

    Objects are frozen, so it is quick to take and safe to write out while the state changes.
    """

    scope: str
    seq: int
    objects: list[Object]
    sources: Sequence[tuple[SourceStatus, Mapping[str, str]]]
    is_large: bool = False

    @property
    def version(self) -> int:
        return NEWEST_VERSION if self.is_large else version_of(self.objects)

    @classmethod
    def of(cls, state: State) -> "Snapshot":
        sources = [(status, dict(state.digests[name])) for name, status in state.sources.items()]
        is_large = len(state.vms) >= _MANY_VMS and state.policy.format_version > 1
        return cls(state.scope, state.seq, list(state), sources, is_large)


def encode_checkpoint(snapshot: Snapshot) -> bytes:
    return b"".join(checkpoint_pieces(snapshot))


def checkpoint_pieces(snapshot: Snapshot) -> Iterator[bytes]:
    """Encode a checkpoint in pieces, each of which takes a few milliseconds at most."""
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True).compressobj()
    for lines in _pieces(snapshot):
        yield compressor.compress(b"".join(to_json(line) + b"\n" for line in lines))
    yield compressor.flush()


def _pieces(snapshot: Snapshot) -> Iterator[Sequence[Json]]:
    """The checkpoint's lines. All are short, so that writing and reading need little memory."""
    version = snapshot.version
    yield [{"version": version, "scope": snapshot.scope, "seq": snapshot.seq}]
    for status, digests in snapshot.sources:
        yield [{"source": asdict(status), "digests": {}}]
        for pairs in slices(digests.items(), _ENTRIES_PER_PIECE):
            yield [{"source": asdict(status), "digests": dict(pairs)}]
    for kind, objects in groupby(snapshot.objects, attrgetter("kind")):
        if kind == Vm.kind and version > 1:
            yield from _pieces_of_rows(objects)
        else:
            yield from slices(map(dump_object, objects), _OBJECTS_PER_PIECE)


def _pieces_of_rows(vms: Iterable[Any]) -> Iterator[list[Json]]:
    """Host by host, because the reader's indexes then stay in the processor's cache."""
    rows, by_host = RowWriter(), defaultdict(list)
    for some in slices(vms, _ENTRIES_PER_PIECE):
        for vm in some:
            by_host[vm.host].append(vm)
        yield []
    for some in slices(chain.from_iterable(by_host.values()), _OBJECTS_PER_PIECE):
        yield [rows.line(some)]


def decode_checkpoint(data: bytes, registry: Registry | None = None) -> State:
    with _opened(data) as (head, lines):
        state = State(head["scope"], registry)
        state.seq = head["seq"]
        rows = RowReader()
        for line in lines:
            if _is_source(line):
                state.apply(_source_in(line))
            elif line.startswith(LINE_START):
                state.fill(rows.vms(line))
            else:
                state.fill([read_dumped_object(line)])
    return state


def restore_some(state: State, data: bytes, subjects: Container[Subject]) -> None:
    """Add the checkpoint's version of these to a state that lacks them, and take its `seq`."""
    with _opened(data) as (head, lines):
        state.seq = head["seq"]
        rows = RowReader()
        for line in lines:
            if line.startswith(LINE_START):
                for vm in rows.vms(line, lambda name: (Vm.kind, name) in subjects):
                    state.apply(Change(None, vm))
            elif subject_of(line) in subjects:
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
