"""Builds the published JSON explanations from a decision and the state that it saw."""

from collections.abc import Sequence
from dataclasses import asdict

import orjson

from moorage.core.explain.analysis import analyse
from moorage.core.explain.fixes import find_fixes, overtaken
from moorage.core.explain.trial import Trial, retry
from moorage.core.explain.why_not import HostVerdict, Standing, why_not
from moorage.core.explain.wording import reasons
from moorage.engine.placement.nova_refusal import removal_lines
from moorage.engine.state import State
from moorage.model.analysis.history import history_of
from moorage.model.decision import Decision, Outcome
from moorage.model.domain import DOMAINS
from moorage.model.inventory.host_names import HostNames
from moorage.model.request import Request
from moorage.model.text import rfc3339
from moorage.wire.fields import Json
from moorage.wire.journal.records import PUBLISHED_HOSTS, Record
from moorage.wire.requests.short import dump_request
from moorage.wire.results.encode import dump_preview

EARLIER_DECISIONS = 10
MAX_HISTORY = 1_000


def rebuilt_report(state: State, record: Record, host: str | None) -> Json:
    """Explain a decision by repeating it. `state` is the state that it saw."""
    request, recorded = record.request(), orjson.loads(record.reply())
    if request is None:
        return recorded_report(record, host)
    decision, trial = retry(state, request, record.at, record.message_id or "")
    if _agrees(decision, recorded):
        return _report(recorded, "rebuilt", trial, host)
    note = (
        "This release would decide otherwise, so only the recorded decision is shown. "
        f"Given the same state, it says: {decision.explanation}"
    )
    report = _report(recorded, "differs", None, host, note)
    if host and trial:
        known = trial.run.candidates.table.names.spelling(host)
        report["why_not"]["text"] += f" In this release: {why_not(trial, known).text}"
    return report


def recorded_report(record: Record, host: str | None, note: str | None = None) -> Json:
    return _report(orjson.loads(record.reply()), "recorded", None, host, note)


def preview_report(state: State, request: Request, now: float, host: str | None) -> Json:
    decision, trial = retry(state, request, now)
    fields = orjson.loads(orjson.dumps(dump_preview(decision, state.scope, "", now)))
    report = _report(fields, "preview", trial, host)
    if decision.outcome == Outcome.NO_HOST:
        report["fix"] = fix_report(state, request, now)
    return report


def fix_report(state: State, request: Request, now: float) -> Json:
    decision, fixes = find_fixes(state, request, now)
    return {
        "at": rfc3339(round(now, 3)),
        "outcome": decision.outcome.value,
        "explanation": decision.explanation,
        "needless": None,
        "fixes": [
            {
                "kind": fix.kind,
                "text": fix.text,
                "host": fix.host,
                "wait_seconds": round(fix.wait_seconds, 3),
                "request": dump_request(fix.request),
            }
            for fix in fixes
        ],
    }


def later_fix_report(
    state: State, request: Request, record: Record, now: float, *, is_deleted: bool
) -> Json:
    """For a recorded refusal, which events may have overtaken."""
    needless = "It has been deleted." if is_deleted else overtaken(state, request, record.at)
    if needless is None:
        return fix_report(state, request, now)
    outcome = orjson.loads(record.body)["outcome"]
    report = {"at": rfc3339(round(now, 3)), "outcome": outcome, "explanation": needless}
    return report | {"needless": needless, "fixes": []}


def history_report(records: Sequence[Record], viewed: Record | None = None) -> Json:
    """Summarise a VM's decisions. `records` must be newest first. `viewed` is always listed."""
    decisions = [orjson.loads(record.body) for record in records]
    listed = {one["seq"]: one for one in decisions[: 1 + EARLIER_DECISIONS]}
    if viewed:
        listed[viewed.seq] = orjson.loads(viewed.body)
    winners = [(record.at, one["host"]) for record, one in zip(records, decisions, strict=True)]
    history = history_of(reversed(winners))
    return {
        "count": len(listed.keys() | {one["seq"] for one in decisions}),
        "cut": len(records) >= MAX_HISTORY,
        "decisions": [
            {key: one[key] for key in ("id", "at", "outcome", "pipeline", "host", "shadow")}
            | {"intent": one["request"]["intent"], "top_hosts": one["hosts"][:3]}
            | {"warnings": one["warnings"], "explanation": one["explanation"]}
            for _, one in sorted(listed.items(), reverse=True)
        ],
        "stays": [stay._asdict() | {"since": rfc3339(stay.since)} for stay in history.stays],
        "loops": history.loops,
    }


def _agrees(decision: Decision, recorded: Json) -> bool:
    funnel = [(one["step"], one["removed"]) for one in recorded["funnel"]]
    then = (recorded["outcome"], recorded["hosts"], recorded["candidates"], funnel)
    now = (decision.outcome, list(decision.hosts), decision.candidates, list(decision.funnel))
    return then == now


def _report(
    decision: Json, basis: str, trial: Trial | None, host: str | None, note: str | None = None
) -> Json:
    findings = analyse(trial) if trial else None
    verdict = None
    if host:
        inventory = trial.run.candidates.table.members if trial else ()
        host = HostNames({*decision["hosts"], *inventory}).spelling(host)
        verdict = why_not(trial, host) if trial else _from_the_record(decision, host)
    sentences = reasons(findings, DOMAINS[decision["domain"]]) if findings else []
    if trial and (refusal := trial.run.request.nova.refusal):
        sentences = removal_lines(refusal)  # We cannot tell what Nova would do without a step.
    return {
        "decision": decision | {"hosts": decision["hosts"][:PUBLISHED_HOSTS]},
        "basis": basis,
        "note": note,
        "reasons": sentences,
        "findings": findings and asdict(findings),
        "why_not": verdict and asdict(verdict),
        "history": None,
        "afterwards": None,
        "fix": None,
        "names": {},
    }


def _from_the_record(decision: Json, host: str) -> HostVerdict:
    hosts = decision["hosts"]
    if host == decision["host"]:
        return HostVerdict(host, Standing.CHOSEN, f"{host} came first in the answer.", rank=1)
    if host in hosts:
        place = hosts.index(host) + 1
        text = f"{host} had rank {place:,} of {len(hosts):,} in the answer."
        return HostVerdict(host, Standing.OUTRANKED, text, rank=place)
    if decision["pipeline"] and decision["outcome"] in {Outcome.PLACED, Outcome.NO_HOST}:
        return HostVerdict(host, Standing.UNKNOWN, f"{host} was not in the answer.")
    text = f"{host} was not judged. {decision['explanation']}"
    return HostVerdict(host, Standing.NOT_CONSIDERED, text)
