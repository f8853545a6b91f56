"""Tracks the VMs that a replay places on a different host than the capture did.

The capture keeps reporting such a VM on its real host: Nova's events name that host, and the
inventory lists the VM there. Applied unchanged, those reports would undo every changed decision and
overbook hosts. So they are redirected to the host that the replay chose.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

from moorage.engine.state import State
from moorage.model.analysis.traffic import Recorded
from moorage.model.decision import Decision, Outcome
from moorage.model.domain import NOVA
from moorage.model.events import Arrival, Claimed, Deleted, Event, Landed, Left, Noted, Released
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import Provider
from moorage.model.ledger.reservation import Hold
from moorage.model.ledger.vm import Vm
from moorage.model.objects import Object
from moorage.model.request import Request
from moorage.model.resources import Resources

_NOWHERE = ""


@dataclass
class _DivergedVm:
    size: Resources
    amounts: Counter[str]  # By resource class.
    target: str  # The host of its newest decision in the replay.
    routes: dict[str, str] = field(default_factory=dict)  # From the real host to the replay's host.
    listed_on: set[str] = field(default_factory=set)  # The real hosts that list it.
    over: bool = False


class DivergedVms:
    def __init__(self, state: State) -> None:
        self._state = state
        self._diverged: dict[str, _DivergedVm] = {}
        self._listed: dict[str, set[str]] = {}  # By real host.

    def __len__(self) -> int:
        return len(self._diverged)

    def covers(self, obj: Object) -> bool:
        """Whether this hold or VM record belongs to a diverged VM, so the replay maintains it."""
        if isinstance(obj, Hold):
            return obj.instance in self._diverged
        return isinstance(obj, Vm) and obj.name in self._diverged

    def note(self, decision: Decision, recorded: Recorded) -> None:
        request = decision.request
        if request is None or request.domain != NOVA.name or not request.touches_holds:
            return
        theirs = recorded.host if recorded.outcome == Outcome.PLACED else None
        ours = decision.host if decision.outcome == Outcome.PLACED else None
        if ours == theirs and request.instance not in self._diverged:
            return
        # If the replay refuses a move, the VM stays where it is.
        target = ours or next(iter(self._state.hosts_running(request.instance)), _NOWHERE)
        diverged = self._diverged.setdefault(
            request.instance, _DivergedVm(request.demand.size, Counter(), target)
        )
        diverged.size, diverged.target, diverged.over = request.demand.size, target, False
        diverged.amounts = request.demand.resources.totals
        if theirs:
            diverged.routes[theirs] = target

    def request(self, request: Request) -> Request:
        if not self._diverged:
            return request
        request = request.unvetted()  # Nova vetted the real cloud, and this one differs.
        group = request.group
        if group and group.hosts and not self._diverged.keys().isdisjoint(group.members):
            request = replace(request, group=replace(group, hosts=None))
        if diverged := self._diverged.get(request.instance):
            route = diverged.routes.get
            return replace(
                request,
                source_host=route(request.source_host, request.source_host),
                ignore_hosts=tuple(route(host) or host for host in request.ignore_hosts),
            )
        return request

    def event(self, event: Event) -> Event:
        instance = getattr(event, "instance", "")
        diverged = self._diverged.get(instance)
        if diverged is None:
            return event
        if isinstance(event, Deleted):
            self._end(instance)
        if not isinstance(event, Landed | Left | Claimed | Released) or not event.host:
            return event
        is_new = event.host not in self._state.hosts_running(instance)
        if isinstance(event, Landed | Claimed) and is_new:
            diverged.routes.setdefault(event.host, diverged.target)  # Nova used an alternate.
        host = diverged.routes.get(event.host, event.host)
        # The VM moved in reality, but both ends of the move map to one host in the replay.
        others = (ours for real, ours in diverged.routes.items() if real != event.host)
        stays = isinstance(event, Left) and host == diverged.target and host in others
        if host == _NOWHERE or stays:
            return Noted("A report of a placement that this replay did not make")
        return replace(event, host=host)

    def relist(self, host: Host) -> tuple[Host, list[Event]]:
        """Remove diverged VMs from a host's list, and return events for those that came or left."""
        before = self._listed.pop(host.name, set())
        away = {
            instance
            for instance in self._diverged.keys() & host.instances
            if host.name in self._diverged[instance].routes
        }
        events = [
            *(event for one in sorted(away - before) for event in self._arrival(one, host.name)),
            *(event for one in sorted(before - away) for event in self._departure(one, host.name)),
        ]
        if not away:
            return host, events
        self._listed[host.name] = away
        allocation = host.allocation
        for instance in away:
            allocation = allocation.beyond(self._diverged[instance].size)
        return replace(host, instances=host.instances - away, allocation=allocation), events

    def recount(self, provider: Provider) -> Provider:
        """Take the diverged VMs out of a provider's usage, as `relist` does for its host.

        The capture does not say which device a VM got, so the host's first that has any gives way.
        """
        away: Counter[str] = Counter()
        for instance in self._listed.get(provider.host, set()) & self._diverged.keys():
            away += self._diverged[instance].amounts
        for other in self._state.tree_of(provider.host):
            if other.parent and other.name < provider.name:
                away = Counter(
                    {name: n for name, n in away.items() if name not in other.inventories}
                )
        return replace(provider, usages=dict(Counter(provider.usages) - away)) if away else provider

    def expired(self, now: float) -> list[Event]:
        """Release the diverged VMs' expired holds. The capture only records its own expiries."""
        due = self._state.index.expiries.due(now) if self._diverged else ()
        instances = dict.fromkeys(hold.instance for hold in due if self.covers(hold))
        for instance in instances:
            if not self._diverged[instance].routes:
                self._end(instance)  # It was refused in reality, so no report will follow.
        return [Released(instance) for instance in instances]

    def _arrival(self, instance: str, host: str) -> list[Event]:
        diverged = self._diverged[instance]
        diverged.listed_on.add(host)
        target = diverged.routes[host]
        return [Landed(instance, target, Arrival.RUNNING, diverged.size)] if target else []

    def _departure(self, instance: str, host: str) -> list[Event]:
        diverged = self._diverged[instance]
        diverged.listed_on.discard(host)
        target = diverged.routes[host]
        if diverged.over:
            self._end(instance)
            return []
        stays = any(diverged.routes[other] == target for other in diverged.listed_on)
        return [Left(instance, target)] if target and not stays else []

    def _end(self, instance: str) -> None:
        self._diverged[instance].over = True
        if not self._diverged[instance].listed_on:
            del self._diverged[instance]
