"""Drives a nova-scheduler that runs in Nova's own environment."""

import json
import os
import signal
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

from tests.servers.process import LastWill
from tests.servers.programs import CHECKOUT

FILTERS = (
    "ComputeFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter,"
    "ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter,MoorageFilter"
)
WEIGHERS = "nova.scheduler.weights.all_weighers,moorage_nova_shim.weigher.MoorageWeigher"


class NovaError(Exception):
    """An exception inside Nova, with its traceback as the text."""


def new_id():
    return str(uuid.uuid4())


class Nova:
    def __init__(self, python: Path, folder: Path, *, eventlet: bool):
        self._folder = folder
        self._log_start = 0
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, [CHECKOUT / "shim", Path(__file__).parent])),
            "OS_NOVA_DISABLE_EVENTLET_PATCHING": str(not eventlet),
        }
        with (folder / "stderr").open("w") as stderr:
            self._process = subprocess.Popen(
                [python, "-m", "inside_nova", folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
                env=environment,
                cwd=folder,
                start_new_session=True,
            )
        self._will = LastWill('kill -s KILL -- "-$1"', self._process.pid)

    def close(self):
        with suppress(BrokenPipeError, ProcessLookupError), self._process:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._will.revoke()

    def call(self, command, **arguments):
        """Runs a method of `inside_nova.scheduler.Scheduler`."""
        with suppress(BrokenPipeError):  # A dead Nova is reported below, with its last words.
            print(json.dumps([command, arguments]), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            raise NovaError((self._folder / "stderr").read_text())
        answer = json.loads(line)
        if "error" in answer:
            raise NovaError(answer["error"])
        return answer["result"]

    def start(self, nodes, *, filters=FILTERS, weighers=WEIGHERS, **moorage):
        """Restarts the scheduler on these compute nodes; other keywords go under [moorage]."""
        lines = [
            "[filter_scheduler]",
            "available_filters = nova.scheduler.filters.all_filters",
            "available_filters = moorage_nova_shim.filter.MoorageFilter",
            f"enabled_filters = {filters}",
            f"weight_classes = {weighers}",
            "[moorage]",
            *(f"{name} = {value}" for name, value in moorage.items() if value is not None),
        ]
        self._log_start += len(self.log)
        self.call("start", configuration="\n".join(lines), nodes=nodes)

    def schedule(self, instance=None, **fields):
        """One server's host followed by its alternates, or None for NoValidHost."""
        chosen = self.call("schedule", instances=[instance or new_id()], **fields)
        return chosen and chosen[0]

    @property
    def log(self):
        """What Nova has logged since `start`."""
        file = self._folder / "nova.log"
        return file.read_text()[self._log_start :] if file.exists() else ""
