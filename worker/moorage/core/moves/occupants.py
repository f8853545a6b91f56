"""Finds the VMs on hosts, and builds the request that moving each would make."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from moorage.core.moves.mobility import mobility
from moorage.engine.state import State
from moorage.model.analysis.moves import UNNAMED_LOAD, Method, Question
from moorage.model.decision import Check
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import MEMORY_MB, VCPU
from moorage.model.ledger.reservation import Hold
from moorage.model.ledger.vm import Vm
from moorage.model.request import Intent, Options, Request, ServerGroup
from moorage.model.resources import NOTHING, Resources, whole_mib
from moorage.model.text import resource_text
from moorage.reservations.running import location, profile_of, stated_group

_ESTIMATED = "Its size is unknown; it is given an equal part of the host's unexplained load."
_UNNAMED = "The inventory names no VMs for this load, so it is moved as one piece."
FORCED = "It is in an affinity group, so its move must be forced."
_NOT_LANDED = "It has not landed yet, but holds room on the host."
_ONE_HOST = Options(max_candidates=1)


class Occupant(NamedTuple):
    request: Request
    size: Resources
    assumptions: tuple[str, ...] = ()
    method: Method = Method.LIVE
    obstacle: str = ""  # Why it cannot be moved.
    commitment: str = ""  # Of a slot.

    @property
    def is_estimated(self) -> bool:
        return _ESTIMATED in self.assumptions or _UNNAMED in self.assumptions


class Occupants:
    """`earlier` has the requests that placed the VMs, where known."""

    def __init__(self, state: State, question: Question, earlier: Mapping[str, Request]) -> None:
        self._state = state
        self._question = question
        self._earlier = earlier
        self._members: dict[str, Counter[str]] = {}
        self._groups: dict[str, tuple[ServerGroup, tuple[str, ...]]] = {}

    def on(self, hosts: Iterable[str]) -> list[Occupant]:
        found: dict[str, Occupant] = {}
        for host in map(self._state.hosts.__getitem__, hosts):
            for vm, assumptions in _sized(self._state, host, self._question.deleted):
                found.setdefault(vm.name, self.of(vm, host, assumptions))
        return list(found.values())

    def of(self, vm: Vm, host: Host, assumptions: tuple[str, ...] = ()) -> Occupant:
        state, question, before = self._state, self._question, self._earlier.get(vm.name)
        if before:
            known = vm.profile.completed_by(before.profile) if vm.profile else before.profile
            vm = replace(vm, profile=known)
        group, guess = self._group(vm, before)
        wanted = before.destination if before else None
        project = vm.project or (before.project if before else "")
        request = Request.of(
            vm.name,
            profile_of(state, vm),
            project=project,
            zone=vm.server.zone or ("" if question.any_zone else host.zone),
            intent=Intent.EVACUATE if question.lost else Intent.LIVE_MIGRATION,
            group=group,
            destination=wanted and replace(wanted, host=""),
            source_host=host.name,
            domain_name=before.domain_name if before else state.domain_name(project),
            ignore_hosts=question.avoid.get(vm.name, ()),
            pipeline=question.pipeline or (before.pipeline if before else ""),
            options=_ONE_HOST,
        )
        method, why, obstacle = mobility(state, vm, request, question, self._partners(request))
        if question.lost:
            method = Method.FORCED if request.policy == Check.AFFINITY else Method.LIVE
            why = obstacle = ""
        notes = (*assumptions, *guess, *[why] * bool(why and not obstacle))
        return Occupant(request, request.demand.size, notes, method, obstacle)

    def _partners(self, request: Request) -> Counter[str]:
        """By host, the other members of its affinity group."""
        if not (request.group and request.policy == Check.AFFINITY):
            return Counter()
        if (key := group_key(request)) not in self._members:
            recorded = self._state.index.vms_in_group[request.group.id]
            names = {request.instance, *request.group.members, *recorded}
            self._members[key] = Counter(filter(None, (location(self._state, n) for n in names)))
        return self._members[key] - Counter([location(self._state, request.instance)])

    def _group(self, vm: Vm, before: Request | None) -> tuple[ServerGroup | None, tuple[str, ...]]:
        if before and before.group:
            return replace(before.group, hosts=None), ()
        if not vm.group:
            return None, ()
        if stated := stated_group(vm):
            return stated, ()
        if vm.group not in self._groups:
            self._groups[vm.group] = group_named(self._state, vm.group)
        return self._groups[vm.group]


def group_key(request: Request) -> str:
    """A request may give a group's members and not its id."""
    group = request.group or ServerGroup()
    return group.id or ",".join(sorted({request.instance, *group.members}))


def tells_more(state: State, request: Request) -> bool:
    """Whether the request that placed a VM restricts its moves more than its record does."""
    vm, wanted = state.vms.get(request.instance) or Vm(""), request.destination
    profile = vm.profile.completed_by(request.profile) if vm.profile else request.profile
    return bool(
        request.pipeline
        or request.domain_name not in {"", state.domain_name(request.project)}
        or (wanted and (wanted.aggregates or wanted.forbidden_aggregates))
        or (request.group and not stated_group(vm))
        or (profile != vm.profile and not profile.is_bare)
    )


def instances_on(state: State, hosts: Collection[str]) -> set[str]:
    return {instance for host in hosts for instance in _vms_on(state, state.hosts[host])}


def staying_mb(state: State, host: str, moving: Collection[str]) -> int:
    """The memory of the host's other VMs."""
    vms = _vms_on(state, state.hosts[host]).values()
    return whole_mib(sum(vm.size.memory for vm in vms if vm.size and vm.name not in moving))


def unexplained_resources(state: State, host: Host, leaving: Collection[Occupant]) -> list[str]:
    """What is in use on the host, besides CPU and memory, that none of its VMs accounts for."""
    used: Counter[str] = Counter()
    for provider in state.tree_of(host.name):
        used.update(provider.usages)
    for one in leaving:
        if one.request.instance in host.instances:
            used -= one.request.demand.resources.totals
    return [resource_text(*one) for one in sorted(used.items()) if one[0] not in {VCPU, MEMORY_MB}]


def _vms_on(state: State, host: Host) -> dict[str, Vm]:
    """The VMs on a host, including those that only have a hold there.

    VMs that have moved away are left out, even if the host still lists them or keeps room for a
    resize.
    """
    vms = {name: Vm(name, host.name) for name in host.instances}
    for name in vms.keys() & state.vms.keys():
        if state.vms[name].host not in {"", host.name} or state.vms[name].has_left:
            del vms[name]
        elif not state.vms[name].host:
            vms[name] = replace(state.vms[name], host=host.name)
    landed = state.index.vms_on[host.name].values()
    vms.update((vm.name, vm) for vm in landed if vm.host == host.name)
    for hold in state.index.reservations_on[host.name].values():
        if isinstance(hold, Hold) and hold.instance:
            # An empty host means that the VM has not landed yet.
            where = host.name if hold.instance in vms else ""
            vms[hold.instance] = Vm(
                hold.instance,
                where,
                hold.size,
                hold.flavor,
                hold.project,
                hold.group,
                profile=hold.profile,
            )
    return vms


def _sized(
    state: State, host: Host, deleted: Collection[str]
) -> Iterator[tuple[Vm, tuple[str, ...]]]:
    vms = {name: vm for name, vm in _vms_on(state, host).items() if name not in deleted}
    unexplained, unknown, departed = host.allocation, [], 0
    for name in host.instances:
        counted = counted_size(state, host, name)
        unexplained = unexplained.beyond(counted)
        departed += name not in vms and counted == NOTHING  # Part of the load is still theirs.
    for name, vm in state.index.resized_on[host.name].items():
        if vm.size_in_allocation and name not in host.instances:
            unexplained = unexplained.beyond(vm.size_in_allocation)
    for name, vm in sorted(vms.items()):
        if size := vm.size or _size_in_slot(state, name):
            yield vm if vm.size else replace(vm, size=size), () if vm.host else (_NOT_LANDED,)
        else:
            unknown.append(vm)
    for vm in unknown:
        part = Resources(*(Fraction(amount, len(unknown) + departed) for amount in unexplained))
        yield replace(vm, size=part), (_ESTIMATED,)
    if unexplained != NOTHING and not (unknown or departed):
        yield Vm(UNNAMED_LOAD + host.name, host.name, unexplained), (_UNNAMED,)


def _size_in_slot(state: State, instance: str) -> Resources | None:
    sizes = (slot.assigned[instance].size for slot in state.index.slots_of_vm[instance].values())
    return next(sizes, None)


def counted_size(state: State, host: Host, instance: str) -> Resources:
    """What a listed VM has of the host's allocation, even if it is leaving or being resized."""
    vm, holds = state.vms.get(instance) or Vm(instance), state.index.holds_of[instance].values()
    held = next((hold.size for hold in holds if host.name in hold.hosts), None)
    size = vm.size or held or _size_in_slot(state, instance) or NOTHING
    if vm.source and vm.source.host == host.name:
        size = vm.source.size.plus(size if vm.host == host.name else NOTHING)
    return size.plus(profile_of(state, vm).demand.overhead) if vm.size else size


def group_named(state: State, name: str) -> tuple[ServerGroup, tuple[str, ...]]:
    """If no member's record gives the policy, guess one that keeps the members as they are."""
    members = state.index.vms_in_group[name].values()
    if stated := next(filter(None, map(stated_group, members)), None):
        return stated, ()
    held = (hold.profile for hold in state.index.holds_in_group[name].values() if hold.profile)
    if profile := next((one for one in held if one.group_policy), None):
        return ServerGroup(name, profile.group_policy, limit=profile.group_limit), ()
    per_host = Counter(vm.host for vm in members if vm.host)
    if per_host.total() < 2:
        return ServerGroup(name), ()
    group = ServerGroup(name, Check.ANTI_AFFINITY, limit=max(per_host.values()))
    group = ServerGroup(name, Check.AFFINITY) if len(per_host) == 1 else group
    guess = f"The policy of group {name} is unknown; where its members are suggests"
    return group, (f"{guess} {group.policy}.",)
