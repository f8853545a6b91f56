"""A private Erlang port mapper, through which RabbitMQ nodes and their tools find each other."""

import os
import secrets
import shutil
from pathlib import Path

from tests.servers.ports import LOOPBACK, free_port, is_listening
from tests.servers.process import Process
from tests.servers.programs import MissingProgramError
from tests.servers.server import Server


class PortMapper(Server):
    """Prefers the Erlang in the folder `beside`, which conda keeps off PATH."""

    def __init__(self, beside: Path) -> None:
        path = os.pathsep.join([str(beside), os.environ.get("PATH", os.defpath)])
        self._epmd = shutil.which("epmd", path=path)
        if not self._epmd:
            raise MissingProgramError("RabbitMQ needs Erlang's erl and epmd on PATH.")
        super().__init__()
        self._port = free_port()
        cookie = self.folder / ".erlang.cookie"
        cookie.write_text(secrets.token_hex())
        cookie.chmod(0o400)
        self.environment = {
            "PATH": path,
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "ERL_EPMD_PORT": str(self._port),
            "ERL_EPMD_ADDRESS": LOOPBACK,
        }

    def _spawn(self) -> Process:
        return Process([self._epmd], self.folder / "server.log", env=self.environment)

    def _is_ready(self) -> bool:
        return is_listening(self._port)
