"""Finds the programs that tests run, and installs the ones that are missing."""

import fcntl
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


class MissingProgramError(RuntimeError):
    """A program is absent and could not be installed."""


def tools_folder() -> Path:
    """Where installed tools live; worktrees share one through MOORAGE_TEST_TOOLS."""
    return Path(os.environ.get("MOORAGE_TEST_TOOLS") or CHECKOUT / ".tools").resolve()


@contextmanager
def installing(target: Path) -> Iterator[None]:
    """Keeps other test runs from installing into `target` at the same time."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.with_name(f"{target.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@dataclass(frozen=True)
class Program:
    """A program and the packages that bring it."""

    name: str
    conda: str | None = None
    debian: str | None = None
    # A pattern for the folder where the Debian package keeps it, if not on PATH.
    debian_folder: str | None = None
    # It refuses to run as root, so under root another user must be able to reach it.
    unprivileged: bool = False
    # A self-contained file in /usr/bin: the Debian package is only unpacked, which needs no root
    # and starts no service.
    unpacked: bool = False
    # pyenv puts a stub on PATH for each Python that it has, but only the chosen ones run.
    may_be_stub: bool = False

    def find(self) -> Path:
        """The program's path, after installing it if need be."""
        if found := self._installed():
            return found
        failures = []
        prefix = self._prefix()
        with installing(prefix):
            for install in (self._install_from_conda, self._install_from_debian):
                if found := self._installed():
                    return found
                try:
                    install(prefix)
                except subprocess.CalledProcessError as error:
                    failures.append(f"{error.cmd[0]} failed:\n{error.output[-2000:]}")
        if found := self._installed():
            return found
        raise MissingProgramError("\n".join([self._advice(), *failures]))

    def _installed(self) -> Path | None:
        return next((path for path in self._candidates() if self._usable(path)), None)

    def _candidates(self) -> Iterator[Path]:
        # Before PATH, where Debian has wrappers that switch to the system's own server.
        if self.debian_folder:
            folders = Path("/").glob(self.debian_folder.lstrip("/"))
            newest_first = sorted(folders, key=lambda path: (len(str(path)), path), reverse=True)
            yield from (folder / self.name for folder in newest_first)
        if on_path := shutil.which(self.name):
            yield Path(on_path)
        prefix = self._prefix()
        if (prefix / "complete").exists():
            yield from (
                prefix / env / "bin" / self.name for env in ("", ".pixi/envs/default", "usr")
            )

    def _usable(self, path: Path) -> bool:
        if not (os.access(path, os.X_OK) and self._reachable(path)):
            return False
        check = [path, "--version"]
        return not (
            self.may_be_stub and subprocess.run(check, check=False, capture_output=True).returncode
        )

    def _reachable(self, path: Path) -> bool:
        if not self.unprivileged or os.geteuid() != 0:
            return True
        folders = [folder for folder in path.resolve().parents if folder.exists()]
        return all(folder.stat().st_mode & stat.S_IXOTH for folder in folders)

    def _prefix(self) -> Path:
        prefix = tools_folder() / (self.conda or self.name)
        return prefix if self._reachable(prefix) else _public_tools_folder() / prefix.name

    def _install_from_conda(self, prefix: Path) -> None:
        installer = next(filter(shutil.which, ("micromamba", "mamba", "conda", "pixi")), None)
        if not self.conda or not installer:
            return
        _announce(self.conda, installer)
        shutil.rmtree(prefix, ignore_errors=True)  # What an interrupted install left.
        if installer == "pixi":
            _run("pixi", "init", "--channel", "conda-forge", str(prefix))
            _run("pixi", "add", "--manifest-path", str(prefix / "pixi.toml"), self.conda)
        else:
            channel = ("--override-channels", "--channel", "conda-forge")
            _run(installer, "create", "--yes", "--prefix", str(prefix), *channel, self.conda)
        (prefix / "complete").touch()

    def _install_from_debian(self, prefix: Path) -> None:
        is_root = os.geteuid() == 0
        if not self.debian or not (is_root or self.unpacked) or not shutil.which("apt-get"):
            return
        _announce(self.debian, "apt-get")
        apt = ("apt-get", "-o", "DPkg::Lock::Timeout=300")
        with installing(prefix.with_name("apt")):
            if is_root:
                _run(*apt, "update")
            if not self.unpacked:
                _run(*apt, "install", "--yes", "--no-install-recommends", self.debian)
                return
            with tempfile.TemporaryDirectory() as downloads:
                _run(*apt, "download", self.debian, cwd=downloads)
                _run("dpkg-deb", "--extract", str(next(Path(downloads).iterdir())), str(prefix))
            (prefix / "complete").touch()

    def _advice(self) -> str:
        ways = [f"put {self.name} on PATH"]
        if self.conda:
            ways.append(f"put micromamba on PATH, and the tests install {self.conda} themselves")
        if self.debian:
            ways.append(f"run: sudo apt-get install {self.debian}")
        return f"The tests need {self.name}. Either " + "; or ".join(ways) + "."


def _public_tools_folder() -> Path:
    """For a checkout that only root can enter."""
    folder = Path(tempfile.gettempdir()) / "moorage-test-tools"
    folder.mkdir(exist_ok=True)
    if folder.lstat().st_uid != os.geteuid():
        raise MissingProgramError(f"{folder} belongs to another user; set MOORAGE_TEST_TOOLS.")
    folder.chmod(0o755)
    return folder


def _announce(package: str, installer: str) -> None:
    print(f"Installing {package} with {installer}", file=sys.stderr)


def _run(*command: str, cwd: str | None = None) -> None:
    subprocess.run(
        command,
        cwd=cwd,
        check=True,
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"},
        umask=0o022,
    )
