"""The settings that change decisions. They are journalled, so that any replica decides alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from moorage.model.flavor import Family

DAY = 86_400.0


@dataclass(frozen=True, slots=True)
class Policy:
    kind: ClassVar[str] = "Policy"

    name: str = "policy"
    host_selector: Mapping[str, str] = field(default_factory=dict)
    default_family: Family = "kvm"
    hold_candidates: int = 1
    hold_seconds: float = 900.0
    evacuation_shuffle_k: int = 0
    landed_grace_seconds: float = 900.0
    inventory_max_age_seconds: float = 900.0
