"""The fleet as amounts of room, and its VMs as things that take some.

This leaves out PCI devices, single cells and providers, and the order of moves. So it allows more
than the pipeline does, and a bound that holds here holds for real plans.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from moorage.core.moves.cells import KIB_PER_MIB, claim_on_source, huge_memory_mb
from moorage.core.moves.occupants import Occupant
from moorage.engine.arrays import Mask, Vector
from moorage.engine.candidates import Candidates
from moorage.engine.context import SchedulingContext
from moorage.engine.domains import RULES
from moorage.engine.filters.nova_instances import NumInstances
from moorage.engine.objects.free import DEFAULT_VIEW
from moorage.engine.objects.free_resources import sharing_with
from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.state import State
from moorage.model.decision import UndecidedError
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.provider import MEMORY_MB, PCPU, VCPU
from moorage.model.policy import GENERAL_PIPELINE
from moorage.model.request import INTERNAL, Request
from moorage.model.resources import MIB
from moorage.reservations.trials import on_empty_hosts, trial

CPU, MEMORY = 0, 1  # The first columns of all amounts. Memory is in MiB.
_HUGE_PAGES, _VMS = -2, -1
Amounts = tuple[float, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Item:
    """What moves as one: a VM, a reservation, or the VMs of an affinity group."""

    host: int
    occupants: Sequence[Occupant]
    takes: Amounts
    frees: Amounts
    group: str = ""  # If the plan must look after its server group.
    limit: float = math.inf  # How many of that group one host may have.

    @property
    def request(self) -> Request:
        return self.occupants[0].request


class Step(NamedTuple):
    item: Item
    destination: int


class Problem:
    """Hosts are numbers here. Their items are found when they are first needed."""

    def __init__(
        self,
        state: State,
        now: float,
        hosts: list[str],
        items_of: Callable[["Problem", int], list[Item]],
    ) -> None:
        self.state, self.now, self.hosts = state, now, hosts
        self.number = {name: at for at, name in enumerate(hosts)}
        self._candidates = Candidates(state.fleet)
        self.rows = self._candidates.positions(hosts)
        classes = set(state.fleet.facets.values("class")) - {MEMORY_MB}
        self._classes = sorted(classes if PCPU in classes else classes - {VCPU})
        self.room = self._room()
        self.masks: list[Mask] = []
        self._items_of = items_of
        self._items: dict[int, list[Item]] = {}
        self._amounts: dict[Hashable, Amounts] = {}
        self._mask_of_shape: dict[Hashable, int] = {}
        self._mask_of_item: dict[Item, int] = {}
        self._mask_numbers: dict[bytes, int] = {}
        self._members: dict[str, Counter[int]] = {}
        self._on_empty_hosts = on_empty_hosts(state)
        self.in_service = np.array([not state.hosts[name].faults for name in hosts], dtype=bool)

    def items(self, host: int) -> list[Item]:
        if host not in self._items:
            self._items[host] = self._items_of(self, host)
        return self._items[host]

    def amounts(self, request: Request) -> Amounts:
        demand = request.demand
        key = demand.size, demand.resources, request.intent in INTERNAL
        if key not in self._amounts:
            totals = demand.resources.totals
            size = float(demand.size.cpu), float(demand.size.memory / MIB)
            huge, vms = huge_memory_mb(demand.resources.guest), 1 - key[-1]
            self._amounts[key] = *size, *(totals[name] for name in self._classes), huge, vms
        return self._amounts[key]

    def freed_by(self, request: Request) -> Amounts:
        """What its host is sure to get back when the VM leaves."""
        amounts = self.amounts(request)
        kept = [CPU, MEMORY] * bool(self.state.index.slots_of_vm[request.instance])
        if request.demand.resources.guest and claim_on_source(self.state, request) is None:
            kept += [len(amounts) + _HUGE_PAGES]
            kept += [2 + self._classes.index(PCPU)] if PCPU in self._classes else []
        return tuple(0 if at in kept else n for at, n in enumerate(amounts)) if kept else amounts

    def mask_of(self, item: Item) -> int:
        """Which of `masks` has the hosts that would take the item if they were empty."""
        if item not in self._mask_of_item:
            numbers = {self._mask_of_request(one.request) for one in item.occupants}
            both = np.logical_and.reduce([self.masks[number] for number in numbers])
            self._mask_of_item[item] = min(numbers) if len(numbers) == 1 else self._numbered(both)
        return self._mask_of_item[item]

    def members(self, group: str, request: Request) -> Counter[int]:
        """Where the members of the request's group run or are held. -1 is any other host."""
        if group not in self._members:
            run = SchedulingContext(self.state, request, self._candidates, self.now)
            counts = self._members[group] = Counter()
            for host, count in run.member_counts.items():
                counts[self.number.get(host, -1)] += count
        return self._members[group]

    def filtered(self, request: Request) -> Evaluation | None:
        """The filters' results on empty hosts. None if its pipeline cannot run."""
        alone = replace(request, group=None, options=self._on_empty_hosts)
        try:
            name = alone.pipeline or RULES[alone.domain].default_pipeline(self.state, alone)
            return trial(self.state, replace(alone, pipeline=name), self.now, weigh=False)
        except (InvalidInputError, UndecidedError):
            return None

    def _mask_of_request(self, request: Request) -> int:
        source = self.state.hosts[request.source_host]
        topology = self.state.topologies.get(source.name)
        like_source = source.cpu_arch, source.cpu_modes, source.features, source.devices
        shape = shape_of(request), like_source, topology and topology.nova_cell
        if shape not in self._mask_of_shape:
            allowed = self._candidates.none()
            if evaluation := self.filtered(request):
                allowed[evaluation.survivors] = True
            self._mask_of_shape[shape] = self._numbered(allowed[self.rows] & self.in_service)
        return self._mask_of_shape[shape]

    def _numbered(self, mask: Mask) -> int:
        number = self._mask_numbers.setdefault(np.packbits(mask).tobytes(), len(self.masks))
        if number == len(self.masks):
            self.masks.append(mask)
        return number

    def _room(self) -> Vector:
        """By host: CPU, memory, the other classes, huge pages and VMs. Unknown is unlimited."""
        state = self.state
        room = np.full((len(self.hosts), len(self._classes) + 4), np.inf)
        room[:, :2] = (state.fleet.free()[:, self.rows] / [[1], [MIB]]).T
        for at, name in enumerate(self.hosts if self._classes else ()):
            host, free = state.hosts[name], Counter[str]()
            for (_, resource), amount in state.resources.free(host, DEFAULT_VIEW).room.items():
                free[resource] += amount
            shared = {key for one in sharing_with(state, host) for key in one.inventories}
            for column, resource in enumerate(self._classes, start=2):
                if resource in free and resource not in shared:
                    room[at, column] = free[resource]
        for name in state.topologies.keys() & self.number if state.resource_rules.numa else ():
            cells = state.resources.free(state.hosts[name], DEFAULT_VIEW).cells
            free_kb = (
                max(p.total - p.used, 0) * p.size_kb for cell in cells for p in cell.pages[1:]
            )
            room[self.number[name], _HUGE_PAGES] = sum(free_kb) // KIB_PER_MIB
        spec = state.pipelines.get(state.pipeline_for(GENERAL_PIPELINE))
        run = SchedulingContext(state, Request(""), self._candidates, self.now)
        for step in state.pipeline(spec).filters if spec else ():
            if type(step) is NumInstances:
                room[:, _VMS] = np.maximum(step.spare(run)[self.rows], 0)
        return room


def shape_of(request: Request) -> Hashable:
    """Equal for requests that the filters treat alike, apart from their group and source."""
    flavor = request.flavor
    return (
        (flavor.name, request.demand.size, request.demand.resources, *flavor.extra_specs.items()),
        (request.image, request.hints, request.project, request.domain_name, request.zone),
        (request.intent, request.pipeline, request.destination, request.ignore_hosts),
    )


class Draft:
    """The problem after some steps."""

    def __init__(self, problem: Problem, steps: Iterable[Step] = ()) -> None:
        self.problem = problem
        self.room = problem.room.copy()
        self.steps: list[Step] = []
        self.moved: set[Item] = set()
        self.arrivals: defaultdict[int, list[Item]] = defaultdict(list)
        self._joined: Counter[tuple[str, int]] = Counter()
        for step in steps:
            self.take(step)

    def take(self, step: Step) -> None:
        item, destination = step
        self.steps.append(step)
        self.moved.add(item)
        self.arrivals[destination].append(item)
        self.room[item.host] += item.frees
        self.room[destination] -= item.takes
        self._joined[item.group, item.host] -= 1
        self._joined[item.group, destination] += 1

    def items(self, host: int) -> list[Item]:
        """Those that may still leave the host. No item moves twice."""
        return [item for item in self.problem.items(host) if item not in self.moved]

    def members(self, group: str, request: Request, host: int) -> int:
        return self.problem.members(group, request)[host] + self._joined[group, host]

    def allows(self, step: Step) -> bool:
        item, host = step
        is_crowded = item.group and self.members(item.group, item.request, host) >= item.limit
        return not is_crowded and self.has_room(host, item.takes)

    def has_room(self, host: int, amounts: Amounts) -> bool:
        return all(
            free >= need for free, need in zip(self.room[host], amounts, strict=True) if need
        )


def fit_counts(room: Vector, amounts: Amounts) -> Vector:
    """How many times each host has these amounts, with the fraction. Its last axis is by column."""
    # Column by column, which is ten times as fast as one reduction along the short axis.
    shares = (room[..., column] / amount for column, amount in enumerate(amounts) if amount > 0)
    counts: Vector = reduce(np.minimum, shares, np.full(room.shape[:-1], 1e9))
    return counts
