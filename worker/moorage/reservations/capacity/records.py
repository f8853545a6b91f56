"""Computes FlavorGroupCapacity records from a state, and stores a report of them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from moorage.engine.state import State
from moorage.model.decision import Cause, DeclinedError, UndecidedError
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.flavor_group import FlavorGroup, group_of
from moorage.model.ledger.capacity import GroupCapacity, capacity_name
from moorage.model.ledger.commitment import ACTIVE_STATES
from moorage.model.ledger.reservation import Condition
from moorage.model.proposals import ReportCapacity
from moorage.model.resources import NOTHING, Amount, Resources
from moorage.model.text import count_text
from moorage.reservations.capacity.probes import Prober
from moorage.reservations.capacity.split import Claim, Room, split
from moorage.reservations.running import running_vms
from moorage.reservations.transaction import Transaction

_SUCCEEDED = Condition("True", "ReconcileSucceeded")


def zones_of(state: State) -> list[str]:
    """The fleet's zones. A fleet without zone labels has one zone, with an empty name."""
    return sorted(state.fleet.facets.values("zone")) or ([""] if state.hosts else [])


def group_records(state: State, now: float, valid_for: float | None = None) -> list[GroupCapacity]:
    """One record for each group and zone. A zone in which a probe fails keeps its old numbers."""
    groups = state.flavor_groups()
    records: list[GroupCapacity] = []
    if not groups:
        return []
    prober, until = Prober(state, now), valid_for and round(now + valid_for, 3)
    running: dict[tuple[str, str], list[Resources]] = {}
    for vm in running_vms(state, state.vms.values()):
        running.setdefault((vm.group, vm.zone), []).append(vm.size)
    committed = _committed(state, groups, now)
    for zone in zones_of(state):
        try:
            fresh = _zone_records(state, prober, groups, zone)
        except UndecidedError as failure:
            records += (_unready(state, group.name, zone, failure, now) for group in groups)
            continue
        for group, record in zip(groups, fresh, strict=True):
            sizes, slots = running.get((group.name, zone), []), committed.get((group.name, zone), 0)
            old = state.capacities.get(record.name)
            completed = replace(
                record,
                running_instances=len(sizes),
                running=Resources(*map(sum, zip(NOTHING, *sizes, strict=True))),
                committed_slots=slots,
                committed_bytes=slots * group.smallest.size.memory,
                computed_at=now,
                valid_until=until,
                condition=_SUCCEEDED.after(old.condition if old else None, now),
            )
            records.append(completed)
    return records


def ungrouped_records(
    state: State, now: float, flavors: Collection[Flavor] | None = None
) -> list[GroupCapacity]:
    """The same counts for the given flavors, or for all ungrouped ones. For display only."""
    if flavors is None:
        flavors = [flavor for flavor in state.flavors.values() if not group_of(flavor)]
    if not flavors:
        return []
    prober, records = Prober(state, now), []
    for zone in zones_of(state):
        try:
            figures = tuple(sorted(prober.figures(flavor, zone) for flavor in flavors))
        except UndecidedError as failure:
            records.append(_unready(state, "", zone, failure, now))
            continue
        record = GroupCapacity(capacity_name("", zone), "", zone, figures, computed_at=now)
        records.append(replace(record, condition=_SUCCEEDED.after(None, now)))
    return records


def total_cores(state: State, group: FlavorGroup, zone: str, now: float) -> int:
    """The current value of `totalCapacity.cores`."""
    prober = Prober(state, now)
    return max(int(prober.total(one, zone).slots.sum()) * one.vcpus for one in group.flavors)


def store_report(tx: Transaction, report: ReportCapacity) -> str:
    stored = tx.state.capacities
    if any(report.at < (old.computed_at or 0) <= tx.now for old in stored.values()):
        raise DeclinedError(Cause.OUTDATED, "A newer capacity report has been applied.")
    for name in sorted(stored.keys() - {record.name for record in report.records}):
        tx.delete(stored[name], "vanished")
    for record in report.records:
        tx.put(record, "computed")
    return f"Stored {count_text(len(report.records), 'capacity record')}."


def _zone_records(
    state: State, prober: Prober, groups: Sequence[FlavorGroup], zone: str
) -> list[GroupCapacity]:
    claims = []
    room: dict[int, Room] = {}
    for group in groups:
        offer = prober.placeable(group.smallest, zone)
        rows, (cpu, memory) = offer.rows[offer.slots > 0].tolist(), offer.room[:, offer.slots > 0]
        room.update(zip(rows, zip(cpu.tolist(), memory.tolist(), strict=True), strict=True))
        claims.append(
            Claim(group.name, int(group.smallest.size.cpu), int(group.smallest.size.memory), rows)
        )
    won, records = split(claims, room), []
    for group in groups:
        figures = {flavor.name: prober.figures(flavor, zone) for flavor in group.flavors}
        total = NOTHING
        for name, counted in figures.items():
            total = total.at_least(_times(counted.total_slots, state.flavors[name]))
        # The split goes by CPU and memory, and something else may run out first.
        own = min(won[group.name], figures[group.smallest.name].placeable)
        record = GroupCapacity(
            capacity_name(group.name, zone),
            group.name,
            zone,
            flavors=tuple(sorted(figures.values())),
            smallest_flavor=group.smallest.name,
            total=total,
            free=_times(figures[group.smallest.name].placeable, group.smallest),
            exclusive_slots=own,
            exclusive=_times(own, group.smallest),
        )
        records.append(record)
    return records


def _times(count: int, flavor: Flavor) -> Resources:
    return Resources(count * flavor.size.cpu, count * flavor.size.memory)


def _committed(
    state: State, groups: Sequence[FlavorGroup], now: float
) -> dict[tuple[str, str], int]:
    units = {group.name: group.smallest.size.memory for group in groups}
    return {
        (group, zone): sum(amount // units[group] for amount in amounts)
        for (group, zone), amounts in committed_amounts(state, now).items()
        if group in units
    }


def committed_amounts(state: State, now: float) -> dict[tuple[str, str], list[Amount]]:
    """By flavor group and zone, the memory of each commitment that counts."""
    amounts: dict[tuple[str, str], list[Amount]] = {}
    for commitment in state.commitments.values():
        terms = commitment.terms
        counts = terms.state in ACTIVE_STATES and not terms.over(now) and not commitment.void
        if counts and terms.resource_type == "memory":
            amounts.setdefault((terms.group, terms.zone), []).append(terms.amount)
    return amounts


def _unready(state: State, group: str, zone: str, why: Exception, now: float) -> GroupCapacity:
    name = capacity_name(group, zone)
    old = state.capacities.get(name) or GroupCapacity(name, group, zone)
    failed = Condition("False", "ReconcileFailed", str(why))
    return replace(old, condition=failed.after(old.condition, now))
