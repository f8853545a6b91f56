"""A child process that cannot outlive the run that started it."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from tests.servers.polling import until


class ServerError(RuntimeError):
    """A server did not do what the harness asked of it."""


class LastWill:
    """A shell command that runs when this process ends, even by SIGKILL, unless revoked."""

    def __init__(self, script: str, *arguments: object) -> None:
        # The shell blocks on a pipe that only our death closes.
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; {script}", "sh", *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def revoke(self) -> None:
        with self._shell:
            self._shell.kill()


class Process:
    """Starts `command` with its output appended to `log`. Other keywords go to `Popen`."""

    def __init__(self, command: Sequence[object], log: Path, **options: Any) -> None:
        self.log = log
        self._name = Path(str(command[0])).name
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **options,
            )
        self._will = LastWill('kill -s KILL -- "-$1"', self.pid)

    def __enter__(self) -> Self:
        """The process is killed when the block ends."""
        return self

    def __exit__(self, *_: object) -> None:
        """Kills what is left."""
        self.kill()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def wait_until(self, ready: Callable[[], object], timeout: float = 90) -> None:
        """Polls `ready`; raises with the end of the log if the process ends or time runs out."""

        def is_ready() -> bool:
            if ready():
                return True
            if self.running:
                return False
            raise self._error("ended")

        try:
            until(is_ready, seconds=timeout)
        except TimeoutError as error:
            raise self._error(f"was not ready in {timeout} s") from error

    def _error(self, problem: str) -> ServerError:
        tail = self.log.read_text(errors="replace")[-4000:]
        return ServerError(f"{self._name} {problem}:\n{tail}")

    def stop(self, how: signal.Signals = signal.SIGTERM, timeout: float = 30) -> int:
        """Asks the process to end, kills it if it does not, and returns its exit status."""
        self._child.send_signal(how)
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(timeout)
        self.kill()
        return self._child.returncode

    def kill(self) -> None:
        """SIGKILL for the process and all its descendants, as in a power cut."""
        if self.running:
            # Frozen first, so that it neither forks nor reacts to its children's deaths.
            self._child.send_signal(signal.SIGSTOP)
            for pid in _family(self.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self._child.wait()
        self._will.revoke()


def report_ends(processes: Mapping[str, Process]) -> None:
    """Prints each process's end, and returns after the last."""
    alive = dict(processes)
    while alive:
        time.sleep(0.5)
        for name in [name for name, process in alive.items() if not process.running]:
            print(f"{name} has ended; see {alive.pop(name).log}", flush=True)


def _family(root: int) -> list[int]:
    """By parentage, since PostgreSQL's and Erlang's children leave the process group."""
    parents = dict(_parentage())
    family = [root]
    for member in family:
        family.extend([pid for pid, parent in parents.items() if parent == member])
    return family


def _parentage() -> Iterator[tuple[int, int]]:
    if Path("/proc/self/stat").exists():
        for status in Path("/proc").glob("[0-9]*"):
            with suppress(OSError, IndexError):
                after_name = (status / "stat").read_bytes().rpartition(b")")[2]
                yield int(status.name), int(after_name.split()[1])
    else:
        for line in subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="]).splitlines():
            pid, parent = line.split()
            yield int(pid), int(parent)
