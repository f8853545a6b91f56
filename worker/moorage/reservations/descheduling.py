"""Detecting VMs that should move, limiting the moves, and updating their records."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from moorage.engine.state import State
from moorage.engine.step import error_text
from moorage.model.decision import Cause, DeclinedError
from moorage.model.descheduling import NEXT_PHASES, Descheduling, Detection, Phase
from moorage.model.errors import InvalidInputError
from moorage.model.proposals import Deschedule
from moorage.model.text import count_text, unknown_text
from moorage.reservations.transaction import Transaction


class Findings(NamedTuple):
    detections: dict[str, Detection]  # By VM.
    warnings: list[str]


def detect(state: State, pipeline: str, now: float) -> Findings:
    """Run a detector pipeline. A VM whose detections disagree on its host is left out."""
    spec = state.pipelines.get(pipeline)
    if spec is None or spec.type != "detector":
        known = [name for name, one in state.pipelines.items() if one.type == "detector"]
        return Findings({}, [unknown_text("detector pipeline", pipeline, known)])
    try:
        detectors = state.pipeline(spec).detectors
    except InvalidInputError as invalid:
        return Findings({}, [f"{pipeline} cannot run in this process: {invalid}"])
    by_vm: dict[str, list[Detection]] = {}
    warnings = []
    for detector in sorted(detectors, key=lambda one: one.name):
        try:
            found = list(detector.detect(state, now))
        except Exception as error:  # noqa: BLE001 - A plugin's detector may raise anything.
            warnings.append(f"{detector.name} was left out: {error_text(error)}")
            continue
        for one in found:
            by_vm.setdefault(one.instance, []).append(one)
    detections = {
        instance: all_of_it[0]._replace(reason="; ".join(one.reason for one in all_of_it))
        for instance, all_of_it in sorted(by_vm.items())
        if instance and len({one.host for one in all_of_it}) == 1
    }
    return Findings(detections, warnings)


def revisited_host(moves: Iterable[tuple[str, str]]) -> str | None:
    """From a VM's migrations, oldest first: a host that it left and came back to."""
    visited: set[str] = set()
    for source, destination in moves:
        visited = visited or {source}
        if destination in visited:
            return destination
        visited.add(destination)
    return None


def deschedule(tx: Transaction, proposal: Deschedule) -> str:
    """The limit is checked here, so that it holds however many controllers run."""
    instance, phase = proposal.instance, proposal.phase
    record = tx.state.deschedulings.get(instance)
    current = record.phase if record else None
    if current != proposal.seen:
        raise DeclinedError(Cause.OUTDATED, f"The descheduling of {instance} is {_word(current)}.")
    if phase not in NEXT_PHASES[current]:
        raise InvalidInputError(f"cannot go from {_word(current)} to {_word(phase)}", "phase")
    if phase == Phase.MIGRATING:
        running = sum(one.phase == phase for one in tx.state.deschedulings.values())
        if running >= proposal.most_migrating:
            text = f"{count_text(running, 'migration')} running, which is the limit."
            raise DeclinedError(Cause.NO_ROOM, text)
    if record is None:
        tx.put(
            Descheduling(instance, proposal.host, proposal.message, tx.now, since=tx.now),
            "detected",
        )
    elif phase is None:
        tx.delete(record, "expired" if record.expired(tx.now) else "vm_gone")
    else:
        moved = replace(
            record,
            phase=phase,
            since=record.since if phase == current else tx.now,
            code=proposal.code,
            message=proposal.message,
            new_host=proposal.host if phase == Phase.SUCCEEDED else "",
        )
        tx.put(moved, phase.lower())
    return f"The descheduling of {instance} is {_word(phase)}."


def _word(phase: Phase | None) -> str:
    return phase.lower() if phase else "absent"
