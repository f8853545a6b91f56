"""Real OpenStack services, each in a virtual environment of its own under the tools folder."""

import hashlib
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from tests.servers import Program, installing, tools_folder

REQUIREMENTS = Path(__file__).with_name("nova-requirements.txt")
PYTHON_3_9 = Program("python3.9", conda="python=3.9", may_be_stub=True)


def nova_python() -> Path:
    return pinned_python("nova", REQUIREMENTS)


def oldest_nova_python() -> Path:
    """The oldest Nova and the oldest Python that the shim supports."""
    pins = REQUIREMENTS.with_name("oldest-nova-requirements.txt")
    return pinned_python("oldest-nova", pins, PYTHON_3_9.find())


def pinned_python(name: str, requirements: Path, base: Path | None = None) -> Path:
    """Installs on first use, and again when the pins or the interpreter change."""
    interpreter = str(base or sys.version)
    recipe = hashlib.sha256(requirements.read_bytes() + interpreter.encode()).hexdigest()[:12]
    folder = tools_folder() / f"{name}-{recipe}"
    python = folder / "bin" / "python"
    with installing(folder):
        if not (folder / "complete").exists():
            venv = [base or sys.executable, "-m", "venv", "--clear", "--without-pip", folder]
            subprocess.run(venv, check=True)
            options = ["--python", python, "--no-deps", "--requirement", requirements]
            install = [find_uv_bin(), "pip", "install", *options]
            done = subprocess.run(install, check=False, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"{name} could not be installed:\n{done.stderr[-4000:]}")
            (folder / "complete").touch()
    return python
