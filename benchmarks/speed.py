"""Every speed target in one run, each as a ratio to a peer that is measured beside it.

python -m benchmarks.speed [PART ...]
"""

import argparse
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import (
    before,
    cloud,
    decisions,
    first_minute,
    footprint,
    hook,
    resources,
    rig,
    scopes,
    served,
    shim,
    vetted,
)
from benchmarks.traffic import Boot
from moorage.engine.state import State
from moorage.services.runtime.gc_tuning import tune_gc
from tests.shim.nova_environment import nova_python
from tests.support.processes import MOORAGE

_TURNS = 3


def show(measure: str, figures: str, target: str = "", *, met: bool = True) -> None:
    verdict = f"{'meets' if met else 'MISSES'} {target}" if target else ""
    print(f"{measure:<50} {figures:<48} {verdict}".rstrip(), flush=True)


def nova_milliseconds(hosts: int) -> float:
    peer, count = Path(__file__).with_name("nova_peer.py"), 30 if hosts <= 1_000 else 5
    return float(subprocess.check_output([nova_python(), "-P", peer, str(hosts), str(count)]))


def against_nova(measure: str, nova: float, ours: float, least: int = 0) -> None:
    figures = f"{ours:.2f} ms; Nova {nova:,.0f} ms; {nova / ours:,.0f} times"
    show(measure, figures, f"{least:,} times" if least else "", met=nova / ours >= least)


def decide(state: State, forms: dict[str, decisions.Form], least: int = 0) -> float:
    """In turns with Nova, because a shared machine's speed drifts. Returns Nova's time.

    The target is for the first form.
    """
    hosts = len(state.hosts)
    turns = [
        (nova_milliseconds(hosts), *(decisions.measure(state, form) for form in forms.values()))
        for _ in range(_TURNS)
    ]
    times, *by_form = zip(*turns, strict=True)
    nova = statistics.median(times)
    for name, costs in zip(forms, by_form, strict=True):
        cycle = statistics.median(one.cycle for one in costs)
        against_nova(f"Decision, {hosts:,} hosts, {name}", nova, cycle, least)
        least = 0
    cost = decisions.Cost(*map(statistics.median, zip(*by_form[0], strict=True)))
    parts = f"a deletion {cost.deletion:.2f} ms; a host's change {cost.host_change:.2f}"
    show(f"  Filter cache hits {cost.cache_hits:.0%}", parts)
    return nova


def in_process() -> None:
    forms = {"Nova's body": Boot.nova, "short form": Boot.short}
    decide(cloud.state_of(100), forms)
    nova = decide(cloud.state_of(1_000), forms, 300)
    spent = vetted.milliseconds(cloud.state_of(1_000), vetted=True)
    against_nova("Decision, 1,000 hosts, as the shim asks", nova, spent)
    ten = {"short form, ten listed": partial(Boot.short, max_hosts=10)}
    decide(cloud.state_of(10_000), forms | ten, 2_000)


def special_flavors() -> None:
    for kind, cost in resources.measure():
        against_nova(f"{kind} request, 1,000 hosts", cost.nova, cost.later, 100)
        against_nova("  A flavor's first", cost.nova, cost.first)


def scaling() -> None:
    def cost(hosts: int, reservations: float) -> float:
        state = cloud.state_of(hosts, reservations=reservations, records=False)
        return decisions.measure(state, partial(Boot.short, max_hosts=10), cycles=200).cycle

    base = cost(10_000, 0.2)
    for measure, more in (("hosts", cost(100_000, 0.2)), ("reservations", cost(10_000, 2))):
        figures = f"{base:.2f} to {more:.2f} ms; {more / base:.1f} times"
        show(f"Ten times the {measure}", figures, "linear", met=more / base <= 10)


def through_servers() -> None:
    cases = {
        "Nova's bodies, with followers": (Boot.nova, True),
        "Short form, with followers": (Boot.short, True),
        "Nova's bodies, the leader alone": (Boot.nova, False),
    }
    with rig.servers() as running:
        for case, (form, followed) in cases.items():
            ours, bare = served.measure(*running, form, followed=followed)
            share, tail = ours.rate / bare.rate, ours.p99 / bare.p99
            figures = f"{ours.rate:,.0f} a second; bare {bare.rate:,.0f}; {share:.2f}"
            show(case, figures, "0.6", met=share >= 0.6)
            figures = f"{ours.p99:.0f} ms; bare {bare.p99:.1f}; {tail:.1f} times"
            show("  p99 at 80% of that rate", figures, "3 times", met=tail <= 3)
            slower = ours.round_trip / bare.round_trip
            figures = f"{ours.round_trip:.1f} ms; bare {bare.round_trip:.1f}; {slower:.1f} times"
            show("  One at a time, median", figures, "3 times", met=slower <= 3)
            for name, one in (("Moorage", ours), ("the bare worker", bare)):
                rest = one.machine_cpu - one.worker_cpu - one.followers_cpu
                parts = f"worker {one.worker_cpu:.2f}; followers {one.followers_cpu:.2f}"
                show(f"  CPU ms for a request, {name}", f"{parts}; the rest {rest:.2f}")


def through_the_hook() -> None:
    with rig.servers() as running:
        turns = [(nova_milliseconds(1_000), *hook.measure(*running)) for _ in range(_TURNS)]
    nova, wait, in_leader, web, worker = map(statistics.median, zip(*turns, strict=True))
    figures = f"{wait:.1f} ms; Nova {nova:.0f} ms; {wait / nova:.2f}"
    show("The hook, 1,000 hosts offered", figures, "0.10", met=wait <= nova / 10)
    show("  CPU ms for a call", f"web {web:.1f}; worker {worker:.1f}")
    show("  Served by the leader, without a broker", f"{in_leader:.1f} ms; {in_leader / nova:.2f}")


def through_the_shim() -> None:
    stock, shimmed = shim.measure()
    added = shimmed / stock - 1
    figures = f"{shimmed:.0f} ms; without it {stock:.0f}; {added:+.2f}"
    show("A scheduling call with the shim", figures, "a tenth", met=added <= 0.1)


def two_scopes() -> None:
    with rig.servers() as running:
        for case, (one, two) in scopes.measure(*running).items():
            rates = f"{two.rate:,.0f} a second; one {one.rate:,.0f}"
            show(f"Two scopes, {case}", f"{rates}; {two.rate / one.rate:.2f} times")
            show("  Busy cores", f"{two.cores:.2f}; with one scope {one.cores:.2f}")


def large_fleet() -> None:
    with rig.servers() as running:
        found = first_minute.measure(*running)
    print("10,000 hosts and 200,000 VM records, in CPU time")
    for measure, seconds, most, more in (
        ("First load", found.first_load, 10, ""),
        ("A standby is ready", found.standby, 5, ""),
        ("The web process is ready", found.web, 5, ""),
        ("The first why", found.why, 1, f", and {found.why_megabytes:.0f} MB more"),
        (
            "Longest wait while all hosts change",
            found.wait,
            0.1,
            f"; {found.wall:.2f} by the clock",
        ),
    ):
        show(f"  {measure}", f"{seconds:.2f} s{more}", f"{most} s", met=seconds <= most)


def memory() -> None:
    with rig.servers() as running:
        for measure, options in footprint.FLEETS.items():
            peaks = footprint.measure(*running, **options)
            figures = "{:.0f} MB; its successor {:.0f}; a standby {:.0f}".format(*peaks)
            show(measure, figures, "600 MB", met=max(peaks) < 600)


def against_the_release() -> None:
    then, now = before.measure()
    figures = f"{now:.2f} ms; the release {then:.2f}; {now / then:.2f} times"
    show("Replay, 1,000 hosts, against the release", figures, "1.3 times", met=now / then <= 1.3)


def start_up() -> None:
    def seconds() -> float:
        started = time.perf_counter()
        subprocess.run([*MOORAGE, "--help"], check=True, capture_output=True)
        return time.perf_counter() - started

    median = statistics.median(seconds() for _ in range(9))
    show("moorage --help", f"{median:.2f} s", "0.3 s", met=median < 0.3)


PARTS: dict[str, Callable[[], None]] = {
    "decisions": in_process,
    "served": through_servers,
    "hook": through_the_hook,
    "shim": through_the_shim,
    "scopes": two_scopes,
    "large": large_fleet,
    "memory": memory,
    "flavors": special_flavors,
    "scaling": scaling,
    "release": against_the_release,
    "help": start_up,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure the speed targets.")
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"only these of {', '.join(PARTS)}"
    )
    asked = parser.parse_args().parts
    if unknown := set(asked) - PARTS.keys():
        parser.error(f"no part is called {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    tune_gc()
    for part in asked or PARTS:
        PARTS[part]()
