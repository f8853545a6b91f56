"""A VM is reported on a host: its new record, and whether that confirms its holds."""

from dataclasses import replace

from moorage.engine.state import State
from moorage.model.demand.profile import Profile
from moorage.model.errors import InvalidInputError
from moorage.model.events import Arrival, Landed
from moorage.model.ledger.claim import Claim
from moorage.model.ledger.reservation import Hold
from moorage.model.ledger.vm import ResizeSource, Vm
from moorage.model.request import Intent
from moorage.model.resources import NOTHING, Resources
from moorage.model.text import count_text, unknown_text
from moorage.reservations.lifecycle.holds import MAX_PREVIOUS_HOSTS, holds_of
from moorage.reservations.lifecycle.table import Trigger, fire
from moorage.reservations.running import predicted_claim
from moorage.reservations.transaction import Transaction

_RESIZE_ARRIVALS = {Arrival.RESIZED, Arrival.RESIZE_CONFIRMED}


def land(
    tx: Transaction, event: Landed, *, from_inventory: bool = False, arriving: bool | None = None
) -> str:
    """Returns what was done, in words. Only a source's own record of the VM knows `arriving`."""
    state = tx.state
    old = state.vms.get(event.instance) or Vm(event.instance)
    holds = holds_of(state, event.instance)
    event = _completed(state, event, old, holds)
    confirmed = holds if _confirms(event, old, holds) else []
    hold = next((h for h in confirmed if h.target_host == event.host), None) or next(
        iter(confirmed), None
    )
    size = event.size or (hold.size if hold else old.size)
    listed = state.is_listed(event.instance, event.host)
    moved = event.host != old.host
    vm = Vm(
        name=event.instance,
        host=event.host,
        size=size,
        flavor=event.flavor or (hold.flavor if hold else old.flavor),
        project=event.project or old.project or next((h.project for h in holds), ""),
        group=event.group or next((h.group for h in holds if h.group), old.group),
        since=tx.now if moved or size != old.size else old.since,
        reported_at=old.reported_at if event.at is None else event.at,
        listed_by_host=listed,
        previous_hosts=() if listed else _previous_hosts(state, old, event.host),
        source=_source(state, event, old, size, hold),
        flavor_group=hold.flavor_group if hold else old.flavor_group,
        created=old.created or tx.now,
        arriving=old.arriving if arriving is None else arriving,
        profile=_profile(event, old, hold, size),
        server=event.server or old.server,
        display_name=event.display_name or old.display_name,
    )
    if listed and not from_inventory:
        vm = replace(vm, size_in_allocation=_size_in_allocation(old, vm, hold))
    elif not (listed or moved or old.listed_by_host):
        vm = replace(vm, size_in_allocation=old.size_in_allocation)
    if claim := event.claim or _claim(tx, old, vm, hold):
        vm = replace(vm, claim=claim)
    if event.how == Arrival.RESIZE_REVERTED:
        # Without a source, the resize's own landing never reached us, so its hold is still there.
        unlanded = [] if old.source else [h for h in holds if h.intent == Intent.RESIZE]
        fire(tx, Trigger.REVERTED, vm.name, end=unlanded, put=[vm])
    elif from_inventory:
        fire(tx, Trigger.FOUND, vm.name, end=confirmed, put=[vm])
    elif holds and not confirmed:
        fire(tx, Trigger.STAYED, vm.name, put=[vm])
    else:
        fire(tx, Trigger.ARRIVED, vm.name, end=confirmed, put=[vm])
    return _explanation(state, vm, confirmed)


def _completed(state: State, event: Landed, old: Vm, holds: list[Hold]) -> Landed:
    """Fill in the host and the size where the event leaves them to the ledger."""
    if event.size is None and event.flavor:
        event = replace(event, size=_size_of_flavor(state, event.flavor, old, holds))
    resize = next((hold for hold in holds if hold.intent == Intent.RESIZE), None)
    host, size = "", None
    if event.how == Arrival.RESIZE_CONFIRMED:
        host, size = (resize.target_host, resize.size) if resize else (old.host, None)
    elif event.how == Arrival.RESIZE_REVERTED and old.source:
        host, size = old.source.host, old.source.size
    elif event.how == Arrival.RESIZE_REVERTED:
        host = next(iter(resize.previous_hosts if resize else old.previous_hosts), "")
    if not event.host and not host:
        raise InvalidInputError(f"is needed, as the ledger knows no resize of {old.name}", "host")
    if event.host not in {"", host}:
        return event
    return replace(event, host=host, size=event.size or size)


def _size_of_flavor(state: State, name: str, old: Vm, holds: list[Hold]) -> Resources | None:
    if flavor := state.flavors.get(name):
        return flavor.size
    # Requests name flavors that the inventory need not list.
    known: list[Hold | Vm] = [*holds, old]
    for one in known:
        if one.size and one.flavor in {name, ""}:
            return one.size
    raise InvalidInputError(unknown_text("flavor", name, state.flavors), "flavor")


def _confirms(event: Landed, old: Vm, holds: list[Hold]) -> bool:
    """A late report from where the VM already was must not free the room that it is moving to."""
    if event.how == Arrival.RESIZE_REVERTED:
        return False
    if all(event.host not in hold.previous_hosts for hold in holds):
        return True
    if event.how == Arrival.RESIZED and event.size is None:
        return any(hold.target_host == event.host for hold in holds)
    if all(hold.size != event.size for hold in holds):
        return False
    if old.size is not None and old.size != event.size:
        return True
    in_place = any(hold.target_host == event.host for hold in holds)
    return in_place and (old.size is None or event.how in _RESIZE_ARRIVALS)


def _profile(event: Landed, old: Vm, hold: Hold | None, size: Resources | None) -> Profile | None:
    earlier = (hold and hold.profile) or old.profile
    if event.profile:
        return event.profile.completed_by(earlier)
    if hold and hold.size == size:
        return hold.profile
    # After a resize that we did not place, the flavor of that name says more.
    return earlier if earlier and event.flavor in {"", earlier.flavor.name} else None


def _claim(tx: Transaction, old: Vm, vm: Vm, hold: Hold | None) -> Claim | None:
    """An event tells only of CPU and memory, so the rest comes from the hold."""
    if hold and hold.target_host == vm.host:
        claim = hold.claim
    elif (old.host, old.size) == (vm.host, vm.size):
        claim = old.claim
    elif old.source and (old.source.host, old.source.size) == (vm.host, vm.size):
        claim = old.source.claim
    else:
        claim = None if vm.listed_by_host else predicted_claim(tx.state, vm, tx.now)
    is_counted = vm.listed_by_host and vm.size_in_allocation is None
    return claim.of_topology() if claim and is_counted else claim


def _previous_hosts(state: State, old: Vm, host: str) -> tuple[str, ...]:
    before = dict.fromkeys((*state.hosts_running(old.name), *old.previous_hosts))
    return tuple(previous for previous in before if previous != host)[:MAX_PREVIOUS_HOSTS]


def _source(
    state: State, event: Landed, old: Vm, size: Resources | None, hold: Hold | None
) -> ResizeSource | None:
    changed = hold is not None or (event.host, size) != (old.host, old.size)
    if not changed and event.how in {Arrival.LANDED, Arrival.RUNNING, Arrival.RESIZED}:
        return old.source
    resized = event.how == Arrival.RESIZED or (
        event.how == Arrival.LANDED and hold is not None and hold.intent == Intent.RESIZE
    )
    if not resized or not old.host or old.size is None:
        return None
    listed = state.is_listed(old.name, old.host)
    return (
        None
        if old.listed_by_host and not listed
        else ResizeSource(old.host, old.size, listed, old.claim)
    )


def _size_in_allocation(old: Vm, vm: Vm, hold: Hold | None) -> Resources | None:
    """A host lists VMs without their sizes, so we assume that it still counts the old size."""
    if old.host == vm.host and old.size is not None:
        return old.size_in_allocation or (
            old.size if vm.size != old.size or vm.source != old.source else None
        )
    in_place = hold is not None and vm.host in hold.previous_hosts
    return NOTHING if in_place else None


def _explanation(state: State, vm: Vm, confirmed: list[Hold]) -> str:
    text = f"{vm.name} is on {vm.host}"
    if confirmed:
        text += f", which confirms {count_text(len(confirmed), 'hold')}"
    elif state.index.holds_of[vm.name]:
        text += ", where it already was, so its hold stays"
    text += "."
    if vm.source:
        text += f" {vm.source.host} stays charged until the resize is confirmed or reverted."
    if vm.host not in state.hosts:
        text += " That host is not in the inventory."
    elif vm.size is None and not vm.listed_by_host:
        text += " Its size is unknown, so it takes no room: send vcpus and memory_mb."
    return text
