"""Renders a comparison as one self-contained HTML page without scripts."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from moorage import __version__
from moorage.services.replay.comparison import Comparison, Difference, Kind
from moorage.services.replay.figures import figure_rows
from moorage.services.replay.measures import Sample

KIND_TEXTS = {
    Kind.REFUSED: "No longer placed",
    Kind.PLACED: "Newly placed",
    Kind.OTHER: "Another outcome",
    Kind.MOVED: "On another host",
}
_WIDTH, _HEIGHT = 400, 160
_PLOTS: dict[str, Callable[[Sample], float]] = {
    "Refusals so far": lambda sample: sample.refusals,
    "Empty hosts": lambda sample: sample.packing.empty_hosts,
    "CPU density, %": lambda sample: 100 * sample.packing.cpu_density,
    "Memory density, %": lambda sample: 100 * sample.packing.memory_density,
    "Stranded vCPUs": lambda sample: sample.packing.stranded_vcpus,
    "Stranded memory, GiB": lambda sample: sample.packing.stranded_memory_gib,
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["number"] = "{:,.10g}".format


class _Plot(NamedTuple):
    title: str
    x_ticks: list[tuple[float, float]]  # Each tick's position and value.
    y_ticks: list[tuple[float, float]]
    lines: list[str]


def render_report(
    source: str,
    comparison: Comparison,
    differences: Sequence[Difference],
    verdict: str,
    failed: Sequence[str],
) -> str:
    summaries = comparison.summaries()
    series = [replay.measures.samples() for replay in comparison.replays]
    return _TEMPLATES.get_template("report.html").render(
        source=source,
        summaries=summaries,
        rows=figure_rows(summaries),
        plots=[_plot(title, value, series) for title, value in _PLOTS.items()],
        differences=differences,
        kinds=KIND_TEXTS,
        verdict=verdict,
        failed=failed,
        width=_WIDTH,
        height=_HEIGHT,
        version=__version__,
    )


def _plot(title: str, value: Callable[[Sample], float], series: list[list[Sample]]) -> _Plot:
    right = max(series[0][-1].requests, 1)
    y_ticks = _ticks(max(value(sample) for samples in series for sample in samples))

    def x(requests: float) -> float:
        return round(_WIDTH * requests / right, 1)

    def y(amount: float) -> float:
        return round(_HEIGHT * (1 - amount / y_ticks[-1]), 1)

    return _Plot(
        title,
        [(x(tick), tick) for tick in _ticks(right) if tick <= right],
        [(y(tick), tick) for tick in y_ticks],
        [" ".join(f"{x(one.requests)},{y(value(one))}" for one in samples) for samples in series],
    )


def _ticks(highest: float) -> list[int]:
    """Axis ticks: round whole numbers from 0 to at least `highest`."""
    rough = max(highest / 5, 1)
    unit: int = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [step * number for number in range(max(math.ceil(highest / step), 1) + 1)]
