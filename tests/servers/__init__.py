"""Real servers on loopback, for tests, chaos runs and benchmarks. Nothing here needs pytest."""

from tests.servers.cluster import RabbitCluster
from tests.servers.databases import Databases
from tests.servers.kubernetes import KubeApiServer
from tests.servers.link import Link
from tests.servers.ports import free_port
from tests.servers.postgres import Postgres
from tests.servers.process import Process, ServerError
from tests.servers.programs import MissingProgramError, Program, installing, tools_folder
from tests.servers.prometheus import Prometheus
from tests.servers.rabbitmq import RabbitMQ
from tests.servers.shared import shared_broker, shared_database
from tests.servers.vhosts import Vhosts

__all__ = [
    "Databases",
    "KubeApiServer",
    "Link",
    "MissingProgramError",
    "Postgres",
    "Process",
    "Program",
    "Prometheus",
    "RabbitCluster",
    "RabbitMQ",
    "ServerError",
    "Vhosts",
    "free_port",
    "installing",
    "shared_broker",
    "shared_database",
    "tools_folder",
]
