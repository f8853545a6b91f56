"""Settings that affect decisions."""

from pathlib import Path

from pydantic import Field

from moorage.model.inventory.flavor import Family
from moorage.model.policy import Policy
from moorage.settings.base import Items, Pairs, Seconds, Settings
from moorage.settings.domains import DomainSettings
from moorage.settings.durations import Duration

_DEFAULT = Policy()


class SchedulerSettings(DomainSettings, Settings):
    fleet: Path | None = Field(
        None, description="A file of objects or a table, such as a CSV file, or a folder of them."
    )
    cpu_allocation_ratio: float | None = Field(
        None, gt=0, le=1000, description="Multiplies the vCPUs of the hosts in a fleet's tables."
    )
    ram_allocation_ratio: float | None = Field(
        None, gt=0, le=1000, description="Multiplies the memory of the hosts in a fleet's tables."
    )
    pipelines: Path | None = Field(
        None, description="A file or folder that adds to or overrides the shipped pipelines."
    )
    host_selector: Pairs = Field(
        default_factory=dict, description="Labels that the scope's hosts must have: key=value,..."
    )
    default_family: Family = Field(
        _DEFAULT.default_family, description="For flavors that name no hypervisor: kvm or vmware."
    )
    hold_candidates: int = Field(
        _DEFAULT.hold_candidates, ge=1, le=10, description="How many of the best hosts get a hold."
    )
    hold_seconds: Seconds = Field(
        _DEFAULT.hold_seconds, description="How long an unconfirmed hold lasts."
    )
    evacuation_shuffle_k: int = Field(
        _DEFAULT.evacuation_shuffle_k,
        ge=0,
        le=1000,
        description="Shuffle this many of an evacuation's best hosts; 0 is off.",
    )
    landed_grace_seconds: Seconds = Field(
        _DEFAULT.landed_grace_seconds,
        description="How long a live source may omit a landed VM before its capacity is freed.",
    )
    inventory_max_age_seconds: Seconds = Field(
        _DEFAULT.inventory_max_age_seconds,
        description="How long a live source may fail before requests are answered `failed`.",
    )
    host_absence_seconds: Seconds = Field(
        _DEFAULT.host_absence_seconds,
        description="How long a host's reservations stay after its source stops listing it.",
    )
    slot_tracking: bool = Field(
        _DEFAULT.slot_tracking, description="Enter placed VMs in their project's slots."
    )
    allocation_grace_period: Duration = Field(
        _DEFAULT.allocation_grace_period,
        description="How long a slot waits for a VM that has no hold.",
    )
    enable_payg_pre_allocation: bool = Field(
        _DEFAULT.enable_payg_pre_allocation,
        description="Give the project's running VMs slots on their own hosts "
        "before a commitment takes new capacity.",
    )
    max_slots_per_commitment: int = Field(
        _DEFAULT.max_slots_per_commitment,
        ge=0,
        le=10**9,
        description="Reject a commitment that needs more new slots; 0 is no limit.",
    )
    flavor_group_pipelines: Pairs = Field(
        default_factory=dict,
        description="The pipeline that places a group's slots: v2=name,*=other.",
    )
    pipeline_default: str = Field(
        _DEFAULT.pipeline_default, description="The pipeline that places other groups' slots."
    )
    capacity_total_pipeline: str = Field(
        _DEFAULT.capacity_total_pipeline,
        description="The pipeline that counts the capacity of empty hosts.",
    )
    capacity_placeable_pipeline: str = Field(
        _DEFAULT.capacity_placeable_pipeline,
        description="The pipeline that counts the capacity that is free now.",
    )
    never_move_vms: Items = Field(
        default_factory=list, description="Ids or names of VMs that no plan may move."
    )
    never_move_projects: Items = Field(
        default_factory=list, description="Ids or names of projects whose VMs no plan may move."
    )
    never_move_flavors: Items = Field(
        default_factory=list, description="Globs of flavor names whose VMs no plan may move."
    )
    disable_group_policy_check_upcall: bool = Field(
        default=False,
        description="Every compute host has Nova's workaround of this name, so a drain may force "
        "the moves of an affinity group.",
    )
    failover_spread_label: str = Field(
        "",
        description="A host label, such as rack. Failover cover survives the loss of a whole one.",
    )
    format_version: int = Field(
        _DEFAULT.format_version,
        ge=1,
        le=2,
        description="Set it to 1 while a release that knows only CPU and memory still runs.",
    )

    def policy(self) -> Policy:
        of_files = {"fleet", "cpu_allocation_ratio", "ram_allocation_ratio", "pipelines"}
        given = self.model_dump(exclude=of_files)
        given.update({key: tuple(value) for key, value in given.items() if isinstance(value, list)})
        return Policy(**given)
