"""What every private server has: a temporary folder, a process and a life cycle."""

import shutil
import signal
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from tests.servers.process import LastWill, Process


class Server(ABC):
    """Runs inside a `with` block. Its ports and data last across `kill`, `stop` and `start`."""

    stop_signal = signal.SIGTERM

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=f"moorage-{type(self).__name__.lower()}-"))
        self._will = LastWill('sleep 2; rm -rf -- "$1"', self.folder)
        self._process: Process | None = None

    def __enter__(self) -> Self:
        """Starts the server."""
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        """Ends the server and deletes its data."""
        self.close()

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.running

    def launch(self) -> Process:
        """Starts the server, unless it runs, without waiting for it."""
        if self._process is None or not self._process.running:
            self.kill()
            self._process = self._spawn()
        return self._process

    def start(self) -> None:
        """Starts the server, unless it runs, and waits until it takes clients."""
        self.launch().wait_until(self._is_ready)

    def stop(self) -> None:
        """A clean shutdown."""
        if self._process:
            self._process.stop(self.stop_signal)

    def kill(self) -> None:
        """SIGKILL for every process of the server."""
        if self._process:
            self._process.kill()

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
        self._will.revoke()

    @abstractmethod
    def _spawn(self) -> Process: ...

    @abstractmethod
    def _is_ready(self) -> bool: ...
