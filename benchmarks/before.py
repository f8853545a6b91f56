"""A plain request's CPU time in this tree and in another commit, measured in turns.

python -m benchmarks.before [COMMIT]    # By default, the last release.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.released.releases import RELEASES

_ROOT = Path(__file__).parent.parent
_TURNS = 5


def measure(commit: str = RELEASES[-1].name) -> tuple[float, float]:
    """The medians then and now, in milliseconds."""
    with tempfile.TemporaryDirectory() as then:
        tree = subprocess.check_output(["git", "archive", commit], cwd=_ROOT)  # noqa: S607
        subprocess.run(["tar", "x"], input=tree, cwd=then, check=True)  # noqa: S607
        turns = [(_milliseconds(then), _milliseconds(_ROOT)) for _ in range(_TURNS)]
    before, now = map(statistics.median, zip(*turns, strict=True))
    return before, now


def _milliseconds(tree: str | Path) -> float:
    command = [sys.executable, "-m", "benchmarks.decisions", "1000"]
    table = subprocess.check_output(command, cwd=tree, env=os.environ | {"PYTHONPATH": "worker"})
    return float(table.split()[-2])


if __name__ == "__main__":
    old, new = measure(*sys.argv[1:])
    print(f"{old:.3f} ms then, {new:.3f} ms now: {new / old:.2f} times")
