"""Commands that run inside the test's own process."""

import logging
import os
from typing import NamedTuple

import pytest
import structlog

from moorage.cli.main import build_app
from tests.support.processes import json_lines


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def results(self):
        return json_lines(self.out)

    @property
    def decisions(self):
        return self.results[:-1]

    @property
    def summary(self):
        return self.results[-1]["summary"]


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process, which spares each test Python's start-up."""
    for name in [name for name in os.environ if name.startswith("MOORAGE_")]:
        monkeypatch.delenv(name)

    # A command that sets up logging would leave it writing to this test's closed stream.
    configure = structlog.configure
    uncached = {"cache_logger_on_first_use": False}
    monkeypatch.setattr(
        structlog, "configure", lambda *a, **given: configure(*a, **given | uncached)
    )
    monkeypatch.setattr(logging.root, "handlers", [])

    def run(*words):
        capsys.readouterr()
        status = build_app(words[0])(list(map(str, words)), standalone_mode=False)
        return Ran(status, *capsys.readouterr())

    yield run
    structlog.reset_defaults()
