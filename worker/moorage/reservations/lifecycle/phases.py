"""The phase of a VM. It is derived from the VM's record and holds, and is never stored."""

from enum import StrEnum

from moorage.model.policy import DAY
from moorage.reservations.transaction import Transaction


class VmPhase(StrEnum):
    UNPLACED = "Unplaced"  # The ledger has it on no host, and it holds nothing.
    HELD = "Held"  # It holds room, and the ledger has it on no host.
    LANDED = "Landed"  # An event put it on a host that has not listed it yet.
    RUNNING = "Running"  # Its host lists it.
    MOVING = "Moving"  # It is on a host, and holds room for a migration or a resize.
    RESIZED = "Resized"  # It counts on both hosts until the resize is confirmed or reverted.
    DELETED = "Deleted"  # It was deleted within the last day.


def deleted_at(tx: Transaction, instance: str) -> float | None:
    at = tx.deleted.get(instance)
    return at if at is not None and tx.now - at <= DAY else None


def phase_of(tx: Transaction, instance: str) -> VmPhase:
    if tx.deleted and deleted_at(tx, instance) is not None:
        return VmPhase.DELETED
    vm, holds = tx.state.vms.get(instance), instance in tx.state.index.holds_of.buckets
    if vm is None or not vm.host:
        return VmPhase.HELD if holds else VmPhase.UNPLACED
    if holds:
        return VmPhase.MOVING
    if vm.source:
        return VmPhase.RESIZED
    return VmPhase.RUNNING if vm.listed_by_host else VmPhase.LANDED
