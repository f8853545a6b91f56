"""What became of a decision: what Nova reported afterwards, and where the VM is now."""

from collections.abc import Sequence

import orjson

from moorage.engine.state import State
from moorage.model.text import list_text
from moorage.reservations.lifecycle.holds import holds_of
from moorage.reservations.running import location
from moorage.wire.fields import Json
from moorage.wire.journal.records import Record

MAX_EVENTS = 20


def sequel_report(
    decision: Json, receipts: Sequence[Record], state: State | None, *, is_deleted: bool = False
) -> Json:
    """Pass the present state only for a VM's newest decision."""
    bodies = (orjson.loads(record.body) for record in receipts)
    events = [
        {"at": one["at"], "type": one["event"]["type"], "explanation": one["explanation"]}
        for one in bodies
        if not one.get("cause") or one["event"].get("host", decision["host"]) != decision["host"]
    ]
    if state is None:
        return {"events": events, "host": None, "held": [], "text": None}
    if is_deleted:
        return {"events": events, "host": None, "held": [], "text": "It has been deleted."}
    instance = decision["request"]["instance"]
    host, held = location(state, instance), [one.target_host for one in holds_of(state, instance)]
    text = _whereabouts(decision, host, held)
    return {"events": events, "host": host or None, "held": held, "text": text}


def _whereabouts(decision: Json, host: str, held: list[str]) -> str:
    chosen = decision["host"]
    if held:
        running = f"It is on {host}, and room" if host else "Room"
        return f"{running} is held for it on {list_text(held)}."
    if not host:
        return "It is on no host now, and nothing is held."
    if chosen in {None, host} or decision["shadow"] or decision["outcome"] != "placed":
        return f"It is on {host} now."
    if decision["request"]["intent"] == "create":
        cause = "Nova lost its claim there or the build failed, or the VM was moved without asking"
    else:
        cause = "the move failed or was undone, or Nova took another host"
    return f"It is on {host} now, and not on {chosen}: {cause}."
