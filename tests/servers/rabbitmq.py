"""A private RabbitMQ node."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from tests.servers.certificates import issue_certificates
from tests.servers.erlang import PortMapper
from tests.servers.ports import LOOPBACK, free_port, is_listening
from tests.servers.process import Process, ServerError
from tests.servers.programs import Program
from tests.servers.server import Server
from tests.servers.vhosts import Vhosts

RABBITMQ = Program(
    "rabbitmq-server",
    conda="rabbitmq-server",
    debian="rabbitmq-server",
    debian_folder="/usr/lib/rabbitmq/bin",
)

# Idle schedulers sleep instead of spinning, and distribution stays on loopback.
_ERLANG_FLAGS = (
    "+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false "
    "-kernel inet_dist_use_interface {127,0,0,1}"
)


class RabbitMQ(Server):
    """`config` adds to rabbitmq.conf, as in `{"heartbeat": 2}`.

    Wait a second between declaring a quorum queue and `kill`: the node has not yet written
    down a younger queue, and recovers it as a new one that may not answer.
    """

    def __init__(
        self,
        *,
        tls: bool = False,
        config: Mapping[str, object] | None = None,
        port_mapper: PortMapper | None = None,
    ) -> None:
        self._programs = RABBITMQ.find().parent
        self._owns_port_mapper = port_mapper is None
        self._port_mapper = port_mapper or PortMapper(self._programs)
        super().__init__()
        self.port, management_port, self._distribution_port = (free_port() for _ in range(3))
        self.name = f"rabbit{self.port}@localhost"
        self.url = f"amqp://guest:guest@{LOOPBACK}:{self.port}/"
        self.vhosts = Vhosts(self.url, f"http://{LOOPBACK}:{management_port}")
        self.config: dict[str, object] = {
            "listeners.tcp.1": f"{LOOPBACK}:{self.port}",
            "distribution.listener.interface": LOOPBACK,
            "management.tcp.ip": LOOPBACK,
            "management.tcp.port": management_port,
            "log.console": "true",
            "log.file": "false",
        }
        self._certificates = issue_certificates(self.folder) if tls else None
        if self._certificates:
            self._tls_port = free_port()
            self.config |= {
                "listeners.ssl.1": f"{LOOPBACK}:{self._tls_port}",
                "ssl_options.cacertfile": self._certificates.ca,
                "ssl_options.certfile": self._certificates.certificate,
                "ssl_options.keyfile": self._certificates.key,
                "ssl_options.verify": "verify_none",
            }
        self.config |= config or {}

    @property
    def ca_file(self) -> Path:
        if not self._certificates:
            raise ServerError("this RabbitMQ was made without tls=True")
        return self._certificates.ca

    @property
    def tls_url(self) -> str:
        """Clients differ in how they are told of `ca_file`, so the URL does not name it."""
        if not self._certificates:
            raise ServerError("this RabbitMQ was made without tls=True")
        return f"amqps://guest:guest@{LOOPBACK}:{self._tls_port}/"

    def create_vhost(self) -> str:
        """The URL of a new, empty virtual host."""
        return self.vhosts.create()

    def run_tool(self, tool: str, *arguments: str) -> str:
        """Runs rabbitmqctl or one of its siblings against this node, in about a second."""
        done = subprocess.run(
            [str(self._programs / tool), "--node", self.name, "--quiet", *arguments],
            check=False,
            capture_output=True,
            text=True,
            timeout=90,
            env=self._environment(),
        )
        if done.returncode:
            raise ServerError(f"{tool} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def raise_alarm(self, resource: str = "memory") -> None:
        """A real alarm, by a limit that no machine meets."""
        if resource == "memory":
            self.run_tool("rabbitmqctl", "set_vm_memory_high_watermark", "0.000001")
        else:
            self.run_tool("rabbitmqctl", "set_disk_free_limit", str(2**60))

    def clear_alarm(self, resource: str = "memory") -> None:
        if resource == "memory":
            self.run_tool("rabbitmqctl", "set_vm_memory_high_watermark", "0.6")
        else:
            self.run_tool("rabbitmqctl", "set_disk_free_limit", "50MB")

    def close(self) -> None:
        super().close()
        if self._owns_port_mapper:
            self._port_mapper.close()

    def _spawn(self) -> Process:
        self._port_mapper.start()
        settings = "".join(f"{name} = {value}\n" for name, value in self.config.items())
        (self.folder / "rabbitmq.conf").write_text(settings)
        (self.folder / "plugins").write_text("[rabbitmq_management].\n")
        (self.folder / "env.conf").touch()
        command = [self._programs / "rabbitmq-server"]
        log = self.folder / "server.log"
        return Process(command, log, env=self._environment(), cwd=self.folder)

    def _environment(self) -> dict[str, str]:
        return self._port_mapper.environment | {
            "ERL_CRASH_DUMP_SECONDS": "0",
            "RABBITMQ_NODENAME": self.name,
            "RABBITMQ_DIST_PORT": str(self._distribution_port),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            "RABBITMQ_LOG_BASE": str(self.folder / "log"),
            "RABBITMQ_CONF_ENV_FILE": str(self.folder / "env.conf"),
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(self.folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "plugins"),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": _ERLANG_FLAGS,
            "RABBITMQ_CTL_ERL_ARGS": _ERLANG_FLAGS,
            "RUNNING_UNDER_SYSTEMD": "true",  # The start script then becomes the broker.
        }

    def _is_ready(self) -> bool:
        return is_listening(self.port) and self.vhosts.is_ready()
