"""Splits an amount of memory into slots, and finds a host for each."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice, repeat
from typing import NamedTuple

from moorage.engine.objects.store import ObjectStore
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.flavor_group import FlavorGroup
from moorage.model.ledger.commitment import Terms, commitment_name
from moorage.model.ledger.reservation import Assignment, Condition, Slot
from moorage.model.request import Intent, Options, Request
from moorage.model.resources import Amount, Resources, whole_mib
from moorage.model.text import count_text, unknown_text
from moorage.reservations.running import running_in
from moorage.reservations.transaction import Transaction
from moorage.reservations.trials import best_host, commit_view, trial, why_no_host

# One message places at most this many slots. More would delay VM requests.
MAX_SLOTS_PER_STEP = 2_000
# Each step goes through all of a commitment's slots, and one step may delete them all.
MAX_SLOTS_IN_ALL = 10_000
REVOKED = "PlacementRevoked"
_LOCKED = Options(lock_reservations=True)


class Shortfall(NamedTuple):
    explanation: str
    stuck: bool = True  # False if the rest only waits for the next message.


def slots_of(objects: ObjectStore, uuid: str) -> list[Slot]:
    """The commitment's slots, by ascending index."""
    slots = objects.index.slots_of_commitment[uuid].values() if uuid else ()
    return sorted(slots, key=lambda slot: (_index(slot), slot.name))


def belongs(slot: Slot, terms: Terms) -> bool:
    return (slot.project, slot.group, slot.zone) == (terms.project, terms.group, terms.zone)


def has_host(objects: ObjectStore, slot: Slot) -> bool:
    return any(map(objects.expects, slot.hosts))


def cut(group: FlavorGroup, amount: Amount) -> list[tuple[Flavor, Amount, int]]:
    """The flavor, memory and number of each kind of slot, largest first."""
    pieces: list[tuple[Flavor, Amount, int]] = []
    for flavor in group.flavors:
        times, amount = divmod(amount, flavor.size.memory)
        if times:
            pieces.append((flavor, flavor.size.memory, times))
    return [*pieces, (group.smallest, amount, 1)] if amount else pieces


def unplaced(slot: Slot, reason: str, message: str, now: float) -> Slot:
    condition = Condition("False", reason, message).after(slot.condition, now)
    return replace(slot, target_host="", host="", assigned={}, seen_on={}, condition=condition)


class SlotPlanner:
    """Creates, places and releases slots for one message, up to MAX_SLOTS_PER_STEP placements."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self.allowance = MAX_SLOTS_PER_STEP

    def release(self, uuid: str, reason: str) -> None:
        for slot in slots_of(self._tx.state, uuid):
            self._tx.delete(slot, reason)

    def fit(self, uuid: str, terms: Terms, *, all_or_none: bool) -> Shortfall | None:
        """Make the slots add up to the amount, and place them."""
        tx, state = self._tx, self._tx.state
        names = self._names(uuid)
        missing = self._trim(uuid, terms)
        if missing and state.policy.enable_payg_pre_allocation:
            missing = self._absorb(uuid, terms, missing, names)
        group = state.flavor_group(terms.group)
        if missing and group is None:
            known = state.index.flavors_in_group.buckets
            return Shortfall(f"It is for an {unknown_text('flavor group', terms.group, known)}")
        pieces = cut(group, missing) if group else []
        new = sum(times for _, _, times in pieces)
        kept = slots_of(state, uuid)
        waiting = [slot for slot in kept if not has_host(state, slot)]
        max_slots = state.policy.max_slots_per_commitment
        if all_or_none and 0 < max_slots < new:
            return Shortfall(
                f"It needs {new:,} slots, and max_slots_per_commitment is {max_slots:,}."
            )
        allowed = max(MAX_SLOTS_IN_ALL - len(kept), 0)
        too_many = f"a commitment may have {MAX_SLOTS_IN_ALL:,}"
        if all_or_none and allowed < new <= self.allowance:
            return Shortfall(f"It needs {len(kept) + new:,} slots, and {too_many}.")
        if all_or_none and new + len(waiting) > self.allowance:
            return Shortfall(
                f"It needs {new + len(waiting):,} new slots, and one batch may place "
                f"{MAX_SLOTS_PER_STEP:,}. Commit the amount in parts."
            )
        fresh = (
            _slot(next(names), uuid, terms, flavor.name, Resources(flavor.size.cpu, memory))
            for flavor, memory, times in pieces
            for _ in repeat(None, times)
        )
        queue = [*waiting, *islice(fresh, min(self.allowance, allowed))][: self.allowance]
        self.allowance -= len(queue)
        refusals: dict[Resources | str, str] = {}
        placed = len(kept) - len(waiting)
        for slot in queue:
            placed += place(tx, slot, terms.domain_name, refusals)
        if placed == len(kept) + new:
            return None
        progress = f"Only {placed:,} of {count_text(len(kept) + new, 'slot')} could be placed"
        if refusals:
            return Shortfall(f"{progress}. {next(iter(refusals.values()))}")
        if placed >= MAX_SLOTS_IN_ALL:
            return Shortfall(f"{progress}, because {too_many}.")
        return Shortfall(f"{progress} so far; the rest follow.", stuck=False)

    def _names(self, uuid: str) -> Iterator[str]:
        state = self._tx.state
        first = max(map(_index, slots_of(state, uuid)), default=-1) + 1
        names = (f"{commitment_name(uuid[:200])}-{index}" for index in count(first))
        return (name for name in names if name not in state.reservations)

    def _trim(self, uuid: str, terms: Terms) -> Amount:
        """Delete slots of other terms and surplus slots, the least useful first.

        Returns the memory that is still missing.
        """
        tx, kept = self._tx, []
        for slot in slots_of(tx.state, uuid):
            if belongs(slot, terms):
                kept.append(slot)
            else:
                tx.delete(slot, "terms_changed")
        missing = terms.amount - sum(slot.size.memory for slot in kept)
        kept.sort(key=lambda slot: _usefulness(tx.state, slot))
        for slot in kept:
            if missing < 0:
                missing += slot.size.memory
                tx.delete(slot, "shrunk")
                continue
            updated = replace(slot, domain=terms.domain, start=terms.start, end=terms.end)
            if has_host(tx.state, slot) and not slot.ready:
                updated = _placed_on(updated, slot.hosts[0], "ReservationActive", tx.now)
            tx.put(updated, "terms_changed")
        return missing

    def _absorb(self, uuid: str, terms: Terms, missing: Amount, names: Iterator[str]) -> Amount:
        """Create a slot for each running VM that has none, on the VM's own host."""
        tx = self._tx
        vms = [
            vm
            for vm in running_in(tx.state, terms.project)
            if (vm.group, vm.zone) == (terms.group, terms.zone)
            and not tx.state.index.slots_of_vm[vm.name]
        ]
        vms.sort(key=lambda vm: (-vm.size.memory, vm.name))
        at = 0
        while missing and vms and self.allowance:
            # `missing` only shrinks, so a VM that was too large need not be checked again.
            while at < len(vms) and vms[at].size.memory > missing:
                at += 1
            vm = vms.pop(min(at, len(vms) - 1))
            size = Resources(vm.size.cpu, min(vm.size.memory, missing))
            slot = replace(
                _slot(next(names), uuid, terms, vm.flavor, size),
                assigned={vm.name: Assignment(vm.size, tx.now)},
                seen_on={vm.name: vm.host},
            )
            tx.put(_placed_on(slot, vm.host, "PreAllocated", tx.now), "absorbed")
            missing -= size.memory
            self.allowance -= 1
        return missing


def place(
    tx: Transaction,
    slot: Slot,
    domain_name: str,
    refusals: dict[Resources | str, str],
    ignore_hosts: tuple[str, ...] = (),
) -> bool:
    """Store the slot, on the best host if there is one.

    `refusals` caches failed pipeline runs by flavor, so that they are not repeated.
    """
    state = tx.state
    kind = slot.flavor or slot.size
    if kind not in refusals:
        request = Request(
            slot.name,
            _flavor_of(state, slot),
            slot.project,
            slot.zone,
            Intent.RESERVE_FOR_COMMITTED_RESOURCE,
            domain_name=domain_name or state.domain_name(slot.project),
            ignore_hosts=ignore_hosts,
            pipeline=state.policy.slot_pipeline(slot.group),
            options=_LOCKED,
        )
        evaluation = trial(state, request, tx.now)
        if host := best_host(evaluation):
            emptied = replace(slot, assigned={}, seen_on={}) if slot.assigned else slot
            tx.put(
                _placed_on(emptied, host, "ReservationActive", tx.now),
                "placed",
                commit_view(evaluation),
            )
            return True
        refusals[kind] = why_no_host(evaluation)[1]
    tx.put(unplaced(slot, "NoHostsFound", refusals[kind], tx.now), "no_host")
    return False


def _flavor_of(objects: ObjectStore, slot: Slot) -> Flavor:
    """The slot's flavor at full size. If that is gone, use the extra specs of its group."""
    flavor = objects.flavors.get(slot.flavor)
    if flavor and flavor.size.covers(slot.size):
        return flavor
    group = objects.flavor_group(slot.group)
    like = flavor or (group.smallest if group else None)
    cpu, memory_mb = math.ceil(slot.size.cpu), whole_mib(slot.size.memory)
    return Flavor(slot.flavor, max(cpu, 1), max(memory_mb, 1), like.extra_specs if like else {})


def _slot(name: str, uuid: str, terms: Terms, flavor: str, size: Resources) -> Slot:
    return Slot(
        name=name,
        size=size,
        zone=terms.zone,
        start=terms.start,
        end=terms.end,
        project=terms.project,
        group=terms.group,
        flavor=flavor,
        commitment=uuid,
        domain=terms.domain,
        creator="moorage",
    )


def _placed_on(slot: Slot, host: str, reason: str, now: float) -> Slot:
    condition = Condition("True", reason).after(slot.condition, now)
    return replace(slot, target_host=host, host=host, condition=condition)


def _index(slot: Slot) -> int:
    digits = slot.name.rpartition("-")[2]
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 10 else -1


def _usefulness(objects: ObjectStore, slot: Slot) -> tuple[int, int]:
    if not has_host(objects, slot):
        return 0, _index(slot)
    return (2, -_index(slot)) if slot.assigned else (1, _index(slot))
