"""A pipeline as it is written down, before its steps are looked up."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

ParamValue = str | bool | int | float | tuple[str, ...] | Mapping[str, float]


@dataclass(frozen=True, slots=True)
class StepSpec:
    name: str
    params: tuple[tuple[str, ParamValue], ...] = ()
    multiplier: float = 1.0
    description: str = ""


@dataclass(frozen=True, slots=True)
class PipelineSpec:
    kind: ClassVar[str] = "Pipeline"

    name: str
    filters: tuple[StepSpec, ...] = ()
    weighers: tuple[StepSpec, ...] = ()
    detectors: tuple[StepSpec, ...] = ()
    ignore_preselection: bool | None = None
    domain: str = "nova"
    type: str = "filter-weigher"
    description: str = ""
    default: bool = False  # It takes the place of the shipped pipelines for KVM.

    def places(self, domain: str) -> bool:
        return self.domain == domain and self.type == "filter-weigher"
