"""Running one step on a few hosts, for a plugin's own tests. No server is needed."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from moorage.engine.candidates import Candidates
from moorage.engine.context import SchedulingContext
from moorage.engine.pipeline import Registry, compile_pipeline
from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.state import State
from moorage.engine.step import Filter, Step, Weigher
from moorage.model.errors import StepError
from moorage.model.inventory.host import ZONE_LABEL, Host
from moorage.model.objects import Change
from moorage.model.pipeline import PipelineSpec, StepSpec
from moorage.model.reason import Reason
from moorage.model.resources import MIB, Capacity, Resources
from moorage.wire.inbound import read_request

_REQUEST = {"instance": "vm", "flavor": {"vcpus": 1, "memory_mb": 1024}}


class FilterTrial(NamedTuple):
    kept: list[str]
    reasons: dict[str, list[Reason]]  # By removed host.
    verdicts: dict[str, str]  # The same in words.


def host(
    name: str,
    *,
    vcpus: int = 64,
    memory_mb: int = 262_144,
    used_vcpus: int = 0,
    used_memory_mb: int = 0,
    zone: str = "",
    traits: Iterable[str] = (),
    labels: Mapping[str, str] | None = None,
) -> Host:
    """A healthy KVM host."""
    return Host(
        name,
        Capacity(vcpus, memory_mb * MIB),
        Resources(used_vcpus, used_memory_mb * MIB),
        labels={**({ZONE_LABEL: zone} if zone else {}), **(labels or {})},
        traits=frozenset(traits),
        hypervisor_type="kvm",
    )


def try_filter(
    step: type[Filter],
    hosts: Iterable[Host],
    *,
    params: Mapping[str, Any] | None = None,
    request: Mapping[str, Any] | None = None,
) -> FilterTrial:
    """Run one filter. `request` has fields of a short request; the default is a small VM."""
    evaluation = _evaluate(step, hosts, params or {}, request or {})
    run, (built,) = evaluation.run, evaluation.pipeline.filters
    removed = [name for _, mask in evaluation.removals() for name in run.candidates.names_of(mask)]
    return FilterTrial(
        run.candidates.names_of(evaluation.survivors),
        {name: list(built.reasons(run, name)) for name in removed},
        {name: built.verdict(run, name) for name in removed},
    )


def try_weigher(
    step: type[Weigher],
    hosts: Iterable[Host],
    *,
    params: Mapping[str, Any] | None = None,
    request: Mapping[str, Any] | None = None,
) -> dict[str, float] | None:
    """Run one weigher. Returns each host's activation, or None if the weigher is inactive."""
    evaluation = _evaluate(step, hosts, params or {}, request or {})
    if not evaluation.weighed:
        # A worker leaves a broken weigher out with a warning. A test should fail.
        raise StepError(" ".join(evaluation.run.warnings) or "there are no hosts to weigh")
    activations = evaluation.weighed[0].activations
    if activations is None:
        return None
    return dict(zip(evaluation.run.candidates.names, activations.tolist(), strict=True))


def _evaluate(
    step: type[Step], hosts: Iterable[Host], params: Mapping[str, Any], request: Mapping[str, Any]
) -> Evaluation:
    state = State(registry=Registry([step]))
    for one in hosts:
        state.apply(Change(state.hosts.get(one.name), one))
    values = [(key, tuple(one) if isinstance(one, list) else one) for key, one in params.items()]
    steps = (StepSpec(step.name, tuple(values)),)
    filters, weighers = (steps, ()) if issubclass(step, Filter) else ((), steps)
    pipeline = compile_pipeline(PipelineSpec("test", filters, weighers), state.registry)
    run = SchedulingContext(
        state, read_request({**_REQUEST, **request}), Candidates(state.fleet), 0
    )
    return Evaluation(run, pipeline)
