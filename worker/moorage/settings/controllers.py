"""Settings for the controllers."""

import re
from dataclasses import replace
from typing import Annotated, get_args

from pydantic import Field, ValidationInfo, field_validator

from moorage.model.analysis.moves import MAX_MOVES, Goal, Question
from moorage.settings.base import Items, Pairs, Settings
from moorage.settings.durations import Duration

_, _AS_WRITTEN, _AS_PAIRS = get_args(Pairs)
Counts = Annotated[dict[str, Annotated[int, Field(ge=0, le=10)]], _AS_WRITTEN, _AS_PAIRS]


class ControllerSettings(Settings):
    capacity_min_reconcile_interval: Duration = Field(
        30, description="The least time between two capacity runs."
    )
    capacity_reconcile_interval: Duration = Field(
        300, description="The time between capacity runs when nothing changes."
    )
    flavor_failover_requirements: Counts = Field(
        default_factory=dict,
        description="How many failover reservations a VM needs, by flavor name: glob=count,...",
    )
    use_flavor_group_resources: bool = Field(
        default=False,
        description="Size new failover reservations for the group's largest flavor, "
        "so that more VMs can share them.",
    )
    limit_one_new_reservation_per_hypervisor: bool = Field(
        default=False, description="At most one new failover reservation per host in each cycle."
    )
    failover_vms_per_cycle: int = Field(
        50,
        ge=1,
        le=10_000,
        description="How many VMs one failover cycle tries to cover. "
        "Raise it to cover a large cloud sooner.",
    )
    failover_min_interval: Duration = Field(
        10, description="The least time between two failover cycles."
    )
    failover_revalidation_interval: Duration = Field(
        1_800,
        description="How often a failover reservation is checked for each of its VMs, "
        "give or take a tenth.",
    )
    slot_eviction: bool = Field(
        default=True, description="Move slots off hosts that stay oversubscribed."
    )
    oversubscription_grace_period: Duration = Field(
        180, description="How long a host may be oversubscribed before a slot is moved."
    )
    limes_url: str | None = Field(
        None, pattern=r"^https?://\S+$", description="Limes' API. Set it to sync commitments."
    )
    limes_cloud: str | None = Field(
        None, description="The entry in clouds.yaml to call Limes with; OS_* variables if unset."
    )
    limes_sync_interval: Duration = Field(3_600, description="The time between syncs with Limes.")
    scheduler_names: Items = Field(
        default_factory=lambda: ["moorage", "pods"],
        description="The schedulerName values of the pods to place; moorage and pods if unset.",
    )
    descheduler_pipeline: str = Field(
        "kvm-descheduler", description="The detector pipeline that finds VMs to move."
    )
    descheduler_interval: Duration = Field(60, description="The time between descheduler rounds.")
    disable_descheduler_dry_run: bool = Field(
        default=False, description="Let the descheduler and rebalance_goal ask Nova for migrations."
    )
    descheduler_max_migrations: int = Field(
        1, ge=1, le=1_000, description="How many descheduler migrations may run at once."
    )
    descheduler_migration_deadline: Duration = Field(
        3_600, description="How long a migration may take before it counts as failed."
    )
    rebalance_goal: str = Field(
        "",
        pattern=r"^(|repair|empty-hosts|even|even:telemetry|room-for:.+)$",
        description="A goal to keep: repair, empty-hosts, even, even:telemetry, room-for:FLAVOR "
        "or room-for:FLAVOR=COUNT.",
    )
    rebalance_interval: Duration = Field(3_600, description="The time between plans for that goal.")
    rebalance_max_moves: int = Field(
        10, ge=1, le=MAX_MOVES, description="The most migrations in one of those plans."
    )
    rebalance_zone: str = Field("", description="Keep the goal only in this zone.")

    def scheduled_question(self) -> Question | None:
        if not self.rebalance_goal:
            return None
        goal, _, detail = self.rebalance_goal.partition(":")
        question = Question(
            zone=self.rebalance_zone, goal=Goal(goal), max_moves=self.rebalance_max_moves
        )
        if goal != Goal.ROOM_FOR:
            return replace(question, by_telemetry=bool(detail))
        counted = re.fullmatch(r"(.+)=([0-9]{1,9})", detail)
        flavor, count = counted.groups() if counted else (detail, 0)
        return replace(question, flavor=flavor, count=int(count))

    @field_validator("capacity_reconcile_interval")
    @classmethod
    def _is_the_longer(cls, interval: float, info: ValidationInfo) -> float:
        if interval <= info.data.get("capacity_min_reconcile_interval", 0):
            raise ValueError("must be longer than capacity_min_reconcile_interval")
        return interval
