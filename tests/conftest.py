"""Fixtures for every test. One that kills a server starts its own from `tests.servers`."""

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


def pytest_itemcollected(item):
    """A file's tests stay on one worker, and so do all that share the cloud."""
    file = item.nodeid.partition("::")[0]
    group = "cloud" if file.startswith("tests/cloud/") else file
    item.add_marker(pytest.mark.xdist_group(group))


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
