"""Compiling a pipeline as written into its steps. Any mistake refuses the whole pipeline."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from moorage.engine.detectors import DETECTORS
from moorage.engine.filters import CLUSTER_FILTERS, FILTERS
from moorage.engine.filters.capacity import HasEnoughCapacity
from moorage.engine.resources.rules import ResourceRules
from moorage.engine.step import Detector, Filter, NovaAwareFilter, Step, Weigher
from moorage.engine.weighers import WEIGHERS
from moorage.model.decision import Check
from moorage.model.demand.demand import Topic
from moorage.model.domain import DOMAINS, NOVA
from moorage.model.errors import InvalidInputError, Problem
from moorage.model.ledger.reservation import FAILOVER, HOLD, SLOT
from moorage.model.pipeline import ParamValue, PipelineSpec, StepSpec
from moorage.model.text import unknown_text

_NOUNS: dict[type[Step], str] = {Filter: "filter", Weigher: "weigher", Detector: "detector"}


class Registry:
    """The steps that pipelines may name: ours, and those of other packages."""

    def __init__(self, extra: Iterable[type[Step]] = ()) -> None:
        self.steps: dict[str, dict[str, type[Step]]] = {domain: {} for domain in DOMAINS}
        for step in (*FILTERS, *CLUSTER_FILTERS, *WEIGHERS, *DETECTORS, *extra):
            for domain in step.domains:
                if domain not in DOMAINS:
                    problem = unknown_text("domain", domain, DOMAINS)
                    raise InvalidInputError(f"the step '{step.name}' has an {problem}")
                if step.name in self.steps[domain]:
                    raise InvalidInputError(f"two steps are named '{step.name}'")
                self.steps[domain][step.name] = step


class Weighted(NamedTuple):
    weigher: Weigher
    multiplier: float


@dataclass(frozen=True, slots=True)
class Pipeline:
    spec: PipelineSpec
    filters: tuple[Filter, ...]
    weighers: tuple[Weighted, ...]
    checks: frozenset[Check]
    detectors: tuple[Detector, ...] = ()
    # Other systems' types of reservation that the capacity filter is told to treat as free.
    ignored_reservation_types: frozenset[str] = frozenset()
    resource_rules: ResourceRules | None = None  # None without the capacity filter.
    covers: frozenset[Topic] = frozenset()


def compile_pipeline(spec: PipelineSpec, registry: Registry) -> Pipeline:
    """Raises InvalidInputError with every problem, each at its path in the Pipeline object."""
    problems: list[Problem] = []
    allowed = ("detectors",) if spec.type == "detector" else ("filters", "weighers")
    problems += (
        Problem(("spec", section), f"a pipeline of type {spec.type} cannot have {section}")
        for section in ("filters", "weighers", "detectors")
        if getattr(spec, section) and section not in allowed
    )
    if spec.default and not spec.places(NOVA.name):
        problems.append(Problem(("spec", "default"), "is only for pipelines that place Nova's VMs"))
    filters, weighers, detectors = (_build_all(spec, kind, registry, problems) for kind in _NOUNS)
    if problems:
        raise InvalidInputError.of(problems)
    multipliers = (step.multiplier for step in spec.weighers)
    capacity = next((step for step in filters if isinstance(step, HasEnoughCapacity)), None)
    return Pipeline(
        spec,
        tuple(filters),
        tuple(map(Weighted, weighers, multipliers)),
        frozenset(step.keeps for step in filters if step.keeps),
        tuple(detectors),
        capacity.ignored_types.difference((HOLD, SLOT, FAILOVER)) if capacity else frozenset(),
        capacity.rules if capacity else None,
        frozenset().union(*(step.covers for step in filters if isinstance(step, NovaAwareFilter))),
    )


def _build_all(
    pipeline: PipelineSpec, kind: type[Step], registry: Registry, problems: list[Problem]
) -> list[Any]:
    section, steps, seen = f"{_NOUNS[kind]}s", [], set()
    for number, spec in enumerate(getattr(pipeline, section)):
        try:
            if spec.name in seen:
                raise InvalidInputError(f"'{spec.name}' is listed twice", "name")  # noqa: TRY301
            seen.add(spec.name)
            steps.append(_build(_look_up(spec.name, kind, pipeline.domain, registry), spec))
        except InvalidInputError as error:
            problems += error.under("spec", section, number).problems
    return steps


def _look_up(name: str, kind: type[Step], domain: str, registry: Registry) -> type[Step]:
    noun, steps = _NOUNS[kind], registry.steps[domain]
    if step := steps.get(name):
        if issubclass(step, kind):
            return step
        proper = next(_NOUNS[other] for other in _NOUNS if issubclass(step, other))
        text = f"'{name}' is no {noun}; list it under {proper}s"
    elif homes := [other for other in registry.steps if name in registry.steps[other]]:
        text = f"'{name}' is for schedulingDomain {' or '.join(homes)}, not {domain}"
    else:
        text = unknown_text(noun, name, [one for one in steps if issubclass(steps[one], kind)])
    raise InvalidInputError(text, "name")


def _build(step: type[Step], spec: StepSpec) -> Step:
    params = _checked_params(spec, step.defaults)
    try:
        return step(params)
    except InvalidInputError as error:
        position = {key: number for number, (key, _) in enumerate(spec.params)}
        raise InvalidInputError.of(
            Problem(("params", position[path[0]]), f"{path[0]} {message}")
            if path and path[0] in position
            else Problem(("name",), " ".join(map(str, (f"{spec.name}:", *path, message))))
            for path, message in error.problems
        ) from None


def _checked_params(spec: StepSpec, defaults: Mapping[str, ParamValue]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    problems = []
    for number, (key, value) in enumerate(spec.params):
        if key not in defaults:
            text = unknown_text("parameter", key, defaults)
            text = text if defaults else f"{spec.name} takes no parameters, but has '{key}'"
            problems.append(Problem(("params", number, "key"), text))
            continue
        wanted = value_field(defaults[key])
        widened = wanted == "floatValue" and value_field(value) == "intValue"
        if key in given:
            problems.append(Problem(("params", number, "key"), f"'{key}' is given twice"))
        elif value_field(value) != wanted and not widened:
            text = f"'{key}' takes a {wanted}, not a {value_field(value)}"
            problems.append(Problem(("params", number), text))
        given[key] = float(value) if widened and isinstance(value, int) else value
    if problems:
        raise InvalidInputError.of(problems)
    return {**defaults, **given}


def value_field(value: ParamValue) -> str:
    """The field that holds a value of this type in a Pipeline object's `params`."""
    fields = {
        bool: "boolValue",
        int: "intValue",
        float: "floatValue",
        str: "stringValue",
        tuple: "stringListValue",
    }
    return fields.get(type(value), "floatMapValue")
