"""Conditions under which a comparison fails, for gating a change in CI."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from moorage.model.errors import InvalidInputError
from moorage.model.text import unknown_text
from moorage.wire.fields import Json


class _Measure(NamedTuple):
    badness: Callable[[Json], float]
    worse_by: str


MEASURES = {
    # Count errors too, because they also leave a VM without a host.
    "refusals": _Measure(lambda s: -s["placed"] - s["passed"], "more requests get no host"),
    "changes": _Measure(lambda s: s["changed"], "decisions change"),
    "cpu-density": _Measure(lambda s: -100 * s["mean"]["cpu_density"], "points less CPU density"),
    "memory-density": _Measure(
        lambda s: -100 * s["mean"]["memory_density"], "points less memory density"
    ),
    "stranded-cpu": _Measure(lambda s: s["mean"]["stranded_vcpus"], "more vCPUs are stranded"),
    "stranded-memory": _Measure(
        lambda s: s["mean"]["stranded_memory_gib"], "more GiB are stranded"
    ),
    "empty-hosts": _Measure(lambda s: -s["mean"]["empty_hosts"], "fewer hosts are empty"),
}


class Gate(NamedTuple):
    measure: str
    tolerance: float


def read_gates(words: Sequence[str]) -> list[Gate]:
    """Parse gates, each of the form MEASURE or MEASURE=TOLERANCE."""
    gates = []
    for word in ",".join(words).split(",") if words else ():
        name, equals, number = word.partition("=")
        name = name.strip().lower().replace("_", "-")
        if name not in MEASURES:
            raise InvalidInputError(unknown_text("measure", name, MEASURES), "--fail-on")
        try:
            tolerance = float(number) if equals else 0.0
        except ValueError:
            tolerance = math.nan
        if not math.isfinite(tolerance):
            raise InvalidInputError(f"the tolerance of {name} must be a number", "--fail-on")
        gates.append(Gate(name, tolerance))
    return gates


def failures(gates: Sequence[Gate], summaries: Sequence[Json]) -> Iterator[str]:
    baseline, *others = summaries
    for summary in others:
        for name, tolerance in gates:
            badness, worse_by = MEASURES[name]
            worse = round(badness(summary) - badness(baseline), 4)
            if worse > tolerance:
                yield (
                    f"{summary['name']} fails on {name}: {worse:,.10g} {worse_by}, "
                    f"and {tolerance:,.10g} is the limit."
                )
