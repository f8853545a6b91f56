"""Pipeline objects."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from moorage.engine.pipeline import value_field
from moorage.model.pipeline import ParamValue, PipelineSpec, StepSpec
from moorage.model.text import nearest
from moorage.wire.fields import Items, Json, Map, Number, without_empty
from moorage.wire.objects.common import CORTEX, Document, Part, document


class Checked(Part):
    """Ignores unknown fields, but rejects one that looks like a misspelling of a known field."""

    @model_validator(mode="before")
    @classmethod
    def _no_misspelt_fields(cls, fields: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in map(str, fields) if isinstance(fields, dict) else ():
            meant = {"parameters": "params", "weight": "multiplier"}.get(key, key)
            if key not in known and (match := nearest(meant, known, cutoff=0.75)):
                raise ValueError(f"unknown field '{key}'; did you mean '{match}'?")
        return fields


class Param(Checked):
    key: str
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    float_value: Number | None = None
    string_list_value: Items[str] | None = None
    float_map_value: Map[str, Number] | None = None

    def _values(self) -> list[ParamValue]:
        return [value for name, value in self if name != "key" and value is not None]

    @model_validator(mode="after")
    def _one_value(self) -> Self:
        if len(self._values()) != 1:
            raise ValueError(
                f"'{self.key}' needs exactly one of stringValue, boolValue, intValue, "
                "floatValue, stringListValue and floatMapValue"
            )
        return self

    def pair(self) -> tuple[str, ParamValue]:
        return self.key, self._values()[0]


class Step(Checked):
    name: str
    params: Items[Param] = ()
    multiplier: Number = 1.0
    description: str = ""

    def spec(self) -> StepSpec:
        params = tuple(param.pair() for param in self.params)
        return StepSpec(self.name, params, self.multiplier, self.description)


class PipelineBody(Checked):
    scheduling_domain: Literal["nova", "cinder", "manila", "machines", "pods"] = "nova"
    type: Literal["filter-weigher", "detector"] = "filter-weigher"
    description: str = ""
    ignore_preselection: bool | None = None
    default: bool = Field(
        default=False, description="It takes the place of the shipped pipelines for KVM."
    )
    filters: Items[Step] = ()
    weighers: Items[Step] = ()
    detectors: Items[Step] = ()


class Pipeline(Document):
    spec: PipelineBody

    def value(self) -> PipelineSpec:
        spec = self.spec
        return PipelineSpec(
            name=self.metadata.name,
            filters=tuple(step.spec() for step in spec.filters),
            weighers=tuple(step.spec() for step in spec.weighers),
            detectors=tuple(step.spec() for step in spec.detectors),
            ignore_preselection=spec.ignore_preselection,
            domain=spec.scheduling_domain,
            type=spec.type,
            description=spec.description,
            default=spec.default,
        )


def _dump_step(step: StepSpec) -> Json:
    params = [
        {"key": key, value_field(value): dict(value) if isinstance(value, Mapping) else value}
        for key, value in step.params
    ]
    dumped = without_empty(name=step.name, params=params, description=step.description)
    return dumped if step.multiplier == 1 else {**dumped, "multiplier": step.multiplier}


def dump_pipeline(pipeline: PipelineSpec) -> Json:
    spec = without_empty(
        schedulingDomain=pipeline.domain,
        type=pipeline.type,
        description=pipeline.description,
        default=pipeline.default,
        filters=list(map(_dump_step, pipeline.filters)),
        weighers=list(map(_dump_step, pipeline.weighers)),
        detectors=list(map(_dump_step, pipeline.detectors)),
    )
    if pipeline.ignore_preselection is not None:
        spec["ignorePreselection"] = pipeline.ignore_preselection
    return document(CORTEX, pipeline, spec)
