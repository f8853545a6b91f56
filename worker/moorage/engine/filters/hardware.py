"""What the flavor, the image and a migration's source need of a host."""

from collections.abc import Iterator

from moorage.engine.arrays import Mask
from moorage.engine.columns.facets import Tag, capability_facet
from moorage.engine.context import SchedulingContext
from moorage.engine.step import NovaCheckedFilter
from moorage.model.errors import StepError
from moorage.model.inventory.capability import meets
from moorage.model.inventory.host import Host
from moorage.model.reason import NOT_IN_INVENTORY, Reason
from moorage.model.request import INTERNAL, Intent
from moorage.model.text import list_text, nearest

ACCELERATOR_TRAIT = "COMPUTE_ACCELERATORS"


class ImageProperties(NovaCheckedFilter):
    name = "filter_image_properties"
    topic = "image"
    reads = ("intent", "image_hypervisor_type")

    def keep(self, run: SchedulingContext) -> Mask | None:
        request = run.request
        if request.intent in INTERNAL or request.image_hypervisor_type in {"", "kvm"}:
            return None
        return ~run.candidates.known()

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        return [Reason("wrong_hypervisor", wanted=run.request.image_hypervisor_type)]

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        return f"The image is for {run.request.image_hypervisor_type}, and these are KVM hosts."


class Capabilities(NovaCheckedFilter):
    name = "filter_capabilities"
    topic = "capabilities"
    reads = ("demand.capability_pairs", "limited")

    def keep(self, run: SchedulingContext) -> Mask | None:
        mask = None
        for key, demand in self._checkable(run):
            facet = capability_facet(key)
            good = [value for value in run.world.fleet.facets.values(facet) if meets(value, demand)]
            having = run.candidates.having_any(facet, good)
            mask = having if mask is None else mask & having
        return mask

    @staticmethod
    def _checkable(run: SchedulingContext) -> Iterator[tuple[str, str]]:
        for key, demand in run.request.demand.capabilities.items():
            offered = any(run.world.fleet.facets.values(capability_facet(key)))
            if not run.trusts_nova_on(f"capability {key}", inventory_has_it=offered):
                yield key, demand

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        known = run.world.hosts.get(host)
        if known is None:
            return [NOT_IN_INVENTORY]
        offered = known.capabilities
        return [
            Reason("wrong_capability", key=key, value=offered[key], wanted=demand)
            if offered.get(key)
            else Reason("no_capability", key=key, wanted=demand)
            for key, demand in self._checkable(run)
            if key not in offered or not meets(offered[key], demand)
        ]

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        for key, demand in self._checkable(run):
            values = run.world.fleet.facets.values(capability_facet(key))
            if not any(meets(value, demand) for value in values):
                offered = list_text([value for value in values if value])
                return f"No host has capability {key} '{demand}'. Values that exist: {offered}."
        return super().refusal(run, removed)

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host has the capabilities that the flavor wants."


class _Traits(NovaCheckedFilter):
    def wanted(self, run: SchedulingContext) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The required and the forbidden traits."""
        raise NotImplementedError

    def _checkable(self, run: SchedulingContext) -> tuple[list[str], tuple[str, ...]]:
        required, forbidden = self.wanted(run)
        known = run.world.fleet.facets.values("trait")
        return [
            trait
            for trait in required
            if not run.trusts_nova_on(f"trait {trait}", inventory_has_it=trait in known)
        ], forbidden

    def keep(self, run: SchedulingContext) -> Mask | None:
        required, forbidden = self._checkable(run)
        if not required and not forbidden:
            return None
        mask = run.candidates.known() & ~run.candidates.having_any("trait", forbidden)
        for trait in required:
            mask &= run.candidates.tagged(("trait", trait))
        return mask

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        known = run.world.hosts.get(host)
        if known is None:
            return [NOT_IN_INVENTORY]
        required, forbidden = self._checkable(run)
        reasons = []
        if missing := set(required) - known.traits:
            reasons.append(Reason("missing_trait", traits=missing))
        if present := known.traits.intersection(forbidden):
            reasons.append(Reason("forbidden_trait", traits=present))
        return reasons

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        known = run.world.fleet.facets.values("trait")
        if missing := [trait for trait in self._checkable(run)[0] if trait not in known]:
            text = f"No host has trait {list_text(missing)}. Traits that exist: {list_text(known)}."
            # The right spelling may be among those that the list leaves out.
            match = nearest(missing[0], known, cutoff=0.85) if len(known) > 10 else None
            return f"{text} Did you mean {match}?" if match else text
        return super().refusal(run, removed)


class HasRequestedTraits(_Traits):
    name = "filter_has_requested_traits"
    topic = "traits"
    reads = ("demand.required_traits", "demand.forbidden_traits", "limited")

    def wanted(self, run: SchedulingContext) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return run.request.demand.required_traits, run.request.demand.forbidden_traits

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host has the traits that the flavor wants."


class HasAccelerators(_Traits):
    name = "filter_has_accelerators"
    topic = "accelerators"
    reads = ("demand.accelerators", "limited")

    def wanted(self, run: SchedulingContext) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return ((ACCELERATOR_TRAIT,) if run.request.demand.accelerators else ()), ()

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host has accelerators."


class LiveMigratable(NovaCheckedFilter):
    name = "filter_live_migratable"
    topic = "live migration"

    def keep(self, run: SchedulingContext) -> Mask | None:
        request = run.request
        if request.intent != Intent.LIVE_MIGRATION or not request.source_host:
            return None
        source = run.world.hosts.get(request.source_host)
        if source is None and request.vetted and self.vetted_by_nova(run) is not None:
            run.warn(f"The source {request.source_host} is unknown, so Nova's own checks stand.")
            return None
        if source is None:
            raise StepError(f"the source host {request.source_host} is not in the inventory")
        mask = run.candidates.known()
        for tag in self._needs(source):
            mask &= run.candidates.tagged(tag)
        return mask

    @staticmethod
    def _needs(host: Host) -> set[Tag]:
        return {
            ("cpu_arch", host.cpu_arch),
            *(("cpu_mode", mode) for mode in host.cpu_modes),
            *(("feature", feature) for feature in host.features),
            *(("device", device) for device in host.devices),
        }

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        known, source = run.world.hosts.get(host), run.world.hosts[run.request.source_host]
        if known is None:
            return [NOT_IN_INVENTORY]
        return [Reason("unlike_source", missing=self._needs(source) - self._needs(known))]

    def headline(self, run: SchedulingContext) -> str:
        return f"No suitable host can take a live migration from {run.request.source_host}."
