"""From a pipeline as written to its steps, refusing the whole of it for any mistake."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from moorage.engine.filters import FILTERS
from moorage.engine.step import Filter, Step, Weigher
from moorage.engine.weighers import WEIGHERS
from moorage.model.decision import Check
from moorage.model.errors import InvalidInputError, Problem
from moorage.model.pipeline import ParamValue, PipelineSpec, StepSpec
from moorage.model.text import unknown_text

S = TypeVar("S", bound=Step)


class Registry:
    """The steps that pipelines may name: ours, and those of other packages."""

    def __init__(self, extra: Iterable[type[Step]] = ()) -> None:
        self.filters: dict[str, type[Filter]] = {}
        self.weighers: dict[str, type[Weigher]] = {}
        for step in (*FILTERS, *WEIGHERS, *extra):
            if step.name in self.filters or step.name in self.weighers:
                raise InvalidInputError(f"two steps are named '{step.name}'")
            if issubclass(step, Filter):
                self.filters[step.name] = step
            elif issubclass(step, Weigher):
                self.weighers[step.name] = step


class Weighted(NamedTuple):
    weigher: Weigher
    multiplier: float


@dataclass(frozen=True, slots=True)
class Pipeline:
    spec: PipelineSpec
    filters: tuple[Filter, ...]
    weighers: tuple[Weighted, ...]
    checks: frozenset[Check]


def compile_pipeline(spec: PipelineSpec, registry: Registry) -> Pipeline:
    """Raises InvalidInputError with every problem, each at its path in the Pipeline object."""
    problems: list[Problem] = []
    allowed = ("detectors",) if spec.type == "detector" else ("filters", "weighers")
    problems += (
        Problem(("spec", section), f"a pipeline of type {spec.type} cannot have {section}")
        for section in ("filters", "weighers", "detectors")
        if getattr(spec, section) and section not in allowed
    )
    filters = _build_all(spec.filters, "filter", registry.filters, registry.weighers, problems)
    weighers = _build_all(spec.weighers, "weigher", registry.weighers, registry.filters, problems)
    no_detectors: dict[str, type[Step]] = {}
    _build_all(spec.detectors, "detector", no_detectors, {}, problems)
    if problems:
        raise InvalidInputError.of(problems)
    multipliers = (step.multiplier for step in spec.weighers)
    return Pipeline(
        spec,
        tuple(filters),
        tuple(map(Weighted, weighers, multipliers)),
        frozenset(step.keeps for step in filters if step.keeps),
    )


def _build_all(
    specs: tuple[StepSpec, ...],
    noun: str,
    known: Mapping[str, type[S]],
    misplaced: Mapping[str, object],
    problems: list[Problem],
) -> list[S]:
    steps: list[S] = []
    seen: set[str] = set()
    for number, spec in enumerate(specs):
        try:
            if spec.name in seen:
                raise InvalidInputError(f"'{spec.name}' is listed twice", "name")  # noqa: TRY301
            seen.add(spec.name)
            steps.append(_build(spec, noun, known, misplaced))
        except InvalidInputError as error:
            problems += error.under("spec", f"{noun}s", number).problems
    return steps


def _build(
    spec: StepSpec, noun: str, known: Mapping[str, type[S]], misplaced: Mapping[str, object]
) -> S:
    if spec.name in misplaced:
        other = "weighers" if noun == "filter" else "filters"
        raise InvalidInputError(f"'{spec.name}' is no {noun}; list it under {other}", "name")
    if spec.name not in known:
        raise InvalidInputError(unknown_text(noun, spec.name, known), "name")
    step = known[spec.name]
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
