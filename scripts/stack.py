"""Run the services of docker-compose.yml as local processes, for machines without Docker.

Commands, settings, health checks and their order come from that file, and the entry point and
files from the Dockerfile. Only addresses change: everything is on loopback, on ports of its own.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import yaml

from tests.servers import MissingProgramError, Postgres, Process, RabbitMQ, ServerError, free_port
from tests.servers.ports import LOOPBACK, is_listening
from tests.servers.process import report_ends

ROOT = Path(__file__).resolve().parent.parent


class Image:
    """The entry point and files of the Dockerfile's last stage, run with this interpreter."""

    def __init__(self, folder: Path) -> None:
        stage = (ROOT / "Dockerfile").read_text().rpartition("\nFROM ")[2]
        self.entrypoint: list[str] = json.loads(re.findall(r"(?m)^ENTRYPOINT (.*)", stage)[0])
        self.workdir = folder / "workdir"
        for source, target in re.findall(r"(?m)^COPY (\w\S*) (\S+)$", stage):
            shutil.copytree(ROOT / source, self.workdir / target)
        # Inherit nothing else, so that the stack cannot reach a deployment set in this shell.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
        self.environment = {"PATH": path, "HOME": str(self.workdir)}


class LocalStack(ExitStack):
    """The services that are built from this checkout. They stop when the `with` block ends."""

    def __init__(self, folder: Path, broker_url: str, database_url: str, web_port: int) -> None:
        super().__init__()
        services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
        self.services: dict[str, Any] = {k: v for k, v in services.items() if "build" in v}
        self.ports = {name: free_port() for name in self.services} | {"web": web_port}
        self.processes: dict[str, Process] = {}
        self._folder = folder
        self._image = Image(folder)
        self._urls = {"MOORAGE_BROKER_URL": broker_url, "MOORAGE_DATABASE_URL": database_url}

    def start(self) -> None:
        needs = {
            name: [other for other in service["depends_on"] if other in self.services]
            for name, service in self.services.items()
        }
        for name in TopologicalSorter(needs).static_order():
            for other in needs[name]:
                self._wait_for(other)
            service = self.services[name]
            command = [
                *service.get("entrypoint", self._image.entrypoint),
                *service.get("command", ()),
            ]
            process = Process(command, self._folder / f"{name}.log", **self._process_options(name))
            self.callback(process.stop)
            self.processes[name] = process
        for name in self.services:
            self._wait_for(name)

    def is_healthy(self, name: str) -> bool:
        check = self.services[name]["healthcheck"]
        if check.get("disable"):
            return self.processes[name].running
        if not is_listening(self.ports[name]):
            return False
        command, options = check["test"][1:], self._process_options(name)
        return not subprocess.run(command, check=False, capture_output=True, **options).returncode

    def _wait_for(self, name: str) -> None:
        self.processes[name].wait_until(lambda: self.is_healthy(name))

    def _process_options(self, name: str) -> dict[str, Any]:
        given = self.services[name]["environment"]
        local = self._urls | {"MOORAGE_BIND": LOOPBACK, "MOORAGE_PORT": str(self.ports[name])}
        settings = {variable: local.get(variable, value) for variable, value in given.items()}
        return {"cwd": self._image.workdir, "env": self._image.environment | settings}


def run(port: int) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="moorage-stack-")))
        print("Starting RabbitMQ and PostgreSQL", flush=True)
        broker_url = stack.enter_context(RabbitMQ()).url
        database_url = stack.enter_context(Postgres()).create_database()
        local = stack.enter_context(LocalStack(folder, broker_url, database_url, port))
        local.start()
        for name, process in local.processes.items():
            print(f"  {name:<12} pid {process.pid:<8} {process.log}")
        print(
            f"\nThe visualiser is at http://{LOOPBACK}:{port}. For the commands:\n\n"
            f"  export MOORAGE_BROKER_URL={broker_url}\n"
            f"  export MOORAGE_DATABASE_URL={database_url}\n\n"
            "Ctrl-C stops everything and deletes its data.",
            flush=True,
        )
        # Keep running when a process ends. The user may kill a worker to watch the failover.
        report_ends(local.processes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="the visualiser's (default: 8080)")
    port = parser.parse_args().port
    if not 0 < port < 2**16 or is_listening(port):
        sys.exit(f"Port {port} is not free. Choose another: make stack ARGS='--port 8081'")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            run(port)
    except (MissingProgramError, ServerError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
