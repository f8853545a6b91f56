"""A drain's answer as the API and `--json` give it."""

import math

from moorage.model.analysis.drain import Move, Plan
from moorage.model.resources import whole_mib
from moorage.model.text import count_text, list_text
from moorage.wire import FORMAT_VERSION
from moorage.wire.fields import Json


def dump_plan(plan: Plan) -> Json:
    return {
        "version": FORMAT_VERSION,
        "hosts": plan.hosts,
        "lost": plan.lost,
        "fits": plan.fits,
        "explanation": _verdict(plan),
        "moves": [_move(move, "instance") for move in plan.vms if move.destination],
        "blockers": [_move(move, "instance") for move in plan.blockers],
        "reservation_moves": [
            _move(move, "reservation") for move in plan.slots + plan.failovers if move.destination
        ],
        "broken_commitments": [
            {
                "commitment": name,
                "project": slots[0].project,
                "slots": [_move(slot, "reservation") for slot in slots],
            }
            for name, slots in plan.broken_commitments.items()
        ],
        "warnings": plan.warnings,
    }


def _move(move: Move, noun: str) -> Json:
    return {
        noun: move.name,
        "project": move.project or None,
        "vcpus": math.ceil(move.size.cpu),
        "memory_mb": whole_mib(move.size.memory),
        "source": move.source,
        "destination": move.destination,
        "explanation": move.explanation,
        "assumptions": move.assumptions,
    }


def _verdict(plan: Plan) -> str:
    hosts, verb = list_text(plan.hosts, 3), "lost" if plan.lost else "emptied"
    vms = count_text(len(plan.vms), "VM")
    if plan.fits:
        room = f"there is room elsewhere for {vms}" if plan.vms else "no VM runs there"
        return f"{hosts} can be {verb}: {room}, and no commitment would break."
    faults = [f"there is no host for {len(plan.blockers):,} of {vms}"] if plan.blockers else []
    if broken := plan.broken_commitments:
        faults.append(f"{count_text(len(broken), 'commitment')} would break")
    return f"{hosts} cannot be {verb}: {', and '.join(faults)}."
