"""Guards for the places that reach into aiormq and pamqp."""

import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from moorage.broker.interface import Outgoing
from moorage.broker.publishing import any_header_frame, header_frame
from tests.support.processes import TIMEOUT

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
IS_PATCHED = """
from pamqp.commands import Basic
original = Basic.Properties.unmarshal
{}("amqp://127.0.0.1/")
print(Basic.Properties.unmarshal is not original)
"""


@pytest.mark.parametrize("library", ["aiormq", "pamqp"])
def test_only_the_minor_version_that_the_tests_run_with_can_be_installed(library):
    (required,) = (one for one in map(Requirement, PROJECT["dependencies"]) if one.name == library)
    tested = Version(version(library))
    assert tested in required.specifier
    assert f"{tested.major}.{tested.minor + 1}" not in required.specifier


@pytest.mark.parametrize(
    ("opener", "patched"),
    [
        ("from moorage.client import connect; connect", False),
        ("from moorage.services.process import open_broker; open_broker", True),
    ],
)
def test_pamqp_is_patched_only_in_our_own_processes(opener, patched):
    command = [sys.executable, "-c", IS_PATCHED.format(opener)]
    assert subprocess.check_output(command, text=True, timeout=TIMEOUT).strip() == str(patched)


@pytest.mark.parametrize("message_id", ["", "default-1", "é" * 127])
@pytest.mark.parametrize("more", [{}, {"correlation_id": "c"}, {"headers": {"k": "v"}}])
def test_a_header_from_the_template_is_the_one_that_pamqp_writes(message_id, more):
    for channel, size in ((1, 0), (300, 70_000)):
        message = Outgoing("exchange", "key", b"x" * size, message_id, **more)
        assert header_frame(channel, message) == any_header_frame(channel, message)
