"""A drain's answer as the API and `--json` give it."""

import math

from moorage.model.analysis.drain import Plan
from moorage.model.analysis.moves import Move
from moorage.model.analysis.rebalance import HostChange
from moorage.model.resources import Capacity, Resources, whole_mib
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
        "plan_exists": plan.exists,
        "search": _search(plan),
        "moves": [dump_move(move, "instance") for move in plan.moves],
        "blockers": [dump_move(move, "instance") for move in plan.blockers],
        "reservation_moves": [
            dump_move(move, "reservation")
            for move in plan.slots + plan.failovers
            if move.destination
        ],
        "broken_commitments": [
            {
                "commitment": name,
                "project": slots[0].project,
                "slots": [dump_move(slot, "reservation") for slot in slots],
            }
            for name, slots in plan.broken_commitments.items()
        ],
        "host_changes": list(map(dump_host_change, plan.changes)),
        "warnings": plan.warnings,
        "names": dict(plan.names),
    }


def dump_move(move: Move, noun: str) -> Json:
    return {
        noun: move.name,
        "project": move.project or None,
        "vcpus": math.ceil(move.size.cpu),
        "memory_mb": whole_mib(move.size.memory),
        "source": move.source,
        "destination": move.destination,
        "method": move.method.value,
        "reason": move.reason,
        "explanation": move.explanation,
        "assumptions": move.assumptions,
        **({} if move.staying_mb is None else {"staying_mb": move.staying_mb}),
    }


def dump_host_change(change: HostChange) -> Json:
    def amounts(size: Resources | Capacity) -> Json:
        return {"vcpus": float(size.cpu or 0), "memory_mb": whole_mib(size.memory or 0)}

    host, before, after = change
    figures = {"before": amounts(before), "after": amounts(after)}
    return {"host": host.name, "capacity": amounts(host.capacity), **figures}


def _verdict(plan: Plan) -> str:
    hosts, verb = list_text(plan.hosts, 3), "lost" if plan.lost else "emptied"
    own = sum(move.source in plan.hosts for move in plan.vms)
    vms, others = count_text(own, "VM"), len(plan.vms) - own
    if plan.fits:
        room = f"there is room elsewhere for {vms}" if plan.vms else "no VM runs there"
        room += f" after {count_text(others, 'move')} on other hosts" * bool(others)
        return f"{hosts} can be {verb}: {room}, and no commitment would break."
    faults = [f"there is no host for {len(plan.blockers):,} of {vms}"] if plan.blockers else []
    if broken := plan.broken_commitments:
        faults.append(f"{count_text(len(broken), 'commitment')} would break")
    return f"{hosts} cannot be {verb}: {', and '.join(faults)}."


def _search(plan: Plan) -> str:
    if plan.fits:
        return ""
    if plan.exists is None:
        more = " or more --max-extra-moves" * (not plan.lost)
        return f"No plan was found, but one may exist. A longer --time-limit{more} may find it."
    others = f", with up to {count_text(plan.extra_moves, 'move')} on other hosts"
    others += " that leave marked VMs and soft groups as they are"
    return f"No plan exists{others * bool(plan.extra_moves)}."
