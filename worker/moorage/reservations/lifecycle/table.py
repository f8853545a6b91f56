"""The life cycle of a VM and its holds, as one table of phase and trigger.

The modules beside this one work out which trigger a decision, an event or the inventory amounts
to, and which holds and record it concerns. Only `fire` changes them. The diagram in
docs/start/concepts.md is generated from the table.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from moorage.model.ledger.reservation import Hold, HoldEnd
from moorage.model.ledger.vm import Vm
from moorage.reservations.lifecycle.phases import VmPhase, phase_of
from moorage.reservations.overbooking import MakeView
from moorage.reservations.transaction import Transaction


class Trigger(StrEnum):
    """Each value is the trigger's description in the manual."""

    # Decisions.
    PLACED = "A decision holds room for it"
    RENEWED = "A repeated `create` keeps its holds"
    REPLACED = "A newer decision takes no new hold"
    # Events.
    CLAIMED = "Nova claims a held host"
    REDIRECTED = "Nova claims another host: it lost a claim, took an alternate, or did not ask"
    ARRIVED = "An event reports it on a host"
    STAYED = "An event reports it where it was before its holds"
    REVERTED = "Its resize is reverted"
    LEFT = "It leaves its host, or is shelved"
    SOURCE_FREED = "It leaves the source host of its resize"
    RELEASED = "Someone releases its holds, or Nova gives up on the request"
    FAILED = "Nova reports that the request failed on a held host"
    DELETED = "It is deleted"
    # Requests that end without a notification. The shim or the OpenStack source finds out.
    UNSCHEDULED = "nova-scheduler fails the request, or another server of its batch"
    CANCELLED = "Nova no longer has the server"
    ERRORED = "Nova has put the server into ERROR"
    IDLE = "Nova has no task for the server: its move or unshelve was refused, undone or finished"
    # The inventory and the clock.
    FOUND = "A held host lists it, or a source has a record of it"
    LISTED = "The inventory shows where it runs"
    UNLISTED = "Its host drops it, or has not listed it within `landed_grace_seconds`"
    EXPIRED = "`hold_seconds` pass"
    HOST_GONE = "A held host is deleted, or stays missing"
    FORGOTTEN = "It has been on no host for a day"


class Record(StrEnum):
    """What becomes of the VM's record, besides what the trigger brings."""

    KEEP = "keep"
    KEEP_SIZE = "keep size"  # Note the ended hold's size and group, in case the VM lands late.
    DELETE = "delete"


class Row(NamedTuple):
    trigger: Trigger
    phases: tuple[VmPhase, ...]
    next: tuple[VmPhase, ...]  # The usual one first. `fire` does not read these; a test does.
    hold_end: HoldEnd | None = None
    reason: str = ""  # Published with the holds and the record that are written.
    record: Record = Record.KEEP


UNPLACED, HELD, LANDED, RUNNING, MOVING, RESIZED, DELETED = VmPhase
_ON_A_HOST = (RUNNING, LANDED, RESIZED)
_LANDING = (LANDED, RUNNING, RESIZED)
_STAYS = (*_ON_A_HOST, MOVING)  # The VM stays where it is, with or without other holds.


def _releasing(trigger: Trigger) -> tuple[Row, ...]:
    return (
        Row(trigger, (HELD,), (UNPLACED, HELD), HoldEnd.RELEASED),
        Row(trigger, (MOVING,), _STAYS, HoldEnd.RELEASED),
        Row(trigger, (DELETED,), (DELETED,), HoldEnd.RELEASED),
    )


# A trigger does nothing in a phase for which it has no row.
# fmt: off
TABLE = (
    #   trigger               in these phases             next phases          holds end as, reason
    Row(Trigger.PLACED,       (UNPLACED, HELD),           (HELD,),             HoldEnd.REPLACED, "placed"),
    Row(Trigger.PLACED,       _STAYS,                     (MOVING,),           HoldEnd.REPLACED, "placed"),
    Row(Trigger.PLACED,       (DELETED,),                 (DELETED,),          HoldEnd.REPLACED, "placed"),
    Row(Trigger.RENEWED,      (HELD,),                    (HELD,),             None, "renewed"),
    Row(Trigger.RENEWED,      (MOVING,),                  (MOVING,),           None, "renewed"),
    Row(Trigger.RENEWED,      (DELETED,),                 (DELETED,),          None, "renewed"),
    Row(Trigger.REPLACED,     (HELD,),                    (UNPLACED, HELD),    HoldEnd.REPLACED),
    Row(Trigger.REPLACED,     (MOVING,),                  _STAYS,              HoldEnd.REPLACED),
    Row(Trigger.REPLACED,     (DELETED,),                 (DELETED,),          HoldEnd.REPLACED),

    Row(Trigger.CLAIMED,      (HELD,),                    (HELD,),             None, "claimed"),
    Row(Trigger.CLAIMED,      (MOVING,),                  (MOVING,),           None, "claimed"),
    Row(Trigger.REDIRECTED,   (UNPLACED, HELD),           (HELD,),             HoldEnd.REPLACED, "claimed"),
    Row(Trigger.REDIRECTED,   _STAYS,                     (MOVING,),           HoldEnd.REPLACED, "claimed"),
    Row(Trigger.ARRIVED,      (UNPLACED, HELD),           (LANDED, RUNNING),   HoldEnd.CONFIRMED, "landed"),
    Row(Trigger.ARRIVED,      _STAYS,                     _LANDING,            HoldEnd.CONFIRMED, "landed"),
    Row(Trigger.STAYED,       (HELD, MOVING),             (MOVING,),           None, "landed"),
    Row(Trigger.REVERTED,     (UNPLACED, HELD, *_STAYS),  (RUNNING, LANDED, MOVING), HoldEnd.REVERTED, "landed"),
    Row(Trigger.LEFT,         (UNPLACED, *_ON_A_HOST),    (UNPLACED,),         None, "left"),
    Row(Trigger.LEFT,         (HELD, MOVING),             (HELD,),             None, "left"),
    Row(Trigger.SOURCE_FREED, (RESIZED,),                 (LANDED, RUNNING),   None, "source_freed"),
    Row(Trigger.SOURCE_FREED, (MOVING,),                  (MOVING,),           None, "source_freed"),
    *_releasing(Trigger.RELEASED),
    Row(Trigger.FAILED,       (HELD,),                    (UNPLACED, HELD),    HoldEnd.FAILED, "failed", Record.KEEP_SIZE),
    Row(Trigger.FAILED,       (MOVING,),                  _STAYS,              HoldEnd.FAILED),
    Row(Trigger.FAILED,       (DELETED,),                 (DELETED,),          HoldEnd.FAILED),
    Row(Trigger.DELETED,      tuple(VmPhase),             (DELETED,),          HoldEnd.VM_DELETED, "vm_deleted", Record.DELETE),

    *_releasing(Trigger.UNSCHEDULED),
    *_releasing(Trigger.CANCELLED),
    *_releasing(Trigger.ERRORED),
    *_releasing(Trigger.IDLE),

    Row(Trigger.FOUND,        (UNPLACED, HELD, *_STAYS),  _STAYS,              HoldEnd.CONFIRMED, "landed"),
    Row(Trigger.FOUND,        (DELETED,),                 (DELETED,),          HoldEnd.CONFIRMED, "landed"),
    Row(Trigger.LISTED,       (UNPLACED, *_ON_A_HOST),    _ON_A_HOST,          None, "listed"),
    Row(Trigger.LISTED,       (HELD, MOVING),             (MOVING,),           None, "listed"),
    Row(Trigger.LISTED,       (DELETED,),                 (DELETED,),          None, "listed"),
    Row(Trigger.UNLISTED,     _ON_A_HOST,                 (UNPLACED,),         None, "unlisted"),
    Row(Trigger.UNLISTED,     (MOVING,),                  (HELD,),             None, "unlisted"),
    Row(Trigger.UNLISTED,     (DELETED,),                 (DELETED,),          None, "unlisted"),
    Row(Trigger.EXPIRED,      (HELD,),                    (UNPLACED, HELD),    HoldEnd.EXPIRED, "expired", Record.KEEP_SIZE),
    Row(Trigger.EXPIRED,      (MOVING,),                  _STAYS,              HoldEnd.EXPIRED),
    Row(Trigger.EXPIRED,      (DELETED,),                 (DELETED,),          HoldEnd.VM_DELETED),
    Row(Trigger.HOST_GONE,    (HELD,),                    (UNPLACED, HELD),    HoldEnd.HOST_GONE, "host_gone", Record.KEEP_SIZE),
    Row(Trigger.HOST_GONE,    (MOVING,),                  _STAYS,              HoldEnd.HOST_GONE),
    Row(Trigger.FORGOTTEN,    (UNPLACED,),                (UNPLACED,),         None, "forgotten", Record.DELETE),
    Row(Trigger.FORGOTTEN,    (HELD,),                    (HELD,),             None, "forgotten", Record.DELETE),
)
# fmt: on
ROWS = {(phase, row.trigger): row for row in TABLE for phase in row.phases}


def fire(
    tx: Transaction,
    trigger: Trigger,
    instance: str,
    *,
    end: Sequence[Hold] = (),
    put: Sequence[Hold | Vm] = (),
    view: MakeView | None = None,
    exempt: bool = False,
) -> None:
    """Apply the trigger's row: end the holds in `end`, and store the objects in `put`.

    New holds must fit in `view`, unless their decision is `exempt`.
    """
    row = ROWS.get((phase_of(tx, instance), trigger))
    if row is None:
        return
    if row.hold_end:
        for hold in end:
            tx.delete(hold, row.hold_end)
    for obj in put:
        if exempt:
            tx.put_unchecked(obj, row.reason)
        else:
            tx.put(obj, row.reason, view)
    if row.record is Record.KEEP_SIZE and end and instance:
        tx.put(_sized_like(end[0], tx.state.vms.get(instance) or Vm(instance), tx.now), row.reason)
    elif row.record is Record.DELETE and (vm := tx.state.vms.get(instance)):
        tx.delete(vm, row.reason)


def _sized_like(hold: Hold, vm: Vm, now: float) -> Vm:
    vm = replace(vm, size=hold.size, flavor=hold.flavor, flavor_group=hold.flavor_group)
    return replace(vm, project=hold.project, group=hold.group, since=now)
