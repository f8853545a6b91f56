"""Prints the line and branch coverage of the last `make test`, one row for each package."""

import json
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

_COUNTS = ("covered_lines", "num_statements", "covered_branches", "num_branches")


def _row(name: str, counts: Counter[str]) -> str:
    lines = counts["covered_lines"] / counts["num_statements"]
    branches = counts["covered_branches"] / counts["num_branches"]
    return f"{name:<14}{lines:>6.0%}{branches:>10.0%} of {counts['num_branches']:,}"


def main() -> None:
    report = subprocess.check_output([sys.executable, "-m", "coverage", "json", "-q", "-o", "-"])
    packages = defaultdict[str, Counter[str]](Counter)
    for path, measured in json.loads(report)["files"].items():
        package = Path(path).relative_to("worker/moorage").parts[0]
        packages[package].update({name: measured["summary"][name] for name in _COUNTS})
    print(f"{'Coverage':<14}{'lines':>6}{'branches':>10}")
    for package, counts in sorted(packages.items()):
        if counts["num_branches"]:
            print(_row(package, counts))
    print(_row("total", sum(packages.values(), Counter())))
    print("Code that runs only in a worker or command that a test starts is not counted.")
    print("For each file: python -m coverage report --show-missing")


if __name__ == "__main__":
    main()
