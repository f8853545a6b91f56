"""A short request's CPU time in this tree and in another commit, measured in turns.

Both replay the same stream, because `moorage replay` is the same command in every release.

    python -m benchmarks.before [COMMIT]    # By default, the last release.
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import cloud, traffic
from moorage.wire.objects import dump_object
from tests.released.releases import RELEASES
from tests.support.build import write_fleet
from tests.support.processes import MOORAGE

_ROOT = Path(__file__).parent.parent
_TURNS, _WARM_UP, _CYCLES = 3, 400, 5_000


def measure(commit: str = RELEASES[-1].name) -> tuple[float, float]:
    """The medians then and now, in milliseconds."""
    with tempfile.TemporaryDirectory() as name:
        then = Path(name)
        tree = subprocess.check_output(["git", "archive", commit], cwd=_ROOT)  # noqa: S607
        subprocess.run(["tar", "x"], input=tree, cwd=then, check=True)  # noqa: S607
        fleet = write_fleet(then / "fleet.json", map(dump_object, cloud.objects(1_000)))
        turns = [(_milliseconds(then, fleet), _milliseconds(_ROOT, fleet)) for _ in range(_TURNS)]
    before, now = map(statistics.median, zip(*turns, strict=True))
    return before, now


def _milliseconds(tree: Path, fleet: Path) -> float:
    start, whole = (_seconds(tree, fleet, count) for count in (_WARM_UP, _WARM_UP + _CYCLES))
    return 1000 * (whole - start) / _CYCLES


def _seconds(tree: Path, fleet: Path, cycles: int) -> float:
    messages = itertools.islice(traffic.with_deletions(), cycles)
    lines = (line for boot, deletion in messages for line in (boot.short(10), deletion) if line)
    stream, before = b"\n".join(lines), os.times()
    subprocess.run(
        [*MOORAGE, "replay", "-", "--fleet", fleet, "--json"],
        input=stream,
        stdout=subprocess.DEVNULL,
        cwd=tree,
        env=os.environ | {"PYTHONPATH": "worker"},
        check=True,
    )
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


if __name__ == "__main__":
    old, new = measure(*sys.argv[1:])
    print(f"{old:.3f} ms then, {new:.3f} ms now: {new / old:.2f} times")
