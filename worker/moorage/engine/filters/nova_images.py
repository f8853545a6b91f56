"""Nova's filters that choose hosts by the image."""

import operator
import re
from collections.abc import Callable, Iterator
from typing import ClassVar

from moorage.engine.arrays import Mask
from moorage.engine.columns.facets import capability_facet
from moorage.engine.context import SchedulingContext
from moorage.engine.filters.extra_specs import admitting, all_of, metadata_of
from moorage.engine.step import Defaults, NovaCheckedFilter
from moorage.model.demand.demand import Topic
from moorage.model.demand.keys import TRAIT
from moorage.model.reason import NOT_IN_INVENTORY, Reason

_ARCHITECTURES = {"amd64": "x86_64", **dict.fromkeys(("i386", "i486", "i586", "x86_32"), "i686")}
_HYPERVISORS = {"QEMU": {"kvm", "qemu"}, "CH": {"kvm", "ch"}}
_VM_MODES = {"hvm", "hv", "baremetal"}  # All are names for a full virtual machine.
_PREDICATE = re.compile(r"\s*(<=|>=|<|>|!=|==)\s*(\d{1,9}(?:\.\d{1,9}){0,5})\s*")
_COMPARISONS: dict[str, Callable[[list[int], list[int]], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}

# A capability of the host, what the image wants of it, and the test of a host's value.
_Rule = tuple[str, str, Callable[[str], bool]]


class ImageProperties(NovaCheckedFilter):
    """A host that does not state a value passes."""

    name = "nova_image_properties"
    topic = "image"
    reads = ("image.properties", "image_hypervisor_type")
    covers: ClassVar[frozenset[Topic]] = frozenset({Topic.IMAGE})
    defaults: ClassVar[Defaults] = {**NovaCheckedFilter.defaults, "defaultArchitecture": ""}

    def keep(self, run: SchedulingContext) -> Mask | None:
        mask = None
        for key, wanted, suits in self._rules(run):
            values = run.world.fleet.facets.values(facet := capability_facet(key))
            if not any(values):
                run.goes_on_without(f"the image's {key} '{wanted}'")
            unsuited = run.candidates.having_any(facet, [v for v in values if v and not suits(v)])
            mask = ~unsuited if mask is None else mask & ~unsuited
        return mask

    def _rules(self, run: SchedulingContext) -> list[_Rule]:
        image, rules = dict(run.request.image.properties), list[_Rule]()
        arch = image.get("hw_architecture", self.params["defaultArchitecture"]).lower()
        kind = image.get("img_hv_type", run.request.image_hypervisor_type).lower()
        if arch := _ARCHITECTURES.get(arch, arch):
            # A 64-bit x86 host runs 32-bit guests too.
            rules.append(("cpu_arch", arch, {arch, arch.replace("i686", "x86_64")}.__contains__))
        if kind:
            rules.append(("hypervisor_type", kind, lambda own: kind in _HYPERVISORS[own]))
        if mode := image.get("hw_vm_mode", "").lower():
            rules.append(("hypervisor_type", mode, lambda _: mode in _VM_MODES))
        # Nova looks at the version only if the image names one of the three above.
        if rules and (version := image.get("img_hv_requested_version")):
            rules.append(("hypervisor_version", version, lambda own: _is_in(int(own), version)))
        return rules

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        offered = run.world.hosts[host].capabilities
        return [
            Reason("image_unsupported", key=key, value=offered[key], wanted=wanted)
            for key, wanted, suits in self._rules(run)
            if offered.get(key) and not suits(offered[key])
        ]

    def headline(self, run: SchedulingContext) -> str:
        return "No suitable host can run the image."


def _is_in(version: int, predicates: str) -> bool:
    """Nova writes 8.2.1 as 8002001."""
    own = [int(part) for part in f"{version:,}".split(",")]
    for found in map(_PREDICATE.fullmatch, predicates.split(",")):
        if found is None:
            return False
        wanted = list(map(int, found[2].split(".")))
        if not _COMPARISONS[found[1]](*((part + [0] * 8)[:8] for part in (own, wanted))):
            return False
    return True


class AggregateImageIsolation(NovaCheckedFilter):
    name = "nova_aggregate_image_isolation"
    topic = "image aggregates"
    reads = ("image.properties",)

    def keep(self, run: SchedulingContext) -> Mask | None:
        return all_of(admitting(run, *pair) for pair in self._properties(run))

    @staticmethod
    def _properties(run: SchedulingContext) -> Iterator[tuple[str, str]]:
        known, properties = run.world.fleet.facets.values("metadata"), run.request.image.properties
        return (one for one in properties if one[0] in known and not one[0].startswith(TRAIT))

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        if host not in run.world.hosts:
            return [NOT_IN_INVENTORY]
        return [
            Reason("image_isolated", key=key, values=values, value=value)
            for key, value in self._properties(run)
            if (values := metadata_of(run, host, key)) and value not in values
        ]

    def headline(self, run: SchedulingContext) -> str:
        return "Every suitable host is in an aggregate that is kept for other images."


class IsolatedHosts(NovaCheckedFilter):
    name = "nova_isolated_hosts"
    topic = "isolated hosts"
    reads = ("image.id",)
    defaults: ClassVar[Defaults] = {
        **NovaCheckedFilter.defaults,
        "hosts": (),
        "images": (),
        "onlyIsolatedImages": True,
    }

    def keep(self, run: SchedulingContext) -> Mask | None:
        isolated = run.candidates.named(self.params["hosts"])
        if run.request.image.id in self.params["images"]:
            return isolated
        return ~isolated if self.params["onlyIsolatedImages"] else None

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        is_isolated = host in self.params["hosts"]
        return [Reason("isolated_host") if is_isolated else Reason("not_isolated_host")]

    def headline(self, run: SchedulingContext) -> str:
        return "The isolated hosts and images of nova.conf leave no suitable host."
