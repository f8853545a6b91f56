"""Real OpenStack services, each in a virtual environment of its own under the tools folder."""

import hashlib
import subprocess
import sys
import venv
from pathlib import Path

from tests.servers import installing, tools_folder

REQUIREMENTS = Path(__file__).with_name("nova-requirements.txt")


def nova_python() -> Path:
    return pinned_python("nova", REQUIREMENTS)


def pinned_python(name: str, requirements: Path) -> Path:
    """Installs on first use, and again when the pins or the interpreter change."""
    recipe = hashlib.sha256(requirements.read_bytes() + sys.version.encode()).hexdigest()[:12]
    folder = tools_folder() / f"{name}-{recipe}"
    python = folder / "bin" / "python"
    with installing(folder):
        if not (folder / "complete").exists():
            venv.create(folder, clear=True, symlinks=True, with_pip=True)
            # Most of Nova is never imported, so compiling all of it would be wasted.
            options = ["--no-deps", "--no-compile", "--requirement", requirements]
            install = [python, "-m", "pip", "install", *options]
            done = subprocess.run(install, check=False, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"{name} could not be installed:\n{done.stderr[-4000:]}")
            (folder / "complete").touch()
    return python
