"""No broken server group, no overfull host, and no VM outside its zone or aggregate."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from moorage.core.moves.flows import Flows
from moorage.core.moves.goals.base import Objective
from moorage.core.moves.occupants import Occupant, group_key
from moorage.core.moves.problem import Draft, Item, Problem, shape_of
from moorage.core.moves.program import Terms
from moorage.engine.filters import extra_specs, hardware, location, nova_images, tenancy
from moorage.engine.filters import nova_instances as instances
from moorage.engine.filters import nova_prefilters as prefilters
from moorage.engine.wording import group_text
from moorage.model.decision import Check
from moorage.model.request import Request
from moorage.model.text import count_text, list_text

# The filters that say where a VM belongs, as opposed to where there is room or where it can go.
_BELONGING = (
    location.CorrectZone,
    location.RequestedDestination,
    hardware.HasRequestedTraits,
    extra_specs.AggregateExtraSpecs,
    nova_images.AggregateImageIsolation,
    prefilters.IsolatedAggregates,
    instances.AggregateTypeAffinity,
)
_OF_PROJECTS = (tenancy.AllowedProjects, tenancy.AggregateMetadata, prefilters.TenantAggregates)


class Violation(NamedTuple):
    hosts: Collection[int]
    weight: int  # The VMs that are in the wrong place. An overfull host counts as one.
    text: str


class Repair(Objective):
    def __init__(
        self, problem: Problem, max_moves: int, occupants: Mapping[int, list[Occupant]]
    ) -> None:
        super().__init__(problem, max_moves)
        everyone = [one.request for some in occupants.values() for one in some]
        # Without a record we cannot tell where a VM belongs.
        recorded = [one for one in everyone if one.instance in problem.state.vms]
        self._misplaced = dict(_misplaced(problem, recorded))
        hard = {Check.AFFINITY, Check.ANTI_AFFINITY}
        groups = {group_key(one): one for one in everyone if one.policy in hard}
        start = Draft(problem)
        self._broken = {
            name: request
            for name, request in groups.items()
            if any(self._of_group(start, name, request))
        }
        self.groups = self._broken.keys()
        gathered = (name for name, one in groups.items() if one.policy == Check.AFFINITY)
        if split := [name for name in gathered if problem.members(name, groups[name])[-1]]:
            text = f"Affinity group {list_text(split, 3)} also has members on hosts that were not"
            self.warnings.append(f"{text} chosen or are down, and those are not counted.")
        # A host that does not report its capacity has no room, but is not overfull.
        known = [None not in problem.state.hosts[name].capacity for name in problem.hosts]
        self._overfull = np.flatnonzero(
            (problem.room < 0).any(axis=1) & np.array(known, dtype=bool)
        ).tolist()
        self._now = self.violations(start)

    def violations(self, draft: Draft) -> list[Violation]:
        problem, moved = self.problem, {item.request.instance for item in draft.moved}
        found = [
            Violation([host], 1, f"{problem.hosts[host]} is overfull.")
            for host in self._overfull
            if (draft.room[host] < 0).any()
        ]
        found += (one for instance, one in self._misplaced.items() if instance not in moved)
        for name, request in self._broken.items():
            found += self._of_group(draft, name, request)
        return found

    def value(self, draft: Draft) -> int:
        return -sum(one.weight for one in self.violations(draft))

    def bound(self) -> int:
        # One move mends at most its VM's place, its group and its host.
        kinds = bool(self._misplaced) + bool(self._broken) + bool(self._overfull)
        return min(self.max_moves * kinds - sum(one.weight for one in self._now), 0)

    def tag(self, item: Item) -> Hashable:
        return item.request.instance in self._misplaced

    def sources(self) -> list[int]:
        return list(dict.fromkeys(host for one in self._now for host in one.hosts))

    def constrain(self, flows: Flows) -> tuple[Terms, int]:
        terms: Terms = [(flows.mended[at], 1) for at in self._overfull if at in flows.mended]
        for host in flows.hosts:
            terms += flows.departures(host, lambda kind: bool(kind.tag))
        for name, request in self._broken.items():
            mend = self._gather if request.policy == Check.AFFINITY else self._spread
            terms += mend(flows, name, request)
        return terms, self.value(flows.draft)

    def reasons(self, final: Draft) -> Iterator[str]:
        start = Draft(self.problem)
        return (self._reason(item, start) for item, _ in final.steps)

    def _reason(self, item: Item, start: Draft) -> str:
        request = item.request
        if request.instance in self._misplaced:
            return self._misplaced[request.instance].text
        if item.group in self._broken:
            for one in self._of_group(start, item.group, request):
                if item.host in one.hosts:
                    return one.text
        return f"{request.source_host} is overfull." if item.host in self._overfull else ""

    def _members(self, draft: Draft, name: str, request: Request) -> dict[int, int]:
        hosts = {*self.problem.members(name, request)} - {-1}
        hosts.update(at for item, at in draft.steps if item.group == name)
        return {at: count for at in sorted(hosts) if (count := draft.members(name, request, at))}

    def _of_group(self, draft: Draft, name: str, request: Request) -> Iterator[Violation]:
        members, hosts = self._members(draft, name, request), self.problem.hosts
        group = group_text(request.policy, request.group.id if request.group else "")
        if request.policy == Check.AFFINITY:
            if len(members) > 1:
                text = f"The {group} is split over {list_text([hosts[at] for at in members], 3)}."
                yield Violation(members, sum(members.values()) - max(members.values()), text)
            return
        for host, count in members.items():
            if (excess := count - _limit(request)) > 0:
                text = f"{hosts[host]} has {count_text(count, 'member')} of {group}."
                yield Violation([host], excess, text)

    def _spread(self, flows: Flows, name: str, request: Request) -> Iterator[tuple[int, float]]:
        for host, count in self._members(flows.draft, name, request).items():
            if count > _limit(request):
                mended = flows.program.variable(count - _limit(request))
                left = flows.departures(host, lambda kind: -(kind.group == name))
                flows.program.at_most([(mended, 1), *left], 0)
                yield mended, 1

    def _gather(self, flows: Flows, name: str, request: Request) -> Iterator[tuple[int, float]]:
        """Choose one of the group's hosts. Members may only move there."""
        program, members = flows.program, self._members(flows.draft, name, request)
        chosen = {host: program.variable(1) for host in members}
        program.equal([(variable, 1) for variable in chosen.values()], 1)
        for host in flows.hosts:
            arrivals = flows.arrivals(host, lambda kind: kind.group == name)
            if host in chosen:
                total = sum(members.values())
                program.at_most([*arrivals, (chosen[host], -total)], 0)
                left = flows.departures(host, lambda kind: kind.group == name)
                program.at_most([*left, (chosen[host], total)], total)
                yield from arrivals
            else:
                program.at_most(arrivals, 0)
        largest = max(members.values())
        yield from ((chosen[host], count - largest) for host, count in members.items())


def _limit(request: Request) -> int:
    return request.group.limit if request.group else 1


def _misplaced(problem: Problem, requests: list[Request]) -> Iterator[tuple[str, Violation]]:
    alike: dict[Hashable, list[Request]] = defaultdict(list)
    for request in requests:
        alike[shape_of(request)].append(request)
    for some in alike.values():
        if (evaluation := problem.filtered(some[0])) is None:
            continue
        run, kinds = evaluation.run, _BELONGING + (_OF_PROJECTS if some[0].project else ())
        rules = [
            (step, keeps)
            for step, keeps, _ in evaluation.filtered
            if keeps is not None and isinstance(step, kinds)
        ]
        for request in some:
            host = request.source_host
            at = run.candidates.position[host]
            if step := next((step for step, keeps in rules if not keeps[at]), None):
                text = f"{request.instance} does not belong on {host}: {step.verdict(run, host)}."
                yield request.instance, Violation([problem.number[host]], 1, text)
