"""Runs the random workload on a new cloud with notifications, and on another without."""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.cloud.cloud import Cloud
from tests.cloud.workload import run_workload

say = partial(print, flush=True)


def run(seed, operations, *, notifications):
    say(f"{operations:,} operations {'with' if notifications else 'without'} notifications")
    folder = Path(tempfile.mkdtemp(prefix="moorage-workload-"))
    say(f"The logs are in {folder}")
    with Cloud(folder, notifications=notifications) as cloud:
        cloud.start(say)
        started = time.monotonic()
        checker = run_workload(cloud, seed, operations, say)
    for counts in (checker.kinds, checker.checked):
        say(", ".join(f"{count:,} {name}" for name, count in sorted(counts.items())))
    say(f"{len(checker.breaches)} breaches in {time.monotonic() - started:.0f} s\n")
    return checker.breaches


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--with-notifications", type=int, default=1_000, metavar="OPERATIONS")
    parser.add_argument("--without-notifications", type=int, default=300, metavar="OPERATIONS")
    options = parser.parse_args()
    runs = {True: options.with_notifications, False: options.without_notifications}
    breaches = [run(options.seed, count, notifications=on) for on, count in runs.items() if count]
    sys.exit(any(breaches))


main()
