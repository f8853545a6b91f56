"""Counts how many VMs of one flavor fit in one zone."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moorage.engine.arrays import Positions
from moorage.engine.columns.facets import HAS_PROVIDERS
from moorage.engine.filters.nova_instances import NumInstances
from moorage.engine.objects.free import CapacityView
from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.resource_check import ResourceCheck
from moorage.engine.resources.wording import page_text
from moorage.engine.state import State
from moorage.engine.wording import worded
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.provider import MEMORY_MB, VCPU
from moorage.model.ledger.capacity import FlavorCapacity
from moorage.model.reason import Reason
from moorage.model.request import Intent, Options, Request
from moorage.model.text import count_text, cpu_text, memory_text, resource_name
from moorage.reservations.trials import on_empty_hosts, trial, warnings_of, why_no_host

PROBE_PROJECT = "cortex-capacity-probe"

_MAX_PER_HOST = 100_000  # For a flavor that takes neither CPU nor memory.
_MAX_SAMPLED = 50


class Offer(NamedTuple):
    """The hosts that a probe returned, as rows of the fleet, and the free capacity of each."""

    evaluation: Evaluation
    rows: Positions
    room: NDArray[np.int64]  # Cores (row 0) and bytes (row 1).
    slots: NDArray[np.int64]


class Prober:
    """Runs capacity probes. An instance is valid only until the state changes."""

    def __init__(self, state: State, now: float) -> None:
        self._state = state
        self._now = now
        self._empty = on_empty_hosts(state)

    def total(self, flavor: Flavor, zone: str) -> Offer:
        return self._probe(flavor, zone, self._state.policy.capacity_total_pipeline, self._empty)

    def placeable(self, flavor: Flavor, zone: str) -> Offer:
        pipeline = self._state.policy.capacity_placeable_pipeline
        return self._probe(flavor, zone, pipeline, Options(read_only=True))

    def figures(self, flavor: Flavor, zone: str) -> FlavorCapacity:
        total, placeable = self.total(flavor, zone), self.placeable(flavor, zone)
        counted = placeable.evaluation.run.candidates.names_of(placeable.rows[placeable.slots > 0])
        return FlavorCapacity(
            flavor.name,
            int(total.slots.sum()),
            int(np.count_nonzero(total.slots)),
            int(placeable.slots.sum()),
            int(np.count_nonzero(placeable.slots)),
            *_limiting_resource(flavor, total, placeable),
            tuple(warnings_of(placeable.evaluation, counted)),
        )

    def _probe(self, flavor: Flavor, zone: str, pipeline: str, options: Options) -> Offer:
        request = Request(
            "capacity-probe",
            flavor,
            PROBE_PROJECT,
            zone,
            Intent.CAPACITY_PROBE,
            pipeline=pipeline,
            options=options,
        )
        evaluation = trial(self._state, request, self._now, weigh=False)
        run, rows = evaluation.run, evaluation.survivors
        # Filter by zone here too. A pipeline without the zone filter would otherwise count a host
        # in every zone.
        zones = [zone] if zone else self._state.fleet.facets.values("zone")
        rows = rows[run.candidates.having_any("zone", zones)[rows] == bool(zone)]
        room = _room(evaluation, options)
        slots = _by_size(evaluation, room, rows)
        if (check := _resource_check(evaluation, options)) is not None:
            slots = check.counts(slots)
        for step in evaluation.pipeline.filters:
            if type(step) is NumInstances:
                slots = np.minimum(slots, np.maximum(step.spare(run), 0).astype(np.int64))
        return Offer(evaluation, rows, room[:, rows], slots[rows])


def _view(evaluation: Evaluation, options: Options) -> CapacityView:
    ignored, hidden = frozenset(options.ignored_reservation_types), evaluation.run.hidden_holds
    return CapacityView(options.assume_empty_hosts, ignored, hidden_holds=hidden)


def _room(evaluation: Evaluation, options: Options) -> NDArray[np.int64]:
    return np.maximum(evaluation.run.free(_view(evaluation, options)), 0)


def _resource_check(evaluation: Evaluation, options: Options) -> ResourceCheck | None:
    run, rules = evaluation.run, evaluation.pipeline.resource_rules
    if not run.world.has_described_hosts:
        return None
    return ResourceCheck(run, _view(evaluation, options), rules or run.world.resource_rules)


def _by_size(evaluation: Evaluation, room: NDArray[np.int64], rows: Positions) -> NDArray[np.int64]:
    """How many each candidate takes by CPU and memory. Zero for those that are not in `rows`."""
    request, candidates = evaluation.run.request, evaluation.run.candidates
    fits, slots = _fits(request.flavor, room), np.zeros(candidates.size, dtype=np.int64)
    for row, amount in enumerate(request.demand.size):
        if not amount:  # Its providers say how many fit.
            fits[row, candidates.tagged(HAS_PROVIDERS)] = _MAX_PER_HOST
    slots[rows] = fits.min(axis=0)[rows]
    return slots


def _other_limit(placeable: Offer, rows: Positions) -> tuple[str, str] | None:
    """What runs out first, if on half of the hosts or more that is neither CPU nor memory."""
    evaluation, run = placeable.evaluation, placeable.evaluation.run
    by_size = _by_size(evaluation, _room(evaluation, Options()), rows)
    slots = np.zeros_like(by_size)
    slots[placeable.rows] = placeable.slots
    limited = np.flatnonzero(slots < by_size)
    if 2 * len(limited) < len(rows):
        return None
    check, limits = _resource_check(evaluation, Options()), dict[tuple[str, str], list[str]]()
    for at in limited[:_MAX_SAMPLED]:
        host = run.candidates.names[at]
        if reason := check and check.stopper(host, int(slots[at]) + 1):
            limits.setdefault(_limit_of(reason), []).append(f"Take {host}: {worded([reason])}.")
    hosts = f"{len(limited):,} of {count_text(len(rows), 'suitable host')}"
    if not limits:
        steps = (step for step in evaluation.pipeline.filters if type(step) is NumInstances)
        at_most = next(steps, None)
        return (at_most.name, f"The limit is {at_most.option}, on {hosts}.") if at_most else None
    (code, noun), examples = max(limits.items(), key=lambda item: len(item[1]))
    example = "" if slots.any() else f" {examples[0]}"
    return code, f"The limit is {noun}, on {hosts}.{example}"


def _limit_of(reason: Reason) -> tuple[str, str]:
    if resource := reason.values.get("resource"):
        return {VCPU: "cores", MEMORY_MB: "memory"}.get(resource, resource), resource_name(resource)
    if alias := reason.values.get("alias"):
        return "pci", f"PCI alias {alias}"
    if reason.values.get("what") == "pages":
        return "numa", page_text(reason.values["guest"].page_size)
    is_numa = "cells" in reason.values
    return ("numa", "room in NUMA cells") if is_numa else ("providers", "room on child providers")


def _fits(flavor: Flavor, room: NDArray[np.int64]) -> NDArray[np.int64]:
    return room // np.array([[flavor.size.cpu], [flavor.size.memory]], dtype=np.int64)


def _limiting_resource(flavor: Flavor, total: Offer, placeable: Offer) -> tuple[str, str]:
    """The resource that runs out first on most hosts that could take the flavor when empty."""
    rows = np.union1d(total.rows, placeable.rows)
    if not len(rows):
        if len(total.evaluation.survivors):
            return "filter_correct_az", "No suitable host is in this zone."
        return why_no_host(total.evaluation)
    if found := _other_limit(placeable, rows):
        return found
    room = _room(placeable.evaluation, Options())[:, rows]
    by_cores, by_memory = fits = _fits(flavor, room)
    cores, memory = int((by_cores < by_memory).sum()), int((by_memory < by_cores).sum())
    hosts = count_text(len(rows), "suitable host")
    if cores == memory == 0:
        return "both", f"Memory and vCPUs run out together on {hosts}."
    if cores == memory:
        return "both", f"Of {hosts}, memory runs out first on {memory:,} and vCPUs on {cores:,}."
    slots = fits.min(axis=0)
    if memory > cores:
        spare = sum((room[0] - slots * int(flavor.size.cpu))[by_memory < by_cores].tolist())
        text = f"Memory runs out first on {memory:,} of {hosts}, with {cpu_text(spare)} to spare."
        return "memory", text
    spare = sum((room[1] - slots * int(flavor.size.memory))[by_cores < by_memory].tolist())
    left = memory_text(spare, up=False)
    return "cores", f"vCPUs run out first on {cores:,} of {hosts}, with {left} to spare."
