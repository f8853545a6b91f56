"""Freeze a release into tests/released/COMMIT. docs/reference/public-api.md has the steps."""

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
