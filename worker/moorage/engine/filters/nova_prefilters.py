"""Nova's request pre-filters, which add traits and aggregates to its query of Placement."""

from collections.abc import Iterator
from typing import ClassVar

from moorage.engine.arrays import Mask
from moorage.engine.columns.facets import metadata_facet
from moorage.engine.context import SchedulingContext
from moorage.engine.step import Defaults, NovaCheckedFilter
from moorage.model.demand.keys import TRAIT
from moorage.model.reason import NOT_IN_INVENTORY, Reason
from moorage.model.request import TENANTLESS

_OWNER, _DISABLED = "OWNER_NOVA", "COMPUTE_STATUS_DISABLED"
_IMAGE_TYPE = "COMPUTE_IMAGE_TYPE_"
_DISK_FORMATS = {"aki", "ami", "ari", "iso", "ploop", "qcow2", "raw", "vdi", "vhd", "vhdx", "vmdk"}
_DEVICE_TRAITS = {
    "hw_cdrom_bus": "COMPUTE_STORAGE_BUS_",
    "hw_disk_bus": "COMPUTE_STORAGE_BUS_",
    "hw_video_model": "COMPUTE_GRAPHICS_MODEL_",
    "hw_vif_model": "COMPUTE_NET_VIF_MODEL_",
    "hw_architecture": "HW_ARCH_",
    "hw_emulation_architecture": "COMPUTE_ARCH_",
    "hw_viommu_model": "COMPUTE_VIOMMU_",
}


def _having(run: SchedulingContext, trait: str) -> Mask:
    return run.candidates.tagged(("trait", trait)) | run.candidates.tagged(("root_trait", trait))


class RootTraits(NovaCheckedFilter):
    """The traits that Nova demands of the host itself."""

    name = "nova_root_traits"
    topic = "host traits"
    reads = ("image.disk_format", "image.properties", "is_bfv")
    defaults: ClassVar[Defaults] = {
        **NovaCheckedFilter.defaults,
        "imageType": False,
        "imageMetadata": False,
    }

    def keep(self, run: SchedulingContext) -> Mask:
        mask = ~_having(run, _DISABLED)
        for trait in self._required(run):
            mask &= _having(run, trait)
        return mask

    def _required(self, run: SchedulingContext) -> Iterator[str]:
        facets, image = run.world.fleet.facets, run.request.image
        known = (*facets.values("trait"), *facets.values("root_trait"))
        if _OWNER in known:  # Nova asks for it only once every host reports it.
            yield _OWNER
        wanted = []
        if self.params["imageType"] and not run.request.is_bfv:
            wanted += [(_IMAGE_TYPE, image.disk_format)] * (image.disk_format in _DISK_FORMATS)
        if self.params["imageMetadata"]:
            wanted += ((_DEVICE_TRAITS[k], v) for k, v in image.properties if k in _DEVICE_TRAITS)
        for prefix, value in wanted:
            trait = prefix + value.replace("-", "_").upper()
            is_stated = any(one.startswith(prefix) for one in known)
            if is_stated or not run.goes_on_without(f"trait {trait}"):
                yield trait

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        if host not in run.world.hosts:
            return [NOT_IN_INVENTORY]
        at, reasons = run.candidates.position[host], []
        if missing := {trait for trait in self._required(run) if not _having(run, trait)[at]}:
            reasons.append(Reason("missing_trait", traits=missing))
        if _having(run, _DISABLED)[at]:
            reasons.append(Reason("forbidden_trait", traits={_DISABLED}))
        return reasons

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host has the traits that Nova demands for this VM."


class IsolatedAggregates(NovaCheckedFilter):
    name = "nova_isolated_aggregates"
    topic = "isolated aggregates"
    reads = ("demand.resources",)

    def keep(self, run: SchedulingContext) -> Mask:
        mask = run.candidates.all()
        for hosts in self._unasked(run).values():
            mask &= ~hosts
        return mask

    @staticmethod
    def _unasked(run: SchedulingContext) -> dict[str, Mask]:
        """The traits that aggregates insist on and the VM does not require, with their hosts."""
        asked = {trait for group in run.request.demand.resources.groups for trait in group.required}
        return {
            trait: run.candidates.tagged((metadata_facet(key), "required"))
            for key in run.world.fleet.facets.values("metadata")
            if key.startswith(TRAIT) and (trait := key.removeprefix(TRAIT)) not in asked
        }

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        at = run.candidates.position[host]
        traits = [trait for trait, hosts in self._unasked(run).items() if hosts[at]]
        return [Reason("isolated_aggregate", traits=traits)]

    def headline(self, run: SchedulingContext) -> str:
        return "Every suitable host is in an isolated aggregate."


class TenantAggregates(NovaCheckedFilter):
    """A project that some aggregates name stays within them."""

    name = "nova_tenant_aggregates"
    topic = "the project's aggregates"
    defaults: ClassVar[Defaults] = {**NovaCheckedFilter.defaults, "required": False}

    def keep(self, run: SchedulingContext) -> Mask | None:
        request, facets = run.request, run.world.fleet.facets
        if request.intent in TENANTLESS:
            return None
        keys = (key for key in facets.values("metadata") if key.startswith("filter_tenant_id"))
        tags = [tag for key in keys if facets.hosts(tag := (metadata_facet(key), request.project))]
        mask = run.candidates.none()
        for tag in tags:
            mask |= run.candidates.tagged(tag)
        return mask if tags or self.params["required"] else None

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        return [Reason("not_tenants", project=run.request.project or "empty")]

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host is in the project's aggregates."
