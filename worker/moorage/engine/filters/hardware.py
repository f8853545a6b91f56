"""What the flavor, the image and a migration's source need of a host."""

from moorage.engine.arrays import Mask
from moorage.engine.columns.facets import HAS_PROVIDERS, Tag
from moorage.engine.context import SchedulingContext
from moorage.engine.step import NovaCheckedFilter
from moorage.model.errors import StepError
from moorage.model.inventory.host import Host
from moorage.model.reason import NOT_IN_INVENTORY, Reason
from moorage.model.request import INTERNAL, Intent
from moorage.model.text import list_text, nearest

ACCELERATOR_TRAIT = "COMPUTE_ACCELERATORS"
_TRAIT_FACETS = ("trait", "root_trait", "provider_trait")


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


class _Traits(NovaCheckedFilter):
    def wanted(self, run: SchedulingContext) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The required and the forbidden traits."""
        raise NotImplementedError

    def _checkable(self, run: SchedulingContext) -> tuple[list[str], tuple[str, ...]]:
        required, forbidden = self.wanted(run)
        return [trait for trait in required if self._is_checkable(run, trait)], forbidden

    @staticmethod
    def _is_checkable(run: SchedulingContext, trait: str) -> bool:
        facets = run.world.fleet.facets
        if any(facets.hosts((facet, trait)) for facet in _TRAIT_FACETS):
            return True
        if run.trusts_nova_on(f"trait {trait}", inventory_has_it=False):
            return False
        # It may be a trait of the device, which only an inventory with providers would show.
        is_hidden = run.request.demand.uses_devices and not facets.hosts(HAS_PROVIDERS)
        return not (is_hidden and run.goes_on_without(f"trait {trait}"))

    def keep(self, run: SchedulingContext) -> Mask | None:
        """The capacity filter goes on to check that the right providers have the traits."""
        required, forbidden = self._checkable(run)
        if not required and not forbidden:
            return None
        mask = run.candidates.known() & ~run.candidates.having_any("trait", forbidden)
        for trait in required:
            mask &= _having(run, trait)
        return mask

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        known = run.world.hosts.get(host)
        if known is None:
            return [NOT_IN_INVENTORY]
        (required, forbidden), at = self._checkable(run), run.candidates.position[host]
        reasons = []
        if missing := {trait for trait in required if not _having(run, trait)[at]}:
            reasons.append(Reason("missing_trait", traits=missing))
        if present := known.traits.intersection(forbidden):
            reasons.append(Reason("forbidden_trait", traits=present))
        return reasons

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        known = {one for facet in _TRAIT_FACETS for one in run.world.fleet.facets.values(facet)}
        if missing := [trait for trait in self._checkable(run)[0] if trait not in known]:
            text = f"No host has trait {list_text(missing)}. Traits that exist: {list_text(known)}."
            # The right spelling may be among those that the list leaves out.
            match = nearest(missing[0], sorted(known), cutoff=0.85) if len(known) > 10 else None
            return f"{text} Did you mean {match}?" if match else text
        return super().refusal(run, removed)


def _having(run: SchedulingContext, trait: str) -> Mask:
    own, of_root, of_others = (run.candidates.tagged((facet, trait)) for facet in _TRAIT_FACETS)
    return own | of_root | of_others


class HasRequestedTraits(_Traits):
    name = "filter_has_requested_traits"
    topic = "traits"
    reads = ("demand.required_traits", "demand.forbidden_traits", "demand.uses_devices", "limited")

    def wanted(self, run: SchedulingContext) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return run.request.demand.required_traits, run.request.demand.forbidden_traits

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host has the traits that the flavor wants."


class HasAccelerators(_Traits):
    name = "filter_has_accelerators"
    topic = "accelerators"
    reads = ("demand.accelerators", "demand.uses_devices", "limited")

    def wanted(self, run: SchedulingContext) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return ((ACCELERATOR_TRAIT,) if run.request.demand.accelerators else ()), ()

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host has accelerators."


def _other_cells(run: SchedulingContext) -> list[str]:
    """Nova's cells that are known not to be the source's. Only a resize can cross into one."""
    source = run.world.topologies.get(run.request.source_host)
    own = source.nova_cell if source else ""
    cells = run.world.fleet.facets.values("nova_cell") if own else ()
    return [one for one in cells if one != own and one.partition(":")[0] == own.partition(":")[0]]


class LiveMigratable(NovaCheckedFilter):
    name = "filter_live_migratable"
    topic = "live migration"

    def keep(self, run: SchedulingContext) -> Mask | None:
        request = run.request
        if request.intent == Intent.EVACUATE and (others := _other_cells(run)):
            return ~run.candidates.having_any("nova_cell", others)
        if request.intent != Intent.LIVE_MIGRATION or not request.source_host:
            return None
        source = run.world.hosts.get(request.source_host)
        if source is None and request.vetted and self.vetted_by_nova(run) is not None:
            run.warn(f"The source {request.source_host} is unknown, so Nova's own checks stand.")
            return None
        if source is None:
            raise StepError(f"the source host {request.source_host} is not in the inventory")
        mask = run.candidates.known() & ~run.candidates.having_any("nova_cell", _other_cells(run))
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
        if (topology := run.world.topologies.get(host)) and topology.nova_cell in _other_cells(run):
            return [Reason("other_cell", source=run.request.source_host)]
        known, source = run.world.hosts.get(host), run.world.hosts[run.request.source_host]
        if known is None:
            return [NOT_IN_INVENTORY]
        return [Reason("unlike_source", missing=self._needs(source) - self._needs(known))]

    def headline(self, run: SchedulingContext) -> str:
        move = "an evacuation" if run.request.intent == Intent.EVACUATE else "a live migration"
        return f"No suitable host can take {move} from {run.request.source_host}."
