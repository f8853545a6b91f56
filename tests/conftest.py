"""Fixtures for every test. One that kills a server starts its own from `tests.servers`."""

import gc
import os
from collections.abc import Iterator

import pytest
from hypothesis import settings

from tests.servers import Databases, Vhosts, shared_broker, shared_database

# Without cached bytecode, each process that a test starts would take seconds longer.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# The same examples on every run and every machine, however busy.
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")

# Each of these folders starts servers of its own, once, and stops them after its last test.
# They run first, so that no worker is left alone with one at the end.
WHOLE_FOLDERS = ("tests/cloud/", "tests/kubernetes/", "tests/shim/")


def _rank(item):
    ranks = (n for n, folder in enumerate(WHOLE_FOLDERS) if item.nodeid.startswith(folder))
    return next(ranks, len(WHOLE_FOLDERS))


def pytest_itemcollected(item):
    """A file's tests stay on one worker, and so do those of a whole folder."""
    groups = (*WHOLE_FOLDERS, item.nodeid.partition("::")[0])
    item.add_marker(pytest.mark.xdist_group(groups[_rank(item)]))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=_rank)
    # Each full collection would visit all of these tests and their modules again.
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_terminal_summary(terminalreporter, config):
    """The plugin names the seed only in the header, which -q leaves out."""
    if config.getoption("random_order_bucket") != "none":
        seed = config.getoption("random_order_seed").removeprefix("default:")
        terminalreporter.write_line(f"To repeat this order: --random-order-seed={seed}")


@pytest.fixture(scope="session")
def vhosts() -> Iterator[Vhosts]:
    with shared_broker() as shared:
        yield shared


@pytest.fixture(scope="session")
def databases() -> Iterator[Databases]:
    with shared_database() as shared:
        yield shared


@pytest.fixture
def broker_url(vhosts: Vhosts) -> Iterator[str]:
    """An empty virtual host on the shared RabbitMQ."""
    url = vhosts.create()
    yield url
    vhosts.delete(url)


@pytest.fixture
def database_url(databases: Databases) -> Iterator[str]:
    """An empty database on the shared PostgreSQL."""
    url = databases.create()
    yield url
    databases.delete(url)
