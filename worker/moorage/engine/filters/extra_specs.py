"""Extra specs that are compared with what a host, or one of its aggregates, says of itself."""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import ClassVar

import numpy as np

from moorage.engine.arrays import Mask
from moorage.engine.columns.facets import capability_facet, metadata_facet
from moorage.engine.context import SchedulingContext
from moorage.engine.host_state import FIGURES, figure
from moorage.engine.step import NovaCheckedFilter
from moorage.model.demand.demand import Topic
from moorage.model.demand.keys import AGGREGATE, CAPABILITY, Pairs
from moorage.model.inventory.capability import meets
from moorage.model.reason import NOT_IN_INVENTORY, Reason
from moorage.model.text import list_text

_NAMES = ("host", "nodename")
# Nova's HostState has these too, and no inventory of ours does.
_NOT_STATED = frozenset(
    {
        *("hypervisor_hostname", "host_ip", "supported_instances", "failed_builds", "cell_uuid"),
        *("disk_mb_used", "cpu_allocation_ratio", "ram_allocation_ratio", "disk_allocation_ratio"),
    }
)
_STATED = frozenset({*_NAMES, *FIGURES, "hypervisor_type", "hypervisor_version"})


def pieces(values: Collection[str]) -> set[str]:
    """An aggregate's value may list several."""
    return {piece.strip() for value in values for piece in value.split(",")}


def metadata_of(run: SchedulingContext, host: str, key: str) -> set[str]:
    aggregates = run.world.hosts[host].aggregates
    return pieces([one.metadata[key] for one in aggregates if key in one.metadata])


def admitting(run: SchedulingContext, key: str, value: str) -> Mask:
    """The hosts whose aggregates list the value under this key, or do not have the key."""
    values = run.world.fleet.facets.values(facet := metadata_facet(key))
    listing = run.candidates.having_any(facet, [one for one in values if value in pieces([one])])
    return listing | ~run.candidates.tagged(("metadata", key))


def _with_metadata(run: SchedulingContext, key: str, demand: str) -> Mask:
    values = run.world.fleet.facets.values(facet := metadata_facet(key))
    good = [value for value in values if any(meets(piece, demand) for piece in pieces([value]))]
    return run.candidates.having_any(facet, good)


def _metadata_reasons(run: SchedulingContext, host: str, specs: Pairs) -> Iterator[Reason]:
    for key, demand in specs:
        if not (values := metadata_of(run, host, key)):
            yield Reason("no_metadata", key=key)
        elif not any(meets(value, demand) for value in values):
            yield Reason("wrong_metadata", key=key, values=values)


def all_of(masks: Iterable[Mask]) -> Mask | None:
    whole = None
    for mask in masks:
        whole = mask if whole is None else whole & mask
    return whole


class Capabilities(NovaCheckedFilter):
    """`capabilities:` extra specs and, unless Nova has chosen the hosts, those for aggregates."""

    name = "filter_capabilities"
    topic = "capabilities"
    reads = (
        "demand.capability_pairs",
        "demand.aggregate_specs",
        "limited",
        "options.limit_to_request",
    )
    covers: ClassVar[frozenset[Topic]] = frozenset({Topic.AGGREGATES})

    def keep(self, run: SchedulingContext) -> Mask | None:
        having = (self._having(run, key, demand) for key, demand in self._checkable(run))
        members = (_with_metadata(run, *spec) for spec in self._aggregate_specs(run))
        return all_of((*having, *members))

    def _having(self, run: SchedulingContext, key: str, demand: str) -> Mask:
        good = [value for value in self._values(run, key) if meets(value, demand)]
        return run.candidates.having_any(capability_facet(key), good)

    def _values(self, run: SchedulingContext, key: str) -> Collection[str]:
        """Every value of the key that some host has."""
        return run.world.fleet.facets.values(capability_facet(key))

    def _value(self, run: SchedulingContext, host: str, key: str) -> str | None:
        return run.world.hosts[host].capabilities.get(key)

    def _demands(self, run: SchedulingContext) -> Pairs:
        return run.request.demand.capability_pairs

    def _checkable(self, run: SchedulingContext) -> Iterator[tuple[str, str]]:
        for key, demand in self._demands(run):
            offered = any(self._values(run, key))
            if run.trusts_nova_on(f"capability {key}", inventory_has_it=offered):
                continue
            is_novas = key.startswith("cpu_info:") or key in _STATED or key in _NOT_STATED
            # Without `limit_to_request`, a caller asks for the pipeline's own word, as Cortex does.
            may_skip = run.request.options.limit_to_request and key != "hypervisor_type"
            if offered or not (is_novas and may_skip and run.goes_on_without(CAPABILITY + key)):
                yield key, demand

    def _aggregate_specs(self, run: SchedulingContext) -> Pairs:
        known = run.world.fleet.facets.values("metadata")
        return tuple(
            (key, demand)
            for key, demand in (() if run.request.limited else run.request.demand.aggregate_specs)
            if key in known or not run.goes_on_without(AGGREGATE + key)
        )

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        if host not in run.world.hosts:
            return [NOT_IN_INVENTORY]
        reasons = [
            Reason("wrong_capability", key=key, value=value[:200], wanted=demand)
            if value
            else Reason("no_capability", key=key, wanted=demand)
            for key, demand in self._checkable(run)
            if (value := self._value(run, host, key)) is None or not meets(value, demand)
        ]
        return [*reasons, *_metadata_reasons(run, host, self._aggregate_specs(run))]

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        for key, demand in self._checkable(run):
            values = self._values(run, key)
            if not any(meets(value, demand) for value in values):
                offered = list_text([value[:200] for value in values if value])
                return f"No host has capability {key} '{demand}'. Values that exist: {offered}."
        return super().refusal(run, removed)

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host has the capabilities that the flavor wants."


class ComputeCapabilities(Capabilities):
    """Nova's ComputeCapabilitiesFilter, which also reads a host's name and its current figures."""

    name = "nova_compute_capabilities"
    covers: ClassVar[frozenset[Topic]] = frozenset()

    def _demands(self, run: SchedulingContext) -> Pairs:
        demand = run.request.demand
        return *demand.capability_pairs, *(
            one for one in demand.unscoped_specs if one[0] in _STATED
        )

    def _aggregate_specs(self, run: SchedulingContext) -> Pairs:
        return ()

    def _having(self, run: SchedulingContext, key: str, demand: str) -> Mask:
        if key not in FIGURES and key not in _NAMES:
            return super()._having(run, key, demand)
        good = [value for value in self._values(run, key) if meets(value, demand)]
        if key in _NAMES:
            return run.candidates.named(good)
        return np.isin(np.floor(figure(run, key)), list(map(float, good)))

    def _values(self, run: SchedulingContext, key: str) -> Collection[str]:
        if key in FIGURES:
            return list(filter(None, map(_whole, np.unique(figure(run, key)).tolist())))
        return run.world.hosts.keys() if key in _NAMES else super()._values(run, key)

    def _value(self, run: SchedulingContext, host: str, key: str) -> str | None:
        if key in FIGURES:
            return _whole(figure(run, key).item(run.candidates.position[host]))
        return host if key in _NAMES else super()._value(run, host, key)


def _whole(number: float) -> str | None:
    return None if math.isnan(number) else str(math.floor(number))


class AggregateExtraSpecs(NovaCheckedFilter):
    """Nova's AggregateInstanceExtraSpecsFilter, which also reads every key without a colon."""

    name = "nova_aggregate_extra_specs"
    topic = "aggregates"
    reads = ("demand.aggregate_specs", "demand.unscoped_specs")
    covers: ClassVar[frozenset[Topic]] = frozenset({Topic.AGGREGATES, Topic.UNSCOPED})

    def keep(self, run: SchedulingContext) -> Mask | None:
        return all_of(_with_metadata(run, *spec) for spec in self._specs(run))

    @staticmethod
    def _specs(run: SchedulingContext) -> Pairs:
        demand, is_stated = run.request.demand, run.world.fleet.facets.values("metadata")
        specs = (*demand.aggregate_specs, *demand.unscoped_specs)
        return tuple(one for one in specs if is_stated or not run.goes_on_without(one[0]))

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        if host not in run.world.hosts:
            return [NOT_IN_INVENTORY]
        return list(_metadata_reasons(run, host, self._specs(run)))

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host is in the aggregates that the flavor wants."
