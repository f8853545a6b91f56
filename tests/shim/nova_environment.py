"""The real Nova, in a virtual environment of its own under the tools folder."""

import hashlib
import subprocess
import sys
import venv
from pathlib import Path

from tests.servers import installing, tools_folder

REQUIREMENTS = Path(__file__).with_name("nova-requirements.txt")


def nova_python() -> Path:
    """Installs on first use, and again when the pins or the interpreter change."""
    recipe = hashlib.sha256(REQUIREMENTS.read_bytes() + sys.version.encode()).hexdigest()[:12]
    folder = tools_folder() / f"nova-{recipe}"
    python = folder / "bin" / "python"
    with installing(folder):
        if not (folder / "complete").exists():
            venv.create(folder, clear=True, symlinks=True, with_pip=True)
            install = [python, "-m", "pip", "install", "--no-deps", "--requirement", REQUIREMENTS]
            done = subprocess.run(install, check=False, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"Nova could not be installed:\n{done.stderr[-4000:]}")
            (folder / "complete").touch()
    return python
