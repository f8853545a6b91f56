"""What a VM was made from. Holds and VM records keep it, as any later move needs the same."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from moorage.model.demand.demand import Demand, demand_of
from moorage.model.demand.keys import Pairs
from moorage.model.inventory.flavor import Flavor

Hints = tuple[tuple[str, tuple[str, ...]], ...]
EXTRA_RESOURCES = "what its ports or accelerators take in Placement"
IMAGE_UNKNOWN = "the traits of its image or boot volume"


class Image(NamedTuple):
    id: str = ""
    disk_format: str = ""
    properties: Pairs = ()

    @property
    def hypervisor_type(self) -> str:
        """kvm, vmware, baremetal, or empty for anything else."""
        named = dict(self.properties).get("img_hv_type", "").lower() if self.properties else ""
        return named if named in {"kvm", "vmware", "baremetal"} else ""


NO_IMAGE = Image()


@dataclass(frozen=True, slots=True)
class Profile:
    flavor: Flavor
    image: Image = NO_IMAGE
    is_bfv: bool = False
    hints: Hints = ()
    unchecked: tuple[str, ...] = ()  # Further needs, in words, such as those of its ports.
    group_policy: str = ""
    group_limit: int = 1

    @property
    def demand(self) -> Demand:
        return demand_of(self.flavor, self.image.properties, is_bfv=self.is_bfv)

    @property
    def is_bare(self) -> bool:
        """Whether it says no more than a size does."""
        flavor = self.flavor
        return not (
            flavor.extra_specs
            or flavor.disk_gb
            or flavor.ephemeral_gb
            or flavor.swap_mb
            or self.image != NO_IMAGE
            or self.hints
            or self.unchecked
            or self.group_policy
        )

    def with_image(self, image: Image | None) -> "Profile":
        """Fill in what is unknown of the image. The properties that we have are the VM's own."""
        if image is None or IMAGE_UNKNOWN not in self.unchecked:
            return self
        properties = tuple(sorted(dict(image.properties + self.image.properties).items()))
        rest = tuple(one for one in self.unchecked if one != IMAGE_UNKNOWN)
        return replace(self, image=image._replace(properties=properties), unchecked=rest)

    def completed_by(self, earlier: "Profile | None") -> "Profile":
        """Nova's API may not tell what the VM's request did."""
        if earlier is None:
            return self
        whole = self if IMAGE_UNKNOWN in earlier.unchecked else self.with_image(earlier.image)
        return replace(whole, hints=earlier.hints) if earlier.hints and not self.hints else whole
