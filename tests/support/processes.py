"""The real `moorage` command, as a child process."""

import json
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import httpx

from tests.servers.polling import until

MOORAGE = [sys.executable, "-m", "moorage"]
# Generous, since these only bound a wait for something that must happen.
TIMEOUT = 90


def environment(settings):
    """Our own environment, with exactly these MOORAGE_ settings."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("MOORAGE_")}
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # Compiling costs each process a second.
    return inherited | {f"MOORAGE_{name.upper()}": str(value) for name, value in settings.items()}


def moorage(*words, stdin=None, cwd=None, **settings):
    """Run a command to its end. Keyword arguments become MOORAGE_ variables."""
    return subprocess.run(
        [*MOORAGE, *map(str, words)],
        input=stdin,
        cwd=cwd,
        env=environment(settings),
        text=True,
        capture_output=True,
        timeout=TIMEOUT,
        check=False,
    )


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


class Daemon:
    """`worker`, `up`, `web` or `controllers`, on a port of its own and logging to a file."""

    def __init__(self, folder: Path, *words, program=MOORAGE, env=(), port=0, **settings):
        self.log_file = folder / f"{words[0]}-{uuid.uuid4().hex[:6]}.log"
        with self.log_file.open("wb") as log:
            self.process = subprocess.Popen(
                [*program, *map(str, words), "--port", str(port)],
                cwd=folder,
                env=environment(settings) | dict(env),
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(f"--- {self.log_file.name}\n{self.log_file.read_text()[-6_000:]}")

    def logged(self, event=None):
        lines = self.log_file.read_text().split("\n")[:-1]
        entries = [json.loads(line) for line in lines if line.startswith("{")]
        return [entry for entry in entries if event in {None, entry["event"]}]

    def wait_for_log(self, event, count=1):
        def found():
            alive = self.process.poll() is None
            entries = self.logged(event)
            assert alive or len(entries) >= count, self.log_file.read_text()[-6_000:]
            return entries[count - 1 :]

        return until(found, f"'{event}' in {self.log_file}")[0]

    @property
    def url(self):
        return self.wait_for_log("listening")["url"]

    def get(self, path, **params):
        return httpx.get(self.url + path, params=params, timeout=TIMEOUT, verify=False)

    def is_ready(self):
        assert self.process.poll() is None, self.log_file.read_text()[-6_000:]
        return self.get("/readyz").status_code == 200

    def faults(self):
        """Why it is not ready, in one text."""
        return " ".join(self.get("/readyz").json()["faults"].values())

    def post(self, path, body, **params):
        return httpx.post(self.url + path, json=body, params=params, timeout=TIMEOUT, verify=False)

    def ready(self):
        until(self.is_ready, f"{self.log_file} to be ready")
        return self

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def terminate(self):
        self.process.terminate()
        return self.process.wait(TIMEOUT)

    def kill(self):
        self.process.kill()
        self.process.wait()
