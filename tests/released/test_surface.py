"""Every public name of a release still exists, and takes what it took."""

import json
import subprocess
import sys

import pytest

from tests.released.surface import breaks
from tests.support.processes import environment

SECTIONS = "python run commands settings steps messages channels chart shim routes metrics"


@pytest.fixture(scope="module")
def surfaces(release, tmp_path_factory, pytestconfig):
    """The release's and today's. A process of its own keeps other tests' imports out of it."""
    scratch = tmp_path_factory.mktemp("surface")
    command = [sys.executable, "-m", "tests.released.surface", release, scratch]
    printed = subprocess.check_output(command, cwd=pytestconfig.rootpath, env=environment({}))
    return json.loads((release / "surface.json").read_text()), json.loads(printed)


@pytest.mark.parametrize("section", SECTIONS.split())
def test_nothing_public_is_gone_or_changed(surfaces, section):
    released, today = surfaces
    assert list(today) == SECTIONS.split()
    assert released[section]
    assert breaks(released[section], today[section]) == []
