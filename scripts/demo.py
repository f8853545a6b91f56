"""Run `moorage up` on the sample cloud, tour the commands, and open the visualiser."""

import argparse
import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
import webbrowser
from contextlib import suppress
from pathlib import Path

from demo_traffic import Users

from moorage.client import connect
from moorage.model.errors import MoorageError

ROOT = Path(__file__).parent.parent
MOORAGE = [sys.executable, "-m", "moorage"]
# The demo must never reach a real deployment that this shell is set up for.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("MOORAGE_")}
# Each command, and the exit status that it should have. One sample request is too large.
TOUR = (
    (("submit", "examples/requests.jsonl"), 1),
    (("why", "warehouse", "--fix"), 0),
    (("why", "web-1", "--host", "quay-01"), 0),
    (("status",), 0),
)
SECONDS_WITHOUT_A_TERMINAL = 3
WARM_UP_ACTIONS = 40


def show(url: str, *words: str) -> int:
    print(f"\n$ moorage {' '.join(words)}", flush=True)
    command = [*MOORAGE, *words, "--url", url]
    return subprocess.run(command, cwd=ROOT, env=ENVIRONMENT, check=False).returncode


def url_of(log: Path, server: subprocess.Popen[bytes]) -> str:
    while True:
        for line in log.read_text().splitlines(keepends=True):
            if '"event":"listening"' in line and line.endswith("\n"):
                return str(json.loads(line)["url"])
        try:
            server.wait(0.1)
        except subprocess.TimeoutExpired:
            continue
        sys.exit(f"moorage up did not start:\n{log.read_text()}")


async def keep_alive(url: str, seconds: float | None, *, browser: bool) -> None:
    async with connect(url) as client:
        users = Users(client)
        for _ in range(WARM_UP_ACTIONS):
            await users.act()
        ending = "Press Ctrl-C to stop." if seconds is None else f"It stops in {seconds:g} s."
        print(f"\nThe visualiser is at {url}/ and the sample cloud is live. {ending}", flush=True)
        if browser:
            webbrowser.open(url)
        with suppress(TimeoutError):
            await asyncio.wait_for(users.live(pause=1), seconds)


def has_display() -> bool:
    """Whether there is a display. Without one, Python would start a text browser here."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, help="end after this long, and not on Ctrl-C")
    parser.add_argument("--port", default="0", help="by default, any that is free")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    given = parser.parse_args()
    attended = sys.stdin.isatty() and sys.stdout.isatty()
    seconds = given.seconds if attended or given.seconds is not None else SECONDS_WITHOUT_A_TERMINAL
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        print("$ moorage up --fleet examples/cloud", flush=True)
        command = [*MOORAGE, "up", "--fleet", str(ROOT / "examples/cloud"), "--port", given.port]
        with log.open("wb") as errors:
            server = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stderr=errors)
        try:
            url = url_of(log, server)
            if any(show(url, *words) != status for words, status in TOUR):
                sys.exit(f"That command went wrong. The server's log:\n{log.read_text()}")
            browser = attended and has_display() and not given.no_browser
            asyncio.run(keep_alive(url, seconds, browser=browser))
        except KeyboardInterrupt:
            print()
        except MoorageError as error:
            sys.exit(f"{error}\nThe server's log:\n{log.read_text()}")
        finally:
            server.terminate()
            server.wait()
    return 0


if __name__ == "__main__":
    sys.exit(main())
