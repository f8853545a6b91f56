"""Bringing the state in line with what a source reports."""

from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from moorage.core.differences import (
    Differences,
    in_scope,
    is_host,
    is_overridden,
    kind_in,
    not_on,
    slices,
    stored_as,
)
from moorage.core.objects import affected_instances, delete_object, put_object
from moorage.engine.state import State
from moorage.model.clocks import is_ahead
from moorage.model.events import ObjectDeleted, Released
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import Provider
from moorage.model.inventory.topology import Topology
from moorage.model.ledger.vm import Vm
from moorage.model.message import Message
from moorage.model.objects import (
    KINDS,
    LEDGER_KINDS,
    Change,
    Object,
    SourceChange,
    SourceStatus,
    key_of,
)
from moorage.model.observation import Finished, Observation, ObservedObject, Resync, SourceUpdate
from moorage.model.pipeline import PipelineSpec
from moorage.model.text import list_text, rfc3339
from moorage.reservations.absences import follow_hosts
from moorage.reservations.transaction import Transaction

READ_AT_SECONDS = 60
_OBJECTS_BETWEEN_PAUSES = 50
_VMS_BETWEEN_PAUSES = 500


@dataclass(frozen=True, slots=True)
class Plan:
    """No request may come between the messages of one plan."""

    messages: Sequence[Message] = ()
    warning: str = ""


def plan_sync(state: State, source: SourceStatus, observation: Observation, now: float) -> Plan:
    """Apply an observation in one plan."""
    *_, plan = plan_sync_in_steps(state, source, observation, now, by_host=False)
    return plan


def plan_sync_in_steps(
    state: State,
    source: SourceStatus,
    observation: Observation,
    now: float,
    reread: Collection[str] = (),
    *,
    by_host: bool = True,
) -> Iterator[Plan]:
    """Apply an observation in short plans. Carry each out before taking the next.

    Requests and events may come between them, but no other resync: a VM that has moved would seem
    to have vanished. `reread` has the keys that `plan_reread` applies meanwhile, which are newer.
    """
    known_at = _status(state, source).observed_at
    if is_set_back := is_ahead(known_at, now):  # The database's clock has been set back.
        known_at = 0
    differences = Differences(state, source, observation)
    yield from (Plan() for _ in differences.find(now))
    applied, dropped = differences.applied, differences.dropped
    seen = state.digests.get(source.name, {})
    # Restoring a pipeline that this source already reported is allowed from an old observation.
    if dropped or any(is_host(key) or seen.get(key) != one.digest for key, one in applied.items()):
        if known_at is not None and round(observation.at, 3) < known_at:
            # Telemetry is read seldom, so a new leader's copy is often older for a while.
            is_routine = source.live and not source.inventory
            older = _older_text(observation.at, known_at, live=source.live)
            yield Plan(warning="" if is_routine else older)
            return
        if not differences.lists_hosts and any(map(is_host, dropped)):
            yield plan_failure(state, source, "it suddenly lists no hosts", now)
            return
    is_changed, unsettled = bool(applied or dropped), set[str]()
    if by_host and known_at and len(applied) > _OBJECTS_BETWEEN_PAUSES:
        unsettled = yield from _host_by_host(state, source, applied, reread)
    rest = [one for key, one in applied.items() if key not in reread]
    dropped = [key for key in dropped if key not in reread]
    status, messages = _status(state, source), list[Message]()
    if is_set_back:
        status = replace(status, observed_at=0, read_at=None)
    final = _final_status(state, status, observation, now, is_changed=is_changed)
    if rest or dropped or state.sources.get(source.name) != final:
        messages = _messages(state, status, final, rest, dropped)
    yield Plan(messages, _ledger_text(differences.ignored))
    for some in slices(sorted(unsettled), _VMS_BETWEEN_PAUSES):
        yield Plan([Message(Resync(some))])


def _final_status(
    state: State, status: SourceStatus, observation: Observation, now: float, *, is_changed: bool
) -> SourceStatus:
    known_at = status.observed_at
    if is_changed or known_at is None:
        known_at = max(min(observation.at, now), known_at or 0)
    error = observation.trouble
    final = replace(status, observed_at=round(known_at, 3), error=error, failing_since=None)
    read_at = round(min(max(observation.at, observation.unchanged_at), now), 3)
    # The time of a read is journalled only now and then, so an idle cloud writes little.
    is_news = read_at - (status.read_at or 0) > min(
        state.policy.landed_grace_seconds / 3, READ_AT_SECONDS
    )
    if status.live and status.inventory and (is_news or is_changed):
        final = replace(final, read_at=read_at)
    return final


def _host_by_host(
    state: State,
    source: SourceStatus,
    applied: dict[str, ObservedObject],
    reread: Collection[str],
) -> Generator[Plan, None, set[str]]:
    """Takes what it plans out of `applied`. Returns the VMs to resync when all hosts are in.

    A host changes in one plan with its providers, topology and VMs. So a request sees each host
    either as it was or as it is, and never one whose VMs are counted nowhere.
    """
    keys_on: dict[str, list[str]] = {"": []}  # What is on no host goes first.
    for some in slices(list(applied), _VMS_BETWEEN_PAUSES):
        if any(_concerns_all_hosts(state, applied[key].obj) for key in some):
            return set()
        for key in some:
            keys_on.setdefault(_host_of(applied[key].obj), []).append(key)
        yield Plan()
    unsettled: set[str] = set()
    # A slot must block again, or follow, as soon as its VM leaves. Only the last plan knows which.
    groups = (keys for host, keys in keys_on.items() if not _moves_a_slot(state, host, applied))
    for keys in _at_least(_OBJECTS_BETWEEN_PAUSES, groups):
        taken = {key: applied.pop(key) for key in keys}
        part = _in_order(one for key, one in taken.items() if key not in reread)
        status, affected = _status(state, source), _affected(state, part, ())
        listed = {vm for obj, _ in part if isinstance(obj, Host) for vm in obj.instances}
        unsettled.update(affected)
        # A VM that has arrived ends its hold at once, or the two would both take room meanwhile.
        arrived = slices([instance for instance in affected if instance in listed])
        updates = (SourceUpdate(status, applied=some) for some in slices(part))
        yield Plan([*map(Message, updates), *map(Message, map(Resync, arrived))])
    return unsettled


def _concerns_all_hosts(state: State, obj: Object) -> bool:
    """The ledger builds on hosts and VMs. The first written topology says that others have none."""
    if isinstance(obj, Topology):
        return obj.observed_at is None and not state.index.written_topologies
    return obj.kind in LEDGER_KINDS


def _moves_a_slot(state: State, name: str, applied: Mapping[str, ObservedObject]) -> bool:
    before, (after, _) = state.hosts.get(name), applied.get(f"{Host.kind}/{name}", (None, ""))
    index, old = state.index, before.instances if before else frozenset()
    changed = old ^ after.instances if isinstance(after, Host) else ()
    return any(vm in index.slots_of_vm.buckets and vm in index.listed_on for vm in changed)


def _host_of(obj: Object) -> str:
    if isinstance(obj, Host | Topology):
        return obj.name
    return obj.host if isinstance(obj, Vm | Provider) else ""


def _at_least(size: int, groups: Iterable[list[str]]) -> Iterator[list[str]]:
    """Whole groups, joined until they have this size."""
    joined: list[str] = []
    for group in groups:
        joined += group
        if len(joined) >= size:
            yield joined
            joined = []
    yield joined


def plan_reread(state: State, source: SourceStatus, observation: Observation) -> Plan:
    """Apply a `known_part`, in a time that does not grow with the fleet."""
    status = _status(state, source)
    if status.observed_at is None or round(observation.at, 3) < status.observed_at:
        return Plan()
    differences = Differences(state, replace(source, live=False), observation)
    differences.compare(in_scope(state, observation.objects), 0)
    applied = differences.applied.values()
    final = replace(status, observed_at=round(observation.at, 3))
    return Plan(_messages(state, status, final, applied, ()) if applied else ())


def plan_releases(state: State, finished: Iterable[Finished]) -> Plan:
    """Plan this after the observation is applied, which confirms the holds that did end well.

    A hold that has changed since the source looked may be for a newer request, so it stays.
    """
    releases = [
        Released(hold.instance, hold.target_host, hold.request_id, ending=ending)
        for hold, ending in finished
        if state.reservations.get(hold.name) == hold
    ]
    return Plan(list(map(Message, releases)))


def _messages(
    state: State,
    status: SourceStatus,
    final: SourceStatus,
    applied: Iterable[ObservedObject],
    dropped: Sequence[str],
) -> list[Message]:
    applied = _in_order(applied)
    updates = [SourceUpdate(status, applied=part) for part in slices(applied)]
    updates += [SourceUpdate(status, dropped=part) for part in slices(dropped)]
    updates.append(replace(updates.pop(), status=final) if updates else SourceUpdate(final))
    # Resync after all hosts are applied. Otherwise a VM that moved would seem to have vanished.
    resyncs = map(Resync, slices(_affected(state, applied, dropped)))
    return [*map(Message, updates), *map(Message, resyncs)]


def plan_failure(state: State, source: SourceStatus, error: str, now: float) -> Plan:
    """Record that a source cannot be read. Its objects stay as they are."""
    status = _status(state, source)
    if status.error == error:
        return Plan()
    since = round(now, 3) if status.failing_since is None else status.failing_since
    update = SourceUpdate(replace(status, error=error, failing_since=since))
    return Plan([Message(update)], f"Keeping the last good state, because {error}")


def plan_retirement(state: State, name: str) -> Plan:
    """Drop the objects of a source that is no longer configured, except the ledger's kinds."""
    status = SourceStatus(name, inventory=False, observed_at=state.sources[name].observed_at)
    keys = [key for key in sorted(state.digests[name]) if kind_in(key) not in LEDGER_KINDS]
    updates = [SourceUpdate(state.sources[name], dropped=part) for part in slices(keys)]
    messages = [*map(Message, updates), Message(SourceUpdate(status))]
    return Plan(messages, "Dropping this source's objects, as the worker has another inventory.")


def plan_refusal(state: State, refused: Collection[str]) -> Plan:
    """Drop the hosts that have turned out to be another scope's."""
    if not (hosts := sorted(state.hosts.keys() & refused)):
        return Plan()
    keys, messages = [f"{Host.kind}/{host}" for host in hosts], []
    for name, digests in state.digests.items():
        listed = slices([key for key in keys if key in digests])
        messages += [Message(SourceUpdate(state.sources[name], dropped=part)) for part in listed]
    # An event has added those that no source lists.
    messages += (
        Message(ObjectDeleted(Host.kind, host))
        for host, key in zip(hosts, keys, strict=True)
        if not any(key in digests for digests in state.digests.values())
    )
    return Plan(messages, f"Dropping hosts that another scope has: {list_text(hosts)}.")


def without_hosts(observation: Observation, refused: Mapping[str, str]) -> Observation:
    """Leave out the hosts that other scopes have, and say so. `refused` has their scopes."""
    hosts = {host for host in refused if f"{Host.kind}/{host}" in observation.objects}
    if not hosts:
        return observation
    named = list_text([f"{host} (scope '{refused[host]}')" for host in hosts])
    trouble = [f"another scope has these hosts, so they are not used: {named}", observation.trouble]
    objects = not_on(hosts, observation.objects)
    return replace(observation, objects=objects, trouble="; ".join(filter(None, trouble)))


def apply_update(tx: Transaction, update: SourceUpdate) -> None:
    state, name = tx.state, update.status.name
    digests: dict[str, str | None] = {}
    for obj, digest in update.applied:
        digests[key_of(obj)] = digest
        if isinstance(obj, PipelineSpec) and not update.status.live and is_overridden(state, obj):
            continue
        if obj.kind not in LEDGER_KINDS or state.get(obj.kind, obj.name) is None:
            put_object(tx, obj, name)
    for key in update.dropped:
        digests[key] = None
        claimed = any(key in state.digests[other] for other in state.digests if other != name)
        if (gone := stored_as(state, key)) and not claimed:
            delete_object(tx, gone, name)
    follow_hosts(tx, [key.partition("/")[2] for key in update.dropped if is_host(key)])
    seen = state.digests.get(name, {})
    before = {key: seen.get(key) for key in digests}
    tx.change_source(SourceChange(name, update.status, digests, state.sources.get(name), before))


def load(state: State, source: SourceStatus, objects: Mapping[str, ObservedObject]) -> None:
    """Put objects into the state exactly as they are, for work without a journal."""
    for obj, _ in (in_scope(state, objects) if source.inventory else objects).values():
        state.apply(Change(state.get(obj.kind, obj.name), obj))
    state.apply(SourceChange(source.name, replace(source, observed_at=0.0)))


def _status(state: State, source: SourceStatus) -> SourceStatus:
    known = state.sources.get(source.name, source)
    if (source.live or source.inventory) and not (known.live or known.inventory):
        return source  # It was retired and its objects are gone, so it has to be loaded afresh.
    return replace(known, live=source.live, inventory=source.inventory)


def _in_order(objects: Iterable[ObservedObject]) -> list[ObservedObject]:
    """A host's VMs stay together, and so its indexes stay in the processor's cache."""

    def place(one: ObservedObject) -> tuple[int, str, str]:
        obj = one.obj
        return KINDS.index(obj.kind), obj.host if isinstance(obj, Vm) else "", obj.name

    return sorted(objects, key=place)


def _affected(state: State, applied: Iterable[ObservedObject], dropped: Iterable[str]) -> list[str]:
    instances: set[str] = set()
    for obj, _ in applied:
        if isinstance(obj, Host):
            instances.update(affected_instances(state, state.hosts.get(obj.name), obj))
    for key in filter(is_host, dropped):
        instances.update(affected_instances(state, stored_as(state, key), None))
    return sorted(instances)


def _older_text(at: float, known_at: float, *, live: bool) -> str:
    advice = "" if live else " If this worker's files are the right ones, touch them."
    return (
        f"Ignoring what this worker read: it dates from {rfc3339(at)}, and the journal has "
        f"an observation from {rfc3339(known_at)}.{advice}"
    )


def _ledger_text(ignored: list[str]) -> str:
    if not ignored:
        return ""
    return (
        f"Edits to {list_text(ignored)} have no effect: reservations, commitments and quotas "
        "enter the ledger once. Send an object.applied event to change them."
    )
