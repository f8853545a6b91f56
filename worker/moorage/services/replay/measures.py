"""How a replay went: its outcomes, and how well the fleet was packed along the way."""

from collections import Counter
from statistics import fmean
from typing import NamedTuple

import numpy as np

from moorage.engine.columns.fleet import fitting
from moorage.engine.objects.free import DEFAULT_VIEW
from moorage.engine.state import State
from moorage.model.decision import Decision, Outcome
from moorage.model.request import NO_FLAVOR
from moorage.model.resources import GIB, Resources
from moorage.wire.fields import Json

_MAX_SAMPLES = 400
_MAX_SIZES = 1_000
_USUAL_SHARE = 0.95
_COUNTS = (*Outcome, "events", "repeated", "bad_lines", "recorded", "different")


class Packing(NamedTuple):
    cpu_density: float  # The share of their CPU that the hosts in use have given out.
    memory_density: float
    stranded_vcpus: float  # Free, but on hosts in use that can take no VM of a usual size.
    stranded_memory_gib: float
    empty_hosts: float


class Sample(NamedTuple):
    requests: int
    at: float
    refusals: int
    packing: Packing


class Measures:
    """Samples are evenly spaced among the requests, and thinned as the run grows longer."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.counts: Counter[str] = Counter()
        self.causes: Counter[str] = Counter()
        self.requests = 0
        self.placed_before_refusal: int | None = None
        self._sizes: Counter[Resources] = Counter()
        self._samples: list[Sample] = []
        self._stride = 1
        self._now = 0.0

    def note(self, decision: Decision, now: float) -> None:
        self.requests += 1
        self._now = now
        self.counts[decision.outcome] += 1
        if decision.outcome == Outcome.NO_HOST:
            self.causes[decision.cause] += 1
            if self.placed_before_refusal is None:
                self.placed_before_refusal = self.counts[Outcome.PLACED]
        if decision.request and decision.request.flavor is not NO_FLAVOR:
            self._sizes[decision.request.demand.size] += 1
            if len(self._sizes) > 2 * _MAX_SIZES:
                self._sizes = Counter(dict(self._sizes.most_common(_MAX_SIZES)))
        if self.requests % self._stride == 0:
            self._samples.append(self._sample())
            if len(self._samples) == _MAX_SAMPLES:
                self._samples, self._stride = self._samples[1::2], 2 * self._stride

    def samples(self) -> list[Sample]:
        """The samples so far, and one for the present."""
        return [*(one for one in self._samples if one.requests < self.requests), self._sample()]

    def summary(self) -> Json:
        packings = [sample.packing for sample in self.samples()]
        mean = Packing(*map(fmean, zip(*packings, strict=True)))
        return {
            **{str(name): self.counts[name] for name in _COUNTS},
            "requests": self.requests,
            "placed_before_refusal": self.placed_before_refusal,
            "refusals_by_cause": dict(self.causes.most_common()),
            "hosts": len(self._state.hosts),
            "mean": _rounded(mean),
            "final": _rounded(packings[-1]),
        }

    def _sample(self) -> Sample:
        return Sample(self.requests, self._now, self.counts[Outcome.NO_HOST], self._packing())

    def _packing(self) -> Packing:
        fleet = self._state.fleet
        known = ~np.isnan(fleet.capacity()).any(axis=0)
        capacity, load = fleet.capacity()[:, known], fleet.load()[:, known]
        room = fleet.free(DEFAULT_VIEW)[:, known]
        in_use = (room < np.floor(capacity)).any(axis=0) | (load > 0).any(axis=0)
        density = load[:, in_use].sum(axis=1) / np.maximum(capacity[:, in_use].sum(axis=1), 1)
        closed = in_use & bool(self._sizes)
        for size in self._usual_sizes():
            closed &= ~fitting(room, size)
        cpu, memory = np.maximum(room[:, closed], 0).sum(axis=1, dtype=np.float64).tolist()
        empty = int(np.count_nonzero(~in_use))
        return Packing(float(density[0]), float(density[1]), cpu, memory / GIB, empty)

    def _usual_sizes(self) -> list[Resources]:
        usual, missing = [], _USUAL_SHARE * self._sizes.total()
        for size, count in self._sizes.most_common():
            usual.append(size)
            if (missing := missing - count) <= 0:
                break
        return usual


def _rounded(packing: Packing) -> Json:
    return {name: round(value, 4) for name, value in packing._asdict().items()}
