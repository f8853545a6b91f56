"""The real `openstack` command."""

import json
import subprocess
from pathlib import Path

from tests.shim.nova_environment import pinned_python

# Each start of the client takes seconds, so one process runs all the commands.
_EACH = """
import contextlib, json, sys
from openstackclient import shell
for file, words in json.load(sys.stdin).items():
    with open(file, "w") as output, contextlib.redirect_stdout(output):
        assert not shell.main(words), words
"""


def client_python() -> Path:
    return pinned_python("openstackclient", Path(__file__).with_name("client-requirements.txt"))


def save_output(cloud, commands: dict[Path, str]) -> None:
    """Does `COMMAND > FILE` for each file."""
    done = subprocess.run(
        [client_python(), "-P", "-c", _EACH],
        input=json.dumps({str(file): one.split()[1:] for file, one in commands.items()}),
        env=cloud.environment | {"OS_CLOUD": "local"},
        check=False,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-4000:]
