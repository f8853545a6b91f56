"""Writes the life cycle's diagram and table into the manual, from the table in the code."""

import re
from collections import defaultdict
from pathlib import Path

from moorage.reservations.lifecycle.phases import VmPhase
from moorage.reservations.lifecycle.table import TABLE, Row, Trigger

PAGE = Path(__file__).parents[1] / "docs/start/concepts.md"
_GENERATED = re.compile(r"(?s)(<!-- generated: life cycle -->\n).*?(<!-- end -->)")
# The diagram shows the usual way through. The table below it has every trigger.
_DRAWN = {
    Trigger.PLACED: (VmPhase.UNPLACED, VmPhase.RUNNING),
    Trigger.ARRIVED: (VmPhase.HELD, VmPhase.MOVING),
    Trigger.FOUND: (VmPhase.HELD, VmPhase.MOVING),
    Trigger.LISTED: (VmPhase.LANDED,),
    Trigger.EXPIRED: (VmPhase.HELD, VmPhase.MOVING),
    Trigger.RELEASED: (VmPhase.HELD, VmPhase.MOVING),
    Trigger.SOURCE_FREED: (VmPhase.RESIZED,),
    Trigger.LEFT: (VmPhase.RUNNING,),
    Trigger.UNLISTED: (VmPhase.RUNNING,),
    Trigger.DELETED: (VmPhase.RUNNING,),
}


def regenerate(page: str) -> str:
    return _GENERATED.sub(lambda found: f"{found[1]}{_diagram()}\n{_table()}{found[2]}", page)


def _diagram() -> str:
    edges = defaultdict(list)
    for row in TABLE:
        for phase in (one for one in row.phases if one in _DRAWN.get(row.trigger, ())):
            moves = (row.trigger, phase) == (Trigger.ARRIVED, VmPhase.MOVING)
            for after in row.next if moves else row.next[:1]:
                edges[phase, after].append(_name(row.trigger))
    lines = [f"    {old} --> {new}: {', '.join(names)}" for (old, new), names in edges.items()]
    return "\n".join(["```mermaid", "stateDiagram-v2", "    [*] --> Unplaced", *lines, "```\n"])


def _table() -> str:
    lines = [
        "| Trigger | What happened | Phases, before and after | Holds end as |",
        "| --- " * 4 + "|",
    ]
    for trigger in Trigger:
        rows = [row for row in TABLE if row.trigger == trigger]
        ends = dict.fromkeys(f"`{row.hold_end}`" for row in rows if row.hold_end)
        moves = "<br>".join(_move(row) for row in rows if row.phases != (VmPhase.DELETED,))
        lines.append(f"| {_name(trigger)} | {trigger} | {moves} | {' or '.join(ends)} |")
    return "\n".join(lines) + "\n"


def _move(row: Row) -> str:
    phases = "Any" if set(VmPhase) - {VmPhase.DELETED} <= set(row.phases) else ", ".join(row.phases)
    return f"{phases} → {' or '.join(row.next)}"


def _name(trigger: Trigger) -> str:
    return trigger.name.lower().replace("_", " ")


if __name__ == "__main__":
    PAGE.write_text(regenerate(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
