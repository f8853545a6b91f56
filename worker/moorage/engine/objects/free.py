"""The one rule that says what is free on a host.

    free = capacity - running - the blocks of the reservations on it

How much a reservation blocks depends on who asks. A CapacityView describes the asker.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from moorage.engine.objects.store import ObjectStore
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import PCPU, VCPU
from moorage.model.ledger.reservation import Failover, Hold, Reservation, Slot
from moorage.model.request import INTERNAL, Intent, Request
from moorage.model.resources import NOTHING, Resources


class CapacityView(NamedTuple):
    """Which reservations count as free for a request. By default, every reservation blocks."""

    empty: bool = False
    ignored_types: frozenset[str] = frozenset()
    reusing_failover: bool = False
    # The fields below belong to one request, and affect only a few hosts.
    instance: str | None = None
    evacuating: bool = False
    unlocked: tuple[str, str] | None = None  # The project and flavor group of usable slots.
    hidden_holds: frozenset[str] = frozenset()
    vetted: Request | None = None  # See `with_novas_word`.

    @property
    def shared(self) -> "CapacityView":
        """The part of the view that many requests have in common."""
        return CapacityView(self.empty, self.ignored_types, self.reusing_failover)


DEFAULT_VIEW = CapacityView()
_NO_HOLDS: frozenset[str] = frozenset()
_MIN_SLOTS_FOR_COLUMN = 16


def view_of(
    request: Request,
    hidden_holds: frozenset[str],
    ignored_types: frozenset[str] = frozenset(),
    *,
    empty: bool = False,
    locked: bool = False,
) -> CapacityView:
    """The request's view. The other arguments add a pipeline's settings to its options."""
    options, group = request.options, request.demand.hardware_version
    may_unlock = group and not (locked or options.lock_reservations or request.intent in INTERNAL)
    if options.ignored_reservation_types:
        ignored_types = ignored_types.union(options.ignored_reservation_types)
    empty = empty or options.assume_empty_hosts
    return CapacityView(
        empty,
        ignored_types,
        request.intent == Intent.REUSE_FAILOVER_RESERVATION,
        request.instance,
        request.intent == Intent.EVACUATE,
        (request.project, group) if may_unlock else None,
        hidden_holds,
        request if request.vetted and not empty else None,
    )


def hidden_holds(objects: ObjectStore, now: float, instance: str | None = None) -> frozenset[str]:
    """The holds that do not count against a VM: its own, and those that have expired."""
    own = objects.index.holds_of[instance] if instance is not None else ()
    expired = objects.index.expiries.due(now)
    return frozenset([*own, *[hold.name for hold in expired]]) if own or expired else _NO_HOLDS


def free(objects: ObjectStore, host: Host, view: CapacityView = DEFAULT_VIEW) -> Resources | None:
    """May be negative. None when the host does not report both CPU and memory."""
    return _free(objects, host, objects.running(host), view)


def fits(
    objects: ObjectStore, host: Host, size: Resources, view: CapacityView = DEFAULT_VIEW
) -> bool:
    room = recount_free(objects, host, view)
    return room is not None and room.covers(size)


def recount_free(objects: ObjectStore, host: Host, view: CapacityView) -> Resources | None:
    """Like `free`, but this reads the objects and trusts no cache."""
    return _free(objects, host, objects.count_running(host), view)


def _free(
    objects: ObjectStore, host: Host, running: Resources, view: CapacityView
) -> Resources | None:
    cpu, memory = host.capacity
    if cpu is None or memory is None:
        return None
    if not view.empty:
        cpu, memory = cpu - running.cpu, memory - running.memory
        if objects.providers:
            cpu += _overused_cpus(objects, host.name)
    for _, block in blocks(objects, host.name, view):
        cpu, memory = cpu - block.cpu, memory - block.memory
    return Resources(cpu, memory)


def _overused_cpus(objects: ObjectStore, host: str) -> int:
    """Shared CPUs that are used beyond their capacity take no pinned ones, and the reverse."""
    root = objects.root_of(host)
    if root is None or VCPU not in root.inventories or PCPU not in root.inventories:
        return 0
    return max(-root.room(VCPU), 0) + max(-root.room(PCPU), 0)


def blocks(
    objects: ObjectStore, host: str, view: CapacityView = DEFAULT_VIEW
) -> Iterator[tuple[Reservation, Resources]]:
    """Each reservation on the host that exists for this view, and the room that it blocks."""
    hides_some = view.ignored_types or view.hidden_holds
    in_slots = objects.index.slots_of_vm.buckets
    for reservation in objects.index.reservations_on[host].values():
        if hides_some and not exists(reservation, view):
            continue
        if isinstance(reservation, Hold):
            slots = in_slots.get(reservation.instance)
            yield (
                reservation,
                _hold_block(reservation, slots, host, view) if slots else reservation.size,
            )
        elif isinstance(reservation, Slot):
            yield reservation, _slot_block(reservation, view)
        elif isinstance(reservation, Failover):
            yield reservation, _failover_block(objects, reservation, host, view)
        else:
            yield reservation, reservation.size


def held(objects: ObjectStore, host: str, hidden: frozenset[str] = frozenset()) -> Resources:
    """The full size of the holds on a host, which the packing weighers count as running."""
    cpu, memory = NOTHING
    for hold in objects.index.reservations_on[host].values():
        if isinstance(hold, Hold) and hold.name not in hidden:
            cpu, memory = cpu + hold.size.cpu, memory + hold.size.memory
    return Resources(cpu, memory)


def hosts_seen_differently(objects: ObjectStore, view: CapacityView) -> set[str]:
    """The only hosts on which `view` and `view.shared` can disagree."""
    special: list[Reservation] = [objects.reservations[name] for name in view.hidden_holds]
    if view.unlocked:
        special += objects.index.ready_slots[view.unlocked].values()
    if view.evacuating and view.instance is not None:
        special += objects.index.failovers_of_vm[view.instance].values()
    return {host for reservation in special for host in reservation.hosts}


def shared_view(objects: ObjectStore, view: CapacityView) -> tuple[CapacityView, set[str]]:
    """A view whose column is worth caching, and the hosts on which `view` may differ from it.

    A project with slots all over the fleet gets its own column. Otherwise each of its requests
    would recalculate all those hosts.
    """
    slots = objects.index.ready_slots[view.unlocked] if view.unlocked else ()
    if not (slots or view.hidden_holds or view.evacuating):
        return view.shared, set()
    if len(slots) < max(_MIN_SLOTS_FOR_COLUMN, len(objects.hosts) // 8):
        return view.shared, hosts_seen_differently(objects, view)
    special = hosts_seen_differently(objects, view._replace(unlocked=None))
    special.update(
        h for s in objects.index.slots_of_vm[view.instance or ""].values() for h in s.hosts
    )
    return view.shared._replace(unlocked=view.unlocked), special


def may_use(reservation: Reservation, view: CapacityView) -> bool:
    """Whether the reservation is there for this request."""
    if isinstance(reservation, Slot):
        return view.unlocked == (reservation.project, reservation.group) and reservation.ready
    if isinstance(reservation, Failover) and reservation.ready:
        return view.reusing_failover or (view.evacuating and view.instance in reservation.protected)
    return False


def exists(reservation: Reservation, view: CapacityView) -> bool:
    return reservation.type not in view.ignored_types and reservation.name not in view.hidden_holds


def _hold_block(hold: Hold, slots: Mapping[str, Slot], host: str, view: CapacityView) -> Resources:
    for slot in slots.values():
        if host in slot.hosts and slot.is_pending(hold.instance) and exists(slot, view):
            # The slot already blocks for this VM, but maybe at the size of an earlier request.
            return hold.size.beyond(slot.assigned[hold.instance].size)
    return hold.size


def _slot_block(slot: Slot, view: CapacityView) -> Resources:
    if may_use(slot, view):
        return slot.fill(without_pending=view.instance)[1]
    if view.empty or slot.target_host != slot.host or not slot.assigned:
        return slot.size
    confirmed, pending = slot.fill()
    return slot.size.beyond(confirmed).at_least(pending)


def _failover_block(
    objects: ObjectStore, failover: Failover, host: str, view: CapacityView
) -> Resources:
    if may_use(failover, view):
        return NOTHING
    block = failover.size
    for hold in evacuations_into(objects, failover, host, view):
        block = block.beyond(hold.size)
    return block


def evacuations_into(
    objects: ObjectStore, failover: Failover, host: str, view: CapacityView
) -> Iterator[Hold]:
    """The holds that lie inside the reservation."""
    for instance in failover.protected:
        for hold in objects.index.holds_of[instance].values():
            if hold.intent == Intent.EVACUATE and host in hold.hosts and exists(hold, view):
                yield hold
