"""What decisions are made from."""

from pathlib import Path

from pydantic import Field

from moorage.model.flavor import Family
from moorage.model.policy import Policy
from moorage.settings.base import Pairs, Seconds, Settings

_DEFAULT = Policy()


class Deciding(Settings):
    fleet: Path | None = Field(None, description="A YAML, JSON or CSV file, or a folder of them.")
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
        description="How long a live source may omit a landed VM before its room comes back.",
    )
    inventory_max_age_seconds: Seconds = Field(
        _DEFAULT.inventory_max_age_seconds,
        description="How long a live source may fail before requests are answered `failed`.",
    )

    def policy(self) -> Policy:
        return Policy(**self.model_dump(exclude={"fleet", "pipelines"}))
