"""A private PostgreSQL."""

import os
import pwd
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import asyncpg

from tests.servers.certificates import issue_certificates
from tests.servers.databases import Databases, run_sql
from tests.servers.polling import until
from tests.servers.ports import LOOPBACK, free_port
from tests.servers.process import Process, ServerError
from tests.servers.programs import Program
from tests.servers.server import Server

POSTGRES = Program(
    "postgres",
    conda="postgresql",
    debian="postgresql",
    debian_folder="/usr/lib/postgresql/*/bin",
    unprivileged=True,
)


class Postgres(Server):
    """`config` adds to postgresql.conf, as in `{"fsync": "off"}`."""

    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.

    def __init__(self, *, tls: bool = False, config: Mapping[str, object] | None = None) -> None:
        self._programs = POSTGRES.find().resolve().parent
        super().__init__()
        self.port = free_port()
        self.url = f"postgresql://postgres@{LOOPBACK}:{self.port}/postgres"
        self._data = self.folder / "data"
        self._source_port: int | None = None
        self._certificates = issue_certificates(self.folder) if tls else None
        self._config: dict[str, object] = {
            "port": self.port,
            "listen_addresses": LOOPBACK,
            "unix_socket_directories": "",
            "dynamic_shared_memory_type": "mmap",  # A kill then leaves nothing in /dev/shm.
        }
        if self._certificates:
            self._config |= {
                "ssl": "on",
                "ssl_cert_file": self._certificates.certificate,
                "ssl_key_file": self._certificates.key,
            }
        self._config |= config or {}

    @property
    def ca_file(self) -> Path:
        if not self._certificates:
            raise ServerError("this PostgreSQL was made without tls=True")
        return self._certificates.ca

    @property
    def tls_url(self) -> str:
        """Like `url`, with libpq's parameters for a verified connection."""
        return f"{self.url}?{urlencode({'sslmode': 'verify-full', 'sslrootcert': self.ca_file})}"

    def create_database(self, *, tls: bool = False) -> str:
        """The URL of a new, empty database."""
        return Databases(self.tls_url if tls else self.url).create()

    def tool(self, name: str) -> str:
        """The path of pg_dump or one of its siblings, of this server's version."""
        return str(self._programs / name)

    def replica(self, source_port: int) -> "Postgres":
        """A streaming replica, not yet started. It follows whatever answers on that port."""
        replica = Postgres()
        replica._source_port = source_port
        return replica

    def wait_for(self, primary: "Postgres") -> None:
        """Until this replica has all that the primary has now."""
        ((written,),) = run_sql(primary.url, "SELECT pg_current_wal_flush_lsn()::text")
        until(lambda: run_sql(self.url, f"SELECT pg_last_wal_replay_lsn() >= '{written}'")[0][0])

    def promote(self) -> None:
        run_sql(self.url, "SELECT pg_promote()")

    def close(self) -> None:
        if self._process:
            self._process.stop(signal.SIGQUIT)  # Unlike a kill, this frees its shared memory.
        super().close()

    def _spawn(self) -> Process:
        if not self._data.exists():
            self._initialise()
        settings = [f"--{name}={value}" for name, value in self._config.items()]
        command = [self._programs / "postgres", "-D", self._data, *settings]
        return Process(command, self.folder / "server.log", **self._surroundings())

    def _initialise(self) -> None:
        surroundings = self._surroundings()
        if "user" in surroundings:
            for path in (self.folder, *self.folder.iterdir()):
                os.chown(path, surroundings["user"], surroundings["group"])
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale"]
        command = [str(self._programs / "initdb"), *options, "--no-sync", str(self._data)]
        if self._source_port:
            source = [f"--host={LOOPBACK}", f"--port={self._source_port}", "--username=postgres"]
            options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
            command = [self.tool("pg_basebackup"), *source, *options, f"--pgdata={self._data}"]
        done = subprocess.run(command, check=False, capture_output=True, text=True, **surroundings)
        if done.returncode:
            raise ServerError(f"{command[0]} failed:\n{done.stderr}")

    def _surroundings(self) -> dict[str, Any]:
        options: dict[str, Any] = {"cwd": self.folder, "env": {"PATH": os.defpath, "LC_ALL": "C"}}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        return options

    def kill(self) -> None:
        super().kill()
        # Backends that init has yet to reap would make the next start take the data as in use.
        (self._data / "postmaster.pid").unlink(missing_ok=True)

    def _is_ready(self) -> bool:
        try:
            return bool(run_sql(self.url, "SELECT 1"))
        except (OSError, asyncpg.PostgresError):
            return False
