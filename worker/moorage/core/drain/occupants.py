"""Finds the VMs that must leave the hosts, and builds a request for each."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from moorage.engine.state import State
from moorage.model.analysis.drain import Question
from moorage.model.decision import Check
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.host import Host
from moorage.model.inventory.provider import MEMORY_MB, VCPU
from moorage.model.ledger.reservation import Hold
from moorage.model.ledger.vm import Vm
from moorage.model.request import Intent, Options, Request, ServerGroup
from moorage.model.resources import NOTHING, Resources
from moorage.model.text import list_text, resource_text, unknown_text
from moorage.reservations.running import profile_of

_ESTIMATED = "Its size is unknown; it is given an equal part of the host's unexplained load."
_UNNAMED = "The inventory names no VMs for this load, so it is moved as one piece."
_COLD = "It has PCI devices, so it may need a cold migration."
_NOT_LANDED = "It has not landed yet, but holds room on the host."


class Occupant(NamedTuple):
    request: Request
    assumptions: tuple[str, ...]


def chosen_hosts(state: State, question: Question) -> list[str]:
    for name in question.hosts:
        if name not in state.hosts:
            raise InvalidInputError(unknown_text("host", name, state.hosts))
    zone, labels = question.zone, question.labels
    if not (zone or labels):
        if not question.hosts:
            raise InvalidInputError("name the hosts, or give a zone or a label")
        return sorted(set(question.hosts))
    if zone and zone not in (zones := state.fleet.facets.values("zone")):
        raise InvalidInputError(unknown_text("zone", zone, zones))
    matching = {
        name
        for name, host in state.hosts.items()
        if zone in {"", host.zone} and labels.items() <= host.labels.items()
    }
    if not matching:
        wanted = list_text([f"{key}={value}" for key, value in labels.items()])
        raise InvalidInputError(f"no host {f'in {zone} ' if zone else ''}has the labels {wanted}")
    return sorted(matching.union(question.hosts))


def instances_on(state: State, hosts: Collection[str]) -> set[str]:
    return {instance for host in hosts for instance in _vms_on(state, state.hosts[host])}


def occupants(
    state: State, hosts: Collection[str], question: Question, earlier: Mapping[str, Request]
) -> list[Occupant]:
    """The VMs on these hosts. `earlier` has the requests that placed them, where known."""
    found: dict[str, Occupant] = {}
    for name in hosts:
        host = state.hosts[name]
        for vm, assumptions in _sized(state, host):
            request, guesses = _occupant(state, vm, host, question, earlier.get(vm.name))
            found.setdefault(vm.name, Occupant(request, assumptions + guesses))
    return list(found.values())


def unexplained_resources(state: State, host: Host, leaving: Collection[Occupant]) -> list[str]:
    """What is in use on the host, besides CPU and memory, that none of its VMs accounts for."""
    used: Counter[str] = Counter()
    for provider in state.tree_of(host.name):
        used.update(provider.usages)
    for request, _ in leaving:
        if request.instance in host.instances:
            used -= request.demand.resources.totals
    return [resource_text(*one) for one in sorted(used.items()) if one[0] not in {VCPU, MEMORY_MB}]


def _vms_on(state: State, host: Host) -> dict[str, Vm]:
    """The VMs on a host, including those that only have a hold there.

    VMs that have moved away are left out, even if the host still lists them or keeps room for a
    resize.
    """
    vms = {name: Vm(name, host.name) for name in host.instances}
    for name in vms.keys() & state.vms.keys():
        if state.vms[name].host not in {"", host.name}:
            del vms[name]
        else:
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


def _sized(state: State, host: Host) -> Iterator[tuple[Vm, tuple[str, ...]]]:
    vms, unexplained, unknown = _vms_on(state, host), host.allocation, []
    for name in host.instances:
        unexplained = unexplained.beyond(_counted_size(state, host, name))
    for name, vm in sorted(vms.items()):
        if size := vm.size or _size_in_slot(state, name):
            yield replace(vm, size=size), () if vm.host else (_NOT_LANDED,)
        else:
            unknown.append(vm)
    for vm in unknown:
        part = Resources(*(Fraction(amount) / len(unknown) for amount in unexplained))
        yield replace(vm, size=part), (_ESTIMATED,)
    if unexplained != NOTHING and not unknown:
        yield Vm(f"load of {host.name}", host.name, unexplained), (_UNNAMED,)


def _size_in_slot(state: State, instance: str) -> Resources | None:
    sizes = (slot.assigned[instance].size for slot in state.index.slots_of_vm[instance].values())
    return next(sizes, None)


def _counted_size(state: State, host: Host, instance: str) -> Resources:
    """What a listed VM has of the host's allocation, even if it is leaving or being resized."""
    vm, holds = state.vms.get(instance) or Vm(instance), state.index.holds_of[instance].values()
    held = next((hold.size for hold in holds if host.name in hold.hosts), None)
    size = vm.size or held or _size_in_slot(state, instance) or NOTHING
    if vm.source and vm.source.host == host.name:
        size = vm.source.size.plus(size if vm.host == host.name else NOTHING)
    return size.plus(profile_of(state, vm).demand.overhead) if vm.size else size


def _occupant(
    state: State, vm: Vm, host: Host, question: Question, before: Request | None
) -> Occupant:
    asked = before.profile if before else None
    known = vm.profile.completed_by(asked) if vm.profile else asked
    profile = profile_of(state, replace(vm, profile=known))
    group, assumptions = None, tuple[str, ...]()
    if before and before.group:
        group = replace(before.group, hosts=None)
    elif vm.group and profile.group_policy:
        group = ServerGroup(vm.group, profile.group_policy, limit=profile.group_limit)
    elif vm.group and (group := _guessed_group(state, vm.group)).policy:
        guess = f"The policy of group {group.id} is unknown; where its members are suggests"
        assumptions = (f"{guess} {group.policy}.",)
    if profile.demand.resources.devices and not question.lost:
        assumptions += (_COLD,)
    wanted = before.destination if before else None
    request = Request.of(
        vm.name,
        profile,
        project=vm.project or (before.project if before else ""),
        zone="" if question.any_zone else host.zone,
        intent=Intent.EVACUATE if question.lost else Intent.LIVE_MIGRATION,
        group=group,
        destination=wanted and replace(wanted, host=""),
        source_host=host.name,
        domain_name=before.domain_name if before else "",
        pipeline=question.pipeline or (before.pipeline if before else ""),
        options=Options(max_candidates=1),
    )
    return Occupant(request, assumptions)


def _guessed_group(state: State, name: str) -> ServerGroup:
    """Guess a policy that keeps the members as they are. A fleet file may not give it."""
    per_host = Counter(vm.host for vm in state.index.vms_in_group[name].values() if vm.host)
    if per_host.total() < 2:
        return ServerGroup(name)
    if len(per_host) == 1:
        return ServerGroup(name, Check.AFFINITY)
    return ServerGroup(name, Check.ANTI_AFFINITY, limit=max(per_host.values()))
