import os

import pytest

from moorage.sources.openstack import reads, source
from tests.nova.cloud import Cloud, Follower
from tests.nova.nova_api import NovaApi
from tests.nova.placement import Placement


@pytest.fixture(scope="session")
def placement(tmp_path_factory):
    with Placement(tmp_path_factory.mktemp("placement")) as service:
        yield service


@pytest.fixture
def no_cloud(monkeypatch, tmp_path):
    """Whatever cloud the developer is logged in to is out of reach."""
    for name in [name for name in os.environ if name.startswith("OS_")]:
        monkeypatch.delenv(name)
    for name in ("OS_CLIENT_CONFIG_FILE", "OS_CLIENT_SECURE_FILE"):
        file = tmp_path / f"{name}.yaml"
        file.write_text("clouds: {}\n")
        monkeypatch.setenv(name, str(file))


@pytest.fixture
def cloud(placement, no_cloud, monkeypatch):
    # However slow the machine is, a poll waits for every list, and takes none for costly.
    monkeypatch.setattr(reads, "PATIENCE_SECONDS", 300)
    monkeypatch.setattr(source, "_PAUSE_PER_READ_SECOND", 0)
    with NovaApi(placement.url) as nova:
        for name, value in nova.variables().items():
            monkeypatch.setenv(name, value)
        yield Cloud(placement, nova)
    placement.clear()


@pytest.fixture
async def follower(cloud):
    following = Follower()
    yield following
    await following.reader.close()
