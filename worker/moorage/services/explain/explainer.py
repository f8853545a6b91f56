"""Finds a decision and rebuilds the state that it saw, without involving the leader."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from functools import partial

import orjson

from moorage.engine.names import names_in_decisions, names_of, project_id, server_id, server_names
from moorage.engine.state import State
from moorage.model.decision import UNREPEATABLE_CAUSES, Outcome
from moorage.model.domain import NOVA
from moorage.model.request import Request
from moorage.model.text import named, nearest
from moorage.reservations.running import location
from moorage.services.deletions import deleted_among
from moorage.services.explain import reports
from moorage.services.explain.sequel import MAX_EVENTS, sequel_report
from moorage.services.process import Process
from moorage.services.replica.history import Moments
from moorage.store.decisions import Decisions, Search
from moorage.store.journal import PrunedError
from moorage.wire.fields import Json
from moorage.wire.journal.records import Record

LATEST = 2**62
_INDEXING_SECONDS = 0.05
_ELSEWHERE = "it may be in another scope, or older than retention_days"
_NEEDS_NO_FIX = {Outcome.PLACED, Outcome.PASSED}


class Explainer:
    def __init__(self, process: Process) -> None:
        self._process = process
        self.moments = Moments(process.store, process.replica)
        self.decisions = Decisions(process.store)

    async def find(self, name: str) -> Record | None:
        """Find a VM's newest decision. `name` may also be a decision id, request id or VM name."""
        if record := await self._find_by_any_id(name):
            return record
        async with self._process.replica.current() as state:
            instance = server_id(state, name)
        return None if instance == name else await self._find_by_any_id(instance)

    async def _find_by_any_id(self, name: str) -> Record | None:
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

    async def nothing_kept(self, name: str) -> str:
        """Why `find` found nothing."""
        async with self._process.replica.current() as state:
            instance = server_id(state, name)
            host, server = location(state, instance), named(instance, names_of(state, [instance]))
            start = name[:2].casefold()  # Comparing with every name would take seconds.
            alike = [one for _, one in server_names(state) if one[:2].casefold() == start]
        if host:
            is_deleted = await deleted_among(self._process, [instance])
            return (
                f"{server} {'was deleted from' if is_deleted else 'runs on'} {host}, but scope "
                f"{self._process.scope} has no decision for it; "
                "Moorage did not place it, or that is older than retention_days"
            )
        match = await asyncio.to_thread(nearest, name, alike, 0.8)
        advice = f"did you mean '{match}'?" if match and match != name else _ELSEWHERE
        return f"scope {self._process.scope} has no decision for '{name}'; {advice}"

    async def names_in(self, decisions: Iterable[Json]) -> dict[str, str]:
        async with self._process.replica.current() as state:
            return names_in_decisions(state, decisions)

    async def search(self, search: Search, before: int, limit: int) -> list[bytes]:
        """If nothing has these ids, they are tried as the names that people know."""
        found = await self.decisions.search(search, before, limit)
        if found or not any(search):
            return found
        async with self._process.replica.current() as state:
            by_id = _by_id(state, search)
        return found if by_id == search else await self.decisions.search(by_id, before, limit)

    async def by_id(self, decision_id: str) -> Record | None:
        scope, _, seq = decision_id.rpartition("-")
        if scope != self._process.scope or not (seq.isascii() and seq.isdigit() and len(seq) < 19):
            return None
        await self._process.store.prepare()
        return await self.decisions.get(int(seq))

    async def explain(self, record: Record, host: str | None = None, *, fix: bool = False) -> Json:
        decision = orjson.loads(record.body)
        report = await self._decision_report(record, decision, host)
        report["names"] = await self.names_in([decision])
        if instance := decision["request"]["instance"]:
            records = await self.decisions.about(instance, reports.MAX_HISTORY)
            report["history"] = await asyncio.to_thread(reports.history_report, records, record)
            if decision["domain"] == NOVA.name:
                report["afterwards"] = await self._sequel(record, decision, records)
        if fix and decision["outcome"] not in _NEEDS_NO_FIX:
            request = await asyncio.to_thread(record.request)
            if request:
                now = (await self._process.read_lease()).now
                deleted = await deleted_among(self._process, [request.instance])
                is_deleted = deleted.get(request.instance, 0) >= record.at
                report["fix"] = await self.moments.now(
                    lambda state: reports.later_fix_report(
                        state, request, record, now, is_deleted=is_deleted
                    )
                )
        return report

    async def try_request(self, request: Request, host: str | None = None) -> Json:
        now = (await self._process.read_lease()).now
        build = partial(reports.preview_report, request=request, now=now, host=host)
        return await self.moments.now(build)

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
        is_deleted = bool(await deleted_among(self._process, [instance]))
        async with self._process.replica.current() as state:
            return sequel_report(decision, receipts, state, is_deleted=is_deleted)

    async def _decision_report(self, record: Record, decision: Json, host: str | None) -> Json:
        if decision["cause"] in UNREPEATABLE_CAUSES or record.extra is None:
            return reports.recorded_report(record, host)
        try:
            # A decision is journalled before its changes, so the state at its seq is the one it
            # saw.
            build = partial(reports.rebuilt_report, record=record, host=host)
            return await self.moments.then(record.seq, build)
        except PrunedError:
            note = "The state of that moment is no longer kept, so only the record is shown."
            return reports.recorded_report(record, host, note)


def _by_id(state: State, search: Search) -> Search:
    text, instance, _, project, host, *_ = search
    hosts = state.fleet.names
    return search._replace(
        text=text and (hosts.find(text) or server_id(state, project_id(state, text))),
        instance=instance and server_id(state, instance),
        project=project and project_id(state, project),
        host=host and hosts.spelling(host),
    )
