import os
from contextlib import AsyncExitStack

import pytest

from tests.kubernetes.cluster import MONITORING, OTHERS, OURS, Cluster
from tests.kubernetes.embedded import Embedded

VALUES = MONITORING | {
    "settings": {"capacity_min_reconcile_interval": 0.2, "checkpoint_entries": 2_000_000},
    "pipelines": {"from-values": {"filters": [{"name": "filter_has_enough_capacity"}]}},
}


@pytest.fixture(autouse=True)
def _no_ambient_settings(monkeypatch):
    """These tests load settings in this process, and must reach no servers but their own."""
    for name in os.environ.keys() - {"MOORAGE_TEST_TOOLS"}:
        if name.startswith(("MOORAGE_", "KUBE")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="package")
def installed():
    with Cluster() as server:
        server.install(VALUES)
        yield server


@pytest.fixture
def cluster(installed):
    yield installed
    installed.start()
    for resource in (*OTHERS, *OURS):
        installed.delete(resource)


@pytest.fixture
async def start(tmp_path):
    """Starts a worker in this process. All of a test's workers have the same database."""
    async with AsyncExitStack() as stack:

        async def started(**settings):
            return await stack.enter_async_context(Embedded(tmp_path, **settings))

        yield started
