"""The long chaos run: python -m tests.chaos [--cluster] [--unfenced] ..."""

import argparse
import random
import shutil
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import orjson

from tests.chaos.checker import breaches, placements
from tests.chaos.faults import MIX
from tests.chaos.run import Chaos, Plan

parser = argparse.ArgumentParser(description="Stream traffic at three workers while things fail.")
parser.add_argument("--requests", type=int, default=200_000)
parser.add_argument("--faults", type=int, default=300)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--only", choices=MIX, nargs="+", help="use only these kinds of fault")
parser.add_argument("--cluster", action="store_true", help="three nodes; kill the queue's leader")
parser.add_argument("--unfenced", action="store_true", help="take the fence out")
arguments = parser.parse_args()

deck = list(Counter({kind: MIX[kind] for kind in arguments.only or MIX}).elements())
deck *= -(-arguments.faults // len(deck))
faults = random.Random(arguments.seed).sample(deck, arguments.faults)
plan = Plan(arguments.requests, faults, arguments.seed, arguments.cluster, not arguments.unfenced)
sys.setswitchinterval(0.001)  # The links share this process with the traffic.
folder = Path(tempfile.mkdtemp(prefix="moorage-chaos-"))
with Chaos(plan, folder, partial(print, flush=True)) as chaos:
    report = chaos.run()

evidence, found = report.evidence, breaches(report.evidence)
outcomes = Counter(entry["outcome"] for entry in evidence.journal if "outcome" in entry)
print(f"faults: {dict(report.faults)}")
print(f"answers: {dict(outcomes)}")
print(f"{len(evidence.confirmed):,} messages confirmed, {len(evidence.journal):,} journal entries")
print(f"{len(evidence.thrown_away):,} entries thrown away by restores and promotions")
print(f"placed: {dict(placements(evidence))}")
print(f"{len(evidence.published):,} results received, {evidence.journal[-1]['epoch']} epochs")
print(
    *report.stalls,
    *found[:20],
    f"{len(found)} breaches {dict(Counter(text[:9] for text in found))}",
    sep="\n",
)
if found or report.stalls:
    (folder / "evidence.json").write_bytes(orjson.dumps(vars(evidence), default=sorted))
    sys.exit(f"The evidence and the workers' logs are in {folder}")
shutil.rmtree(folder)
