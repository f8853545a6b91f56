"""Freeze a release into tests/released/COMMIT, where the tests find it by themselves.

Check the release out elsewhere, run `make lint` there to install it, and run this from here:

    RELEASE/.venv/bin/python -m tests.released.freeze

For a later release, first add what is new in it: objects and messages to `scenario.py`, Python
names to `names.py`, hooks to `every_hook.py`, and the page of the documented plugin to
`programs.py`. A frozen folder is never edited or written again.
"""

import subprocess
import tempfile
from pathlib import Path

from tests.released.freeze.ledgers import freeze_ledgers
from tests.released.freeze.names import freeze_surface
from tests.released.freeze.programs import freeze_programs
from tests.released.surface.declared import CHECKOUT


def git(*words):
    return subprocess.check_output(["git", "-C", CHECKOUT, *words], text=True).strip()


assert not git("status", "--porcelain", "--untracked-files=no"), "the release's checkout is edited"
release = Path(__file__).parents[1] / git("rev-parse", "--short=7", "HEAD")
release.mkdir()
(release / "ruff.toml").write_text('# These files are frozen.\nexclude = ["*"]\n')
for freeze in (freeze_ledgers, freeze_programs, freeze_surface):
    with tempfile.TemporaryDirectory() as scratch:
        freeze(release, Path(scratch))
