"""One broker, one worker and three schedulers serve all of the shim's tests."""

import socket
from contextlib import ExitStack, closing

import pytest

from tests.servers import RabbitMQ, free_port
from tests.shim.moorage_site import NODES, Site
from tests.shim.nova_environment import nova_python, oldest_nova_python
from tests.shim.nova_process import Nova

SCHEDULERS = {"threads": nova_python, "eventlet": nova_python, "oldest": oldest_nova_python}


def pytest_itemcollected(item):
    # Installing Nova happens in the first test's set-up, and may take longer than any test.
    item.add_marker(pytest.mark.timeout(180, func_only=True))


@pytest.fixture(scope="package")
def schedulers(tmp_path_factory):
    with ExitStack() as running:
        yield {
            kind: running.enter_context(
                closing(Nova(python(), tmp_path_factory.mktemp(kind), eventlet=kind != "threads"))
            )
            for kind, python in SCHEDULERS.items()
        }


@pytest.fixture(params=SCHEDULERS)
def nova(request, schedulers):
    """A test that takes this runs under native threads, under eventlet, and in the oldest Nova."""
    scheduler = schedulers[request.param]
    assert scheduler.call("uses_eventlet") == (request.param != "threads")
    return scheduler


@pytest.fixture(scope="package")
def site(databases, tmp_path_factory):
    # Private, because one test kills it.
    with RabbitMQ(tls=True) as broker:
        site = Site(broker, databases.create(), tmp_path_factory.mktemp("site"))
        with site.worker:
            site.open_taps()
            yield site


@pytest.fixture
def start(nova, site):
    """Restarts Nova, enforcing and failing closed unless told otherwise."""

    def start(nodes=NODES, **settings):
        usual = {"mode": "enforce", "on_error": "closed", "timeout": 60}
        nova.start(nodes, **usual | {"broker_urls": site.broker.url} | settings)

    return start


@pytest.fixture
def dead_broker():
    return f"amqp://nova:CANARY@127.0.0.1:{free_port()}/"


@pytest.fixture
def frozen_broker():
    """Takes connections and never says a word."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"amqp://nova:CANARY@127.0.0.1:{listener.getsockname()[1]}/"
