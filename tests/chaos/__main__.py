"""The long chaos run: python -m tests.chaos [--cluster] [--unfenced] ..."""

import argparse
import json
import random
import shutil
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from tests.chaos.checker import breaches
from tests.chaos.run import Chaos, Plan

_MIX = {
    "kill_holder": 32,
    "freeze_holder": 32,
    "stop_holder": 12,
    "kill_broker": 10,
    "kill_database": 7,
    "restart_database": 7,
}

parser = argparse.ArgumentParser(description="Stream traffic at three workers while things fail.")
parser.add_argument("--requests", type=int, default=50_000)
parser.add_argument("--faults", type=int, default=100)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--only", choices=_MIX, nargs="+", help="use only these kinds of fault")
parser.add_argument("--cluster", action="store_true", help="three nodes; kill the queue's leader")
parser.add_argument("--unfenced", action="store_true", help="take the epoch check out")
arguments = parser.parse_args()

deck = list(Counter({kind: _MIX[kind] for kind in arguments.only or _MIX}).elements())
deck *= -(-arguments.faults // len(deck))
faults = random.Random(arguments.seed).sample(deck, arguments.faults)
plan = Plan(arguments.requests, faults, arguments.seed, arguments.cluster, not arguments.unfenced)
folder = Path(tempfile.mkdtemp(prefix="moorage-chaos-"))
with Chaos(plan, folder, partial(print, flush=True)) as chaos:
    report = chaos.run()

evidence, found = report.evidence, breaches(report.evidence)
outcomes = Counter(entry["outcome"] for entry in evidence.journal if "outcome" in entry)
print(f"faults: {dict(report.faults)}")
print(f"answers: {dict(outcomes)}")
print(f"{len(evidence.confirmed):,} messages confirmed, {len(evidence.journal):,} journal entries")
print(f"{len(evidence.published):,} results received, {evidence.journal[-1]['epoch']} epochs")
print(
    *report.stalls,
    *found[:20],
    f"{len(found)} breaches {dict(Counter(text[:9] for text in found))}",
    sep="\n",
)
if found or report.stalls:
    (folder / "evidence.json").write_text(json.dumps(vars(evidence), default=sorted))
    sys.exit(f"The evidence and the workers' logs are in {folder}")
shutil.rmtree(folder)
