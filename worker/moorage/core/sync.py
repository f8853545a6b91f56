"""Bringing the state in line with what a source reports.

An object is applied when the source's own version of it changes, not whenever it differs from
the state. So reading an unchanged file again, as every new leader does, undoes no event.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from moorage.core.objects import affected_instances, delete_object, put_object, scope_mismatch
from moorage.engine.state import State
from moorage.model.clocks import is_ahead, is_overtaken
from moorage.model.events import ObjectDeleted, Released
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import Provider
from moorage.model.inventory.topology import Topology
from moorage.model.ledger.reservation import Reservation
from moorage.model.ledger.vm import Vm
from moorage.model.message import Message
from moorage.model.objects import (
    KINDS,
    LEDGER_KINDS,
    RESOURCE_KINDS,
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

T = TypeVar("T")
# Small enough that one commit stays far below the lease's time.
OBJECTS_PER_STEP = 250
READ_AT_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Plan:
    messages: Sequence[Message] = ()
    warning: str = ""


def plan_sync(state: State, source: SourceStatus, observation: Observation, now: float) -> Plan:
    """The messages that apply an observation. No request may come between them."""
    status = _status(state, source)
    if is_ahead(status.observed_at, now):  # The database's clock has been set back.
        status = replace(status, observed_at=0, read_at=None)
    seen = state.digests.get(source.name, {})
    objects = in_scope(state, observation.objects) if source.inventory else observation.objects
    applied, ignored = _changed(state, objects, seen, observation.at, now, live=source.live)
    dropped = [
        key
        for key in sorted(seen.keys() - objects.keys() - observation.unreadable)
        if observation.complete and _kind(key) not in LEDGER_KINDS
    ]
    dropped = _without_vms_of_absent_hosts(state, dropped)
    known_at = status.observed_at
    # Restoring a pipeline that this source already reported is allowed from an old observation.
    if dropped or any(isinstance(obj, Host) or seen.get(key_of(obj)) != d for obj, d in applied):
        if known_at is not None and round(observation.at, 3) < known_at:
            # Telemetry is read seldom, so a new leader's copy is often older for a while.
            is_routine = source.live and not source.inventory
            older = _older_text(observation.at, known_at, live=source.live)
            return Plan(warning="" if is_routine else older)
        if not any(map(_is_host, objects)) and any(map(_is_host, dropped)):
            return plan_failure(state, source, "it suddenly lists no hosts", now)
    if applied or dropped or known_at is None:
        known_at = max(min(observation.at, now), known_at or 0)
    error = observation.trouble
    final = replace(status, observed_at=round(known_at, 3), error=error, failing_since=None)
    read_at = round(min(max(observation.at, observation.unchanged_at), now), 3)
    # The time of a read is journalled only now and then, so an idle cloud writes little.
    is_news = read_at - (status.read_at or 0) > min(
        state.policy.landed_grace_seconds / 3, READ_AT_SECONDS
    )
    if source.live and source.inventory and (is_news or applied or dropped):
        final = replace(final, read_at=read_at)
    if not applied and not dropped and state.sources.get(source.name) == final:
        return Plan(warning=_ledger_text(ignored))
    return Plan(_messages(state, status, final, applied, dropped), _ledger_text(ignored))


def plan_reread(
    state: State, source: SourceStatus, observation: Observation, keys: Iterable[str]
) -> Plan:
    """Apply only these objects of an observation, in a time that does not grow with the fleet."""
    status = _status(state, source)
    if status.observed_at is None or round(observation.at, 3) < status.observed_at:
        return Plan()
    objects = {key: observation.objects[key] for key in keys if key in observation.objects}
    seen = state.digests.get(source.name, {})
    applied, _ = _changed(state, in_scope(state, objects), seen, 0, 0, live=False)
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
    applied: Sequence[ObservedObject],
    dropped: Sequence[str],
) -> list[Message]:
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
    keys = [key for key in sorted(state.digests[name]) if _kind(key) not in LEDGER_KINDS]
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
    objects = _not_on(hosts, observation.objects)
    return replace(observation, objects=objects, trouble="; ".join(filter(None, trouble)))


def apply_update(tx: Transaction, update: SourceUpdate) -> None:
    state, name = tx.state, update.status.name
    digests: dict[str, str | None] = {}
    for obj, digest in update.applied:
        digests[key_of(obj)] = digest
        if isinstance(obj, PipelineSpec) and not update.status.live and _overridden(state, obj):
            continue
        if obj.kind not in LEDGER_KINDS or state.get(obj.kind, obj.name) is None:
            put_object(tx, obj, name)
    for key in update.dropped:
        digests[key] = None
        claimed = any(key in state.digests[other] for other in state.digests if other != name)
        if (gone := _stored(state, key)) and not claimed:
            delete_object(tx, gone, name)
    follow_hosts(tx, [key.partition("/")[2] for key in update.dropped if _is_host(key)])
    seen = state.digests.get(name, {})
    before = {key: seen.get(key) for key in digests}
    tx.change_source(SourceChange(name, update.status, digests, state.sources.get(name), before))


def load(state: State, source: SourceStatus, objects: Mapping[str, ObservedObject]) -> None:
    """Put objects into the state exactly as they are, for work without a journal."""
    for obj, _ in (in_scope(state, objects) if source.inventory else objects).values():
        state.apply(Change(state.get(obj.kind, obj.name), obj))
    state.apply(SourceChange(source.name, replace(source, observed_at=0.0)))


def in_scope(state: State, objects: Mapping[str, ObservedObject]) -> Mapping[str, ObservedObject]:
    """The objects, without other scopes' hosts and all that is on them."""
    if state.policy.format_version < 2:
        objects = {key: seen for key, seen in objects.items() if _kind(key) not in RESOURCE_KINDS}
    foreign = {
        obj.name
        for obj, _ in objects.values()
        if isinstance(obj, Host) and scope_mismatch(state, obj)
    }
    return _not_on(foreign, objects) if foreign else objects


def slices(items: Sequence[T], size: int = OBJECTS_PER_STEP) -> Iterator[tuple[T, ...]]:
    return (tuple(items[start : start + size]) for start in range(0, len(items), size))


def _not_on(hosts: set[str], objects: Mapping[str, ObservedObject]) -> Mapping[str, ObservedObject]:
    return {key: seen for key, seen in objects.items() if hosts.isdisjoint(_hosts(seen.obj))}


def _without_vms_of_absent_hosts(state: State, dropped: list[str]) -> list[str]:
    """A VM that vanishes along with its host keeps its slot and its failover cover meanwhile."""
    absent = {key.partition("/")[2] for key in dropped if _is_host(key)}.union(state.absent_hosts)
    return [
        key
        for key in dropped
        if not (isinstance(vm := _stored(state, key), Vm) and vm.host in absent)
    ]


def _status(state: State, source: SourceStatus) -> SourceStatus:
    known = state.sources.get(source.name, source)
    if (source.live or source.inventory) and not (known.live or known.inventory):
        return source  # It was retired and its objects are gone, so it has to be loaded afresh.
    return replace(known, live=source.live, inventory=source.inventory)


def _changed(
    state: State,
    objects: Mapping[str, ObservedObject],
    seen: Mapping[str, str],
    at: float,
    now: float,
    *,
    live: bool,
) -> tuple[list[ObservedObject], list[str]]:
    """What to apply, and the keys of edits that come too late to matter."""
    applied, ignored = [], []
    for key, observed in objects.items():
        obj, digest = observed
        if seen.get(key) == digest:
            # A live source knows its hosts better than any earlier event did.
            insists = (
                live
                and isinstance(obj, Host)
                and not is_overtaken(at, _reported_at(state, obj), now)
            )
            if isinstance(obj, PipelineSpec):
                insists = live or not _overridden(state, obj)
            if insists and state.get(obj.kind, obj.name) != obj:
                applied.append(observed)
        elif key in seen and obj.kind in LEDGER_KINDS:
            ignored.append(key)
        else:
            applied.append(observed)
    applied.sort(key=lambda observed: (KINDS.index(observed.obj.kind), observed.obj.name))
    return applied, ignored


def _reported_at(state: State, host: Host) -> float:
    stored = state.hosts.get(host.name)
    return stored.service.at if stored and stored.service else 0


def _overridden(state: State, pipeline: PipelineSpec) -> bool:
    """Whether a live source has a pipeline of this name, which then wins over the file's."""
    key = key_of(pipeline)
    return any(one.live and key in state.digests[one.name] for one in state.sources.values())


def _affected(state: State, applied: Iterable[ObservedObject], dropped: Iterable[str]) -> list[str]:
    instances: set[str] = set()
    for obj, _ in applied:
        if isinstance(obj, Host):
            instances.update(affected_instances(state, state.hosts.get(obj.name), obj))
    for key in filter(_is_host, dropped):
        instances.update(affected_instances(state, _stored(state, key), None))
    return sorted(instances)


def _hosts(obj: Object) -> Iterable[str]:
    if isinstance(obj, Host):
        return (obj.name,)
    return obj.hosts if isinstance(obj, Reservation | Vm | Provider | Topology) else ()


def _kind(key: str) -> str:
    return key.partition("/")[0]


def _is_host(key: str) -> bool:
    return _kind(key) == Host.kind


def _stored(state: State, key: str) -> Object | None:
    kind, _, name = key.partition("/")
    return state.get(kind, name)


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
