"""Finds a decision and rebuilds the state that it saw, without involving the leader."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial

import orjson

from moorage.model.decision import UNREPEATABLE_CAUSES, Outcome
from moorage.model.domain import NOVA
from moorage.model.request import Request
from moorage.services.explain import reports
from moorage.services.explain.sequel import MAX_EVENTS, sequel_report
from moorage.services.process import Process
from moorage.services.replica.history import Moments
from moorage.store.decisions import Decisions, Search
from moorage.store.journal import PrunedError
from moorage.wire.fields import Json
from moorage.wire.journal.records import Record

LATEST = 2**62
MAX_HISTORY = 1_000
_INDEXING_SECONDS = 0.05
_NEEDS_NO_FIX = {Outcome.PLACED, Outcome.PASSED}


class Explainer:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._moments = Moments(process.store, process.replica)
        self.decisions = Decisions(process.store)

    async def find(self, name: str) -> Record | None:
        """Find a VM's newest decision. Failing that, try `name` as a decision id or request id."""
        await self._process.store.prepare()
        if newest := await self.decisions.about(name, 1):
            return await self.decisions.get(newest[0].seq)
        if record := await self.by_id(name):
            return record
        await self.catch_up(seconds=5)
        for search in (Search(request_id=name), Search(instance=name)):
            for body in await self.decisions.search(search, LATEST, 1):
                return await self.decisions.get(orjson.loads(body)["seq"])
        return None

    async def by_id(self, decision_id: str) -> Record | None:
        scope, _, seq = decision_id.rpartition("-")
        if scope != self._process.scope or not (seq.isascii() and seq.isdigit() and len(seq) < 19):
            return None
        await self._process.store.prepare()
        return await self.decisions.get(int(seq))

    async def explain(self, record: Record, host: str | None = None, *, fix: bool = False) -> Json:
        decision = orjson.loads(record.body)
        report = await self._decision_report(record, decision, host)
        if instance := decision["request"]["instance"]:
            records = await self.decisions.about(instance, MAX_HISTORY)
            report["history"] = await asyncio.to_thread(reports.history_report, records)
            if decision["domain"] == NOVA.name:
                report["afterwards"] = await self._sequel(record, decision, records)
        if fix and decision["outcome"] not in _NEEDS_NO_FIX:
            request = await asyncio.to_thread(record.request)
            if request:
                now = (await self._process.read_lease()).now
                build = partial(reports.fix_report, request=request, now=now)
                report["fix"] = await self._moments.now(build)
        return report

    async def try_request(self, request: Request, host: str | None = None) -> Json:
        now = (await self._process.read_lease()).now
        build = partial(reports.preview_report, request=request, now=now, host=host)
        return await self._moments.now(build)

    async def catch_up(self, seconds: float = _INDEXING_SECONDS) -> int:
        """Index the journal for about `seconds`. Returns how many entries remain unindexed."""
        newest, deadline = (await self._process.read_lease()).seq, time.monotonic() + seconds
        while (behind := newest - await self.decisions.index_some(newest)) > 0:
            if time.monotonic() > deadline:
                return behind
        return 0

    async def _sequel(self, record: Record, decision: Json, history: Sequence[Record]) -> Json:
        until = min((one.seq for one in history if one.seq > record.seq), default=LATEST)
        instance = decision["request"]["instance"]
        receipts = await self.decisions.receipts(instance, record.seq, until, MAX_EVENTS)
        if until != LATEST:
            return sequel_report(decision, receipts, None)
        async with self._process.replica.current() as state:
            return sequel_report(decision, receipts, state)

    async def _decision_report(self, record: Record, decision: Json, host: str | None) -> Json:
        if decision["cause"] in UNREPEATABLE_CAUSES or record.extra is None:
            return reports.recorded_report(record, host)
        try:
            # A decision is journalled before its changes, so the state at its seq is the one it
            # saw.
            build = partial(reports.rebuilt_report, record=record, host=host)
            return await self._moments.then(record.seq, build)
        except PrunedError:
            note = "The state of that moment is no longer kept, so only the record is shown."
            return reports.recorded_report(record, host, note)
