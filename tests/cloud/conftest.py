"""One cloud serves all of these tests. Each test finds it without servers."""

import pytest

from tests.cloud import books
from tests.cloud.cloud import Cloud
from tests.cloud.layout import COMPUTES
from tests.cloud.openstack import until

# Tests that need an inventory that is behind hold the polls up.
WITHOUT_NOTIFICATIONS = {"notifications": False, "openstack_poll_seconds": 0.5}


def pytest_itemcollected(item):
    # Installing and starting the cloud happens in the first test's set-up.
    item.add_marker(pytest.mark.timeout(600, func_only=True))


@pytest.fixture(scope="package")
def running_cloud(tmp_path_factory):
    with Cloud(tmp_path_factory.mktemp("cloud")) as cloud:
        cloud.start()
        yield cloud


@pytest.fixture
def cloud(running_cloud, request):
    """Moorage gets no notifications, unless the test's module has `MOORAGE` with other settings."""
    cloud = running_cloud
    wanted = getattr(request.module, "MOORAGE", WITHOUT_NOTIFICATIONS)
    if cloud.moorage_settings != wanted:
        cloud.start_moorage(**wanted)
    before = unfinished_builds(cloud)
    yield cloud
    empty(cloud, before)
    if cloud.scheduler_is_altered:
        cloud.start_scheduler()


@pytest.fixture
def nova(cloud):
    return cloud.openstack


def unfinished_builds(cloud):
    logs = {host: cloud.log(host) for host in COMPUTES}
    return {
        host: log.count("Claim successful") - log.count("seconds to build instance")
        for host, log in logs.items()
    }


def empty(cloud, unfinished_before):
    nova = cloud.openstack
    nova.delete(*(server["id"] for server in nova.servers()))
    until(lambda: not any(map(nova.allocations, COMPUTES)), "Placement to be empty")
    # Nova counts a build that a deletion cut short as failed, and only a success makes it forget.
    unfinished = unfinished_builds(cloud)
    cloud.faulted.update(host for host in COMPUTES if unfinished[host] != unfinished_before[host])
    healing = [nova.boot(host=host) for host in cloud.faulted]
    for server in healing:
        assert nova.wait(server)[0] == "ACTIVE"
    nova.delete(*healing)
    cloud.faulted.clear()
    books.forget_failures(cloud)
    for one in books.objects(cloud, "Reservation"):
        if one["spec"]["type"] == "Other":
            books.send(cloud, "object.deleted", one)
    books.settle(cloud)
