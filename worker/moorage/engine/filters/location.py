"""Where the request, or the operator, says that the VM may go."""

from functools import partial
from typing import ClassVar

from moorage.engine.arrays import Mask
from moorage.engine.context import SchedulingContext
from moorage.engine.names import aggregate_text
from moorage.engine.step import Defaults, Filter, NovaCheckedFilter, RefusalOrder
from moorage.model.reason import NOT_IN_INVENTORY, Reason
from moorage.model.request import INTERNAL, Destination
from moorage.model.text import list_text


class CorrectZone(NovaCheckedFilter):
    name = "filter_correct_az"
    topic = "zone"
    reads = ("zone",)
    refusal_order = RefusalOrder.WHERE

    def keep(self, run: SchedulingContext) -> Mask | None:
        zone = run.request.zone
        return run.candidates.tagged(("zone", zone)) if zone else None

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        known = run.world.hosts.get(host)
        if known is None:
            return [NOT_IN_INVENTORY]
        if not known.zone:
            return [Reason("no_zone")]
        return [Reason("wrong_zone", zone=known.zone, wanted=run.request.zone)]

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        zone, zones = run.request.zone, run.world.fleet.facets.values("zone")
        if zone not in zones:
            return f"No host is in zone {zone}. Zones that exist: {list_text(zones)}."
        return f"None of the hosts that the request lists is in zone {zone}."


class HostInstructions(NovaCheckedFilter):
    name = "filter_host_instructions"
    topic = "host lists"
    reads = ("ignore_hosts", "force_hosts")
    refusal_order = RefusalOrder.WHERE

    def keep(self, run: SchedulingContext) -> Mask | None:
        request = run.request
        if not request.ignore_hosts and not request.force_hosts:
            return None
        mask = ~run.candidates.named(request.ignore_hosts)
        return mask & run.candidates.named(request.force_hosts) if request.force_hosts else mask

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        if host in run.request.ignore_hosts:
            return [Reason("ignored")]
        return [Reason("not_forced", forced=run.request.force_hosts)]

    def headline(self, run: SchedulingContext) -> str:
        return "The request's ignored and forced hosts leave no host."


class ExcludeHosts(Filter):
    name = "filter_exclude_hosts"
    topic = "excluded hosts"
    reads = ()
    defaults: ClassVar[Defaults] = {"excludedHosts": ()}

    def keep(self, run: SchedulingContext) -> Mask:
        spelling, offered = run.world.fleet.names.spelling, run.candidates.position
        names = [one if one in offered else spelling(one) for one in self.params["excludedHosts"]]
        return ~run.candidates.named(names)

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        return [Reason("excluded")]

    def headline(self, run: SchedulingContext) -> str:
        return "The pipeline excludes every suitable host."


class RequestedDestination(NovaCheckedFilter):
    name = "filter_requested_destination"
    topic = "destination"
    refusal_order = RefusalOrder.WHERE

    def keep(self, run: SchedulingContext) -> Mask | None:
        wanted, candidates = run.request.destination, run.candidates
        if wanted is None or run.request.intent in INTERNAL:
            return None
        mask = ~candidates.having_any("aggregate", wanted.forbidden_aggregates)
        for alternatives in self._checkable(run, wanted):
            mask &= candidates.having_any("aggregate", alternatives)
        return mask & candidates.named([wanted.host]) if wanted.host else mask

    @staticmethod
    def _checkable(run: SchedulingContext, wanted: Destination) -> list[tuple[str, ...]]:
        """Skips a set with an aggregate that the inventory lacks, as Nova may have matched it."""
        known = run.world.fleet.facets.values("aggregate")
        return [
            alternatives
            for alternatives in wanted.aggregates
            if not any(
                run.trusts_nova_on(f"aggregate {uuid}", inventory_has_it=uuid in known)
                for uuid in alternatives
            )
        ]

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        wanted = run.request.destination or Destination()
        if wanted.host and wanted.host != host:
            return [Reason("not_requested", wanted=wanted.host)]
        known = run.world.hosts.get(host)
        if known is None:
            return [NOT_IN_INVENTORY]
        own = {aggregate.uuid for aggregate in known.aggregates}
        text_of = partial(aggregate_text, run.world)
        reasons = [
            Reason("not_in_aggregate", wanted=tuple(map(text_of, alternatives)))
            for alternatives in self._checkable(run, wanted)
            if own.isdisjoint(alternatives)
        ]
        if forbidden := own.intersection(wanted.forbidden_aggregates):
            reasons.append(Reason("forbidden_aggregate", found=set(map(text_of, forbidden))))
        return reasons

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        wanted, candidates = run.request.destination or Destination(), run.candidates
        if wanted.host and wanted.host not in candidates.position:
            listed = "in the inventory" if candidates.weights is None else "among those it lists"
            return f"The request asks for host {wanted.host}, which is not {listed}."
        known = run.world.fleet.facets.values("aggregate")
        for alternatives in self._checkable(run, wanted):
            if not any(uuid in known for uuid in alternatives):
                names = " or ".join(alternatives[:10])
                others = list_text([aggregate_text(run.world, uuid) for uuid in known])
                return f"No host is in aggregate {names}. Aggregates that exist: {others}."
        return super().refusal(run, removed)

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host is the requested destination."
