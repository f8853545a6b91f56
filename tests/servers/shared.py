"""The servers that a whole run shares: containers where Docker answers, else private ones."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache

import docker

from tests.servers.databases import Databases
from tests.servers.postgres import Postgres
from tests.servers.rabbitmq import RabbitMQ
from tests.servers.vhosts import Vhosts


@cache
def docker_answers() -> bool:
    try:
        with closing(docker.from_env(timeout=5)) as client:
            return bool(client.ping())
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def shared_broker() -> Iterator[Vhosts]:
    if not docker_answers():
        with RabbitMQ() as broker:
            yield broker.vhosts
        return

    from testcontainers.community.rabbitmq import RabbitMqContainer

    image = "rabbitmq:4.2-management"
    container = RabbitMqContainer(image, 5672, username="test", password="test", vhost="/")
    # The broker opens its AMQP port, which the container waits for, after its plugins.
    with container.with_exposed_ports(15672):
        host = container.get_container_host_ip()
        amqp, management = (container.get_exposed_port(port) for port in (5672, 15672))
        yield Vhosts(f"amqp://test:test@{host}:{amqp}/", f"http://{host}:{management}")


@contextmanager
def shared_database() -> Iterator[Databases]:
    """Nobody kills the shared server, so it runs without fsync."""
    if not docker_answers():
        with Postgres(config={"fsync": "off"}) as server:
            yield Databases(server.url)
        return

    from testcontainers.community.postgres import PostgresContainer

    container = PostgresContainer("postgres:17", driver=None)
    with container.with_command("postgres -c fsync=off"):
        yield Databases(container.get_connection_url())
