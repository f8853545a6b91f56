"""The settings of nova.conf that decide whether a VM fits. They are the capacity filter's."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from moorage.model.demand.guest import PCI_POLICIES
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.topology import Tags
from moorage.model.pipeline import ParamValue, PipelineSpec

CAPACITY_FILTER = "filter_has_enough_capacity"
PARAMS: Mapping[str, ParamValue] = {
    "checkNuma": True,
    "checkPci": True,
    "pcpuFallback": True,
    "packNumaCells": False,
    "pciAliases": (),
}
# An alias's other keys are for Placement, or are no longer used.
_MATCHED = ("vendor_id", "product_id", "device_type", "live_migratable")
ALIAS_KEYS = ("name", "numa_policy", *_MATCHED)
_TRUE = frozenset({"1", "t", "true", "on", "y", "yes"})


class Alias(NamedTuple):
    name: str
    numa_policy: str
    alternatives: tuple[Tags, ...]  # A pool must have every value of one of these.


class ResourceRules(NamedTuple):
    numa: bool = True
    pci: bool = True
    pcpu_fallback: bool = True
    pack_cells: bool = False
    aliases: tuple[Alias, ...] = ()
    # Fall back even where no topology can tell whether the host may pin its VCPUs.
    blind_fallback: bool = False

    def alias(self, name: str) -> Alias | None:
        return next((alias for alias in self.aliases if alias.name == name), None)


def is_true(text: str) -> bool:
    return text.strip().lower() in _TRUE


def rules_of(params: Mapping[str, Any]) -> ResourceRules:
    aliases: dict[str, Alias] = {}
    for number, text in enumerate(params["pciAliases"], start=1):
        try:
            alias = read_alias(text)
        except InvalidInputError as invalid:
            raise InvalidInputError(f"entry {number} {invalid}", "pciAliases") from None
        earlier = aliases.get(alias.name, alias._replace(alternatives=()))
        if earlier.numa_policy != alias.numa_policy:
            raise InvalidInputError(f"gives '{alias.name}' two NUMA policies", "pciAliases")
        aliases[alias.name] = alias._replace(alternatives=earlier.alternatives + alias.alternatives)
    switches = (params[key] for key in ("checkNuma", "checkPci", "pcpuFallback", "packNumaCells"))
    return ResourceRules._make((*switches, tuple(aliases.values()), False))


def rules_in(spec: PipelineSpec | None) -> ResourceRules:
    steps = spec.filters if spec else ()
    params = next((step.params for step in steps if step.name == CAPACITY_FILTER), ())
    return rules_of({**PARAMS, **dict(params)})


def read_alias(text: str) -> Alias:
    """One value of `[pci] alias`."""
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or not all(isinstance(one, str) for one in fields.values()):
        raise InvalidInputError("must be a JSON object of strings")
    name, policy = fields.get("name", "").strip(), fields.get("numa_policy") or "legacy"
    if not name or policy not in PCI_POLICIES:
        raise InvalidInputError(f"needs a name, and a numa_policy of {', '.join(PCI_POLICIES)}")
    if "live_migratable" in fields:
        fields["live_migratable"] = str(is_true(fields["live_migratable"]))
    wanted = tuple((key, fields[key].lower()) for key in _MATCHED if key in fields)
    return Alias(name, policy, (wanted,))
