"""The settings that change decisions. They are journalled, so that any replica decides alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from moorage.model.analysis.moves import NeverMove
from moorage.model.domain import NOVA
from moorage.model.inventory.flavor import Family

DAY = 86_400.0
GENERAL_PIPELINE = "kvm-general-purpose-load-balancing"


@dataclass(frozen=True, slots=True)
class Policy:
    kind: ClassVar[str] = "Policy"

    name: str = "policy"
    domains: tuple[str, ...] = (NOVA.name,)
    host_selector: Mapping[str, str] = field(default_factory=dict)
    default_family: Family = "kvm"
    hold_candidates: int = 1
    hold_seconds: float = 900.0
    evacuation_shuffle_k: int = 0
    landed_grace_seconds: float = 900.0
    inventory_max_age_seconds: float = 900.0
    host_absence_seconds: float = 300.0
    slot_tracking: bool = True
    allocation_grace_period: float = 900.0
    enable_payg_pre_allocation: bool = False
    max_slots_per_commitment: int = 0
    flavor_group_pipelines: Mapping[str, str] = field(default_factory=dict)
    pipeline_default: str = GENERAL_PIPELINE
    capacity_total_pipeline: str = GENERAL_PIPELINE
    capacity_placeable_pipeline: str = GENERAL_PIPELINE
    # Version 1 knows only CPU and memory, and its decisions say nothing of the rest.
    format_version: int = 2
    never_move_vms: tuple[str, ...] = ()
    never_move_projects: tuple[str, ...] = ()
    never_move_flavors: tuple[str, ...] = ()
    failover_spread_label: str = ""
    disable_group_policy_check_upcall: bool = False

    @property
    def never_move(self) -> NeverMove:
        return NeverMove(self.never_move_vms, self.never_move_projects, self.never_move_flavors)

    def slot_pipeline(self, group: str) -> str:
        chosen = self.flavor_group_pipelines
        return chosen.get(group) or chosen.get("*") or self.pipeline_default
