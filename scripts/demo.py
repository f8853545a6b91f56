"""Start `moorage up` on the sample cloud, submit the sample requests, and stop it again."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
MOORAGE = [sys.executable, "-m", "moorage"]
# The demo must never reach a real deployment that this shell is set up for.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("MOORAGE_")}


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


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        print("$ moorage up --fleet examples/cloud", flush=True)
        command = [*MOORAGE, "up", "--fleet", str(ROOT / "examples/cloud"), "--port", "0"]
        with log.open("wb") as errors:
            server = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stderr=errors)
        try:
            url = url_of(log, server)
            refused_one = show(url, "submit", "examples/requests.jsonl") == 1
            healthy = show(url, "reservations", "list") == 0 and show(url, "status") == 0
        finally:
            server.terminate()
            server.wait()
    return 0 if refused_one and healthy else 1


if __name__ == "__main__":
    sys.exit(main())
