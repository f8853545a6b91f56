"""Relieves oversubscribed hosts by moving slots. It never moves a VM."""

from collections.abc import Iterable

from moorage.engine.objects.free import blocks, free
from moorage.engine.state import State
from moorage.model.decision import Cause, DeclinedError
from moorage.model.inventory.host import Host
from moorage.model.ledger.reservation import Slot
from moorage.model.proposals import EvictSlot
from moorage.model.resources import NOTHING, Amount, Resources
from moorage.model.text import shortfall_text
from moorage.reservations.commitments.changes import find, review_commitments
from moorage.reservations.commitments.slots import REVOKED, place, unplaced
from moorage.reservations.transaction import Transaction


def excess(state: State, host: Host) -> Resources:
    """The amount by which a ready host is oversubscribed."""
    room = None if host.faults else free(state, host)
    return NOTHING if room is None else NOTHING.beyond(room)


def victim(state: State, host: Host) -> Slot | None:
    """The slot to evict first, among those that block a resource that the host lacks."""
    lacking = excess(state, host)
    ranked = [
        (_rank(slot, block), slot.name, slot)
        for slot, block in blocks(state, host.name)
        if isinstance(slot, Slot)
        and ((lacking.cpu and block.cpu) or (lacking.memory and block.memory))
    ]
    return min(ranked)[-1] if ranked else None


def evict(tx: Transaction, proposal: EvictSlot) -> str:
    state = tx.state
    host = state.hosts.get(proposal.host)
    slot = victim(state, host) if host else None
    if host is None or slot is None or slot.name != proposal.slot:
        text = f"{proposal.host} is not oversubscribed, or {proposal.slot} is not the slot to go."
        raise DeclinedError(Cause.OUTDATED, text)
    why = f"{host.name} was oversubscribed by {shortfall_text(excess(state, host))}."
    tx.put(unplaced(slot, REVOKED, why, tx.now), "evicted")
    if slot.commitment and find(state, slot.commitment):
        review_commitments(tx, [slot.commitment])
    else:
        place_again(tx, [slot.name])
    moved = state.reservations.get(slot.name)
    outcome = f"is now on {moved.host}" if moved and moved.host else "waits for a host"
    return f"{why} Slot {slot.name} {outcome}."


def is_stray(slot: Slot) -> bool:
    """Whether Moorage evicted this slot, and it has no commitment that would place it again."""
    reason = slot.condition.reason if slot.condition else ""
    return not slot.commitment and not slot.hosts and reason in {REVOKED, "NoHostsFound"}


def place_again(tx: Transaction, names: Iterable[str]) -> None:
    for name in names:
        slot = tx.state.reservations.get(name)
        if isinstance(slot, Slot) and is_stray(slot):
            place(tx, slot, "", {})


def _rank(slot: Slot, block: Resources) -> tuple[Amount, ...]:
    size = slot.size
    if not slot.assigned:
        return 0, size.memory, size.cpu
    return 1, -_tenths(block.memory, size.memory), -_tenths(block.cpu, size.cpu), size.memory


def _tenths(part: Amount, whole: Amount) -> int:
    return 10 * part // whole if whole else 0
