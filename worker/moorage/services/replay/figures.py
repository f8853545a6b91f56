"""Formats a replay's summary for the terminal and the HTML report."""

from collections.abc import Sequence
from typing import NamedTuple

from moorage.wire.fields import Json


class Figure(NamedTuple):
    key: str
    label: str
    pattern: str = "{:,}"


_ALWAYS = (Figure("placed", "Placed"), Figure("no_host", "Refused"))
_IF_ANY = (
    Figure("placed_before_refusal", "Placed before the first refusal"),
    Figure("passed", "Passed"),
    Figure("rejected", "Rejected"),
    Figure("failed", "Failed"),
    Figure("expired", "Expired"),
    Figure("changed", "Changed decisions"),
    Figure("repeated", "Repeated messages"),
    Figure("bad_lines", "Bad lines"),
)
PACKING = (
    Figure("cpu_density", "CPU density", "{:.1%}"),
    Figure("memory_density", "Memory density", "{:.1%}"),
    Figure("stranded_vcpus", "Stranded vCPUs", "{:,.1f}"),
    Figure("stranded_memory_gib", "Stranded memory", "{:,.1f} GiB"),
    Figure("empty_hosts", "Empty hosts", "{:,.1f}"),
)


def figure_rows(summaries: Sequence[Json]) -> list[list[str]]:
    """The table's rows. Each has a label and one cell per summary."""

    def row(figure: Figure, values: Sequence[Json], suffix: str = "") -> list[str]:
        cells = (value.get(figure.key) for value in values)
        texts = ("-" if cell is None else figure.pattern.format(cell) for cell in cells)
        return [figure.label + suffix, *texts]

    causes = [summary["refusals_by_cause"] for summary in summaries]
    return [
        *(row(figure, summaries) for figure in _ALWAYS),
        *(row(Figure(cause, f"  by {cause}"), causes) for cause in sorted(set().union(*causes))),
        *(row(one, summaries) for one in _IF_ANY if any(s.get(one.key) for s in summaries)),
        row(Figure("hosts", "Hosts"), summaries),
        *(row(figure, [s["mean"] for s in summaries], ", mean") for figure in PACKING),
    ]
