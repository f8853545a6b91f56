"""Runs in Nova's environment: reads commands as JSON lines and answers each with one."""

from nova import monkey_patch

# Eventlet or threads, by OS_NOVA_DISABLE_EVENTLET_PATCHING. It must be first. Old releases of Nova
# patch on import.
getattr(monkey_patch, "patch", lambda: None)()

import json  # noqa: E402
import os  # noqa: E402
import select  # noqa: E402
import sys  # noqa: E402
import traceback  # noqa: E402
from pathlib import Path  # noqa: E402

from inside_nova.scheduler import Scheduler  # noqa: E402


def main():
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    scheduler = Scheduler(Path(sys.argv[1]))
    while True:
        select.select([sys.stdin], [], [])  # Unlike a read, this lets green threads run.
        if not (line := sys.stdin.readline()):
            return
        name, arguments = json.loads(line)
        try:
            answer = {"result": getattr(scheduler, name)(**arguments)}
        except Exception:  # noqa: BLE001
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer), file=answers)


main()
