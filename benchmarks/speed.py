"""Every speed target in one run, each as a ratio to a peer that is measured beside it.

python -m benchmarks.speed
"""

import statistics
import subprocess
import time
from pathlib import Path

from benchmarks import before, cloud, decisions, footprint, resources, rig, served, vetted
from moorage.engine.state import State
from moorage.services.runtime.gc_tuning import tune_gc
from tests.shim.nova_environment import nova_python
from tests.support.processes import MOORAGE


def show(measure: str, figures: str, target: str = "", *, met: bool = True) -> None:
    verdict = f"{'meets' if met else 'MISSES'} {target}" if target else ""
    print(f"{measure:<44} {figures:<44} {verdict}".rstrip(), flush=True)


def nova_milliseconds(hosts: int, count: int) -> float:
    peer = Path(__file__).with_name("nova_peer.py")
    return float(subprocess.check_output([nova_python(), "-P", peer, str(hosts), str(count)]))


def against_nova(
    measure: str, state: State, max_hosts: int = 0, min_ratio: int = 0, turns: int = 1
) -> float:
    """Measure both alternately, because a shared machine's speed drifts. Returns Nova's time."""
    hosts = len(state.hosts)
    pairs = [
        (
            nova_milliseconds(hosts, 30 if hosts <= 1_000 else 7),
            decisions.milliseconds(state, max_hosts),
        )
        for _ in range(turns)
    ]
    nova, ours = map(statistics.median, zip(*pairs, strict=True))
    figures = f"{ours:.2f} ms; Nova {nova:,.0f} ms; {nova / ours:,.0f} times"
    show(measure, figures, f"{min_ratio} times" if min_ratio else "", met=nova / ours >= min_ratio)
    return nova


def in_process() -> float:
    """Returns Nova's time at 1,000 hosts."""
    against_nova("Decision, 100 hosts, all listed", cloud.state_of(100))
    nova = against_nova("Decision, 1,000 hosts, all listed", cloud.state_of(1_000), 0, 200, turns=5)
    shim = vetted.milliseconds(cloud.state_of(1_000), vetted=True)
    figures = f"{shim:.2f} ms; Nova {nova:,.0f} ms; {nova / shim:,.0f} times"
    show("Decision for the shim, 1,000 hosts", figures)
    large = cloud.state_of(10_000)
    against_nova("Decision, 10,000 hosts, ten listed", large, 10, 800)
    against_nova("Decision, 10,000 hosts, all listed", large)
    show("One host's update, 10,000 hosts", f"{decisions.host_update_milliseconds(large):.2f} ms")
    return nova


def special_flavors() -> None:
    for kind, cost in resources.measure():
        ratio = cost.nova / cost.later
        figures = f"{cost.later:.2f} ms; Nova {cost.nova:,.0f} ms; {ratio:,.0f} times"
        show(f"{kind} request, 1,000 hosts", figures, "100 times", met=ratio >= 100)
        show("  A flavor's first", f"{cost.first:.0f} ms; {cost.nova / cost.first:,.0f} times")


def against_the_release() -> None:
    then, now = before.measure()
    figures = f"{now:.2f} ms; the release {then:.2f}; {now / then:.2f} times"
    show("Decision, 1,000 hosts, against the release", figures, "1.3 times", met=now / then <= 1.3)


def scaling() -> None:
    def cost(hosts: int, reservations: float) -> float:
        state = cloud.state_of(hosts, reservations=reservations, records=False)
        return decisions.milliseconds(state, 10, cycles=200)

    base = cost(10_000, 0.2)
    for measure, more in (("hosts", cost(100_000, 0.2)), ("reservations", cost(10_000, 2))):
        figures = f"{base:.2f} to {more:.2f} ms; {more / base:.1f} times"
        show(f"Ten times the {measure}", figures, "linear", met=more / base <= 10)


def through_servers(nova: float) -> None:
    with rig.servers() as running:
        found = served.measure(*running)
        share, slower = found.rate / found.bare_rate, found.round_trip / found.bare_round_trip
        figures = f"{found.rate:,.0f} a second; bare {found.bare_rate:,.0f}; {share:.2f}"
        show("Through the servers, rate", figures, "a third", met=share >= 1 / 3)
        figures = f"{found.round_trip:.2f} ms; bare {found.bare_round_trip:.2f}; {slower:.1f} times"
        show("Through the servers, one at a time", figures, "3 times", met=slower <= 3)
        figures = f"{found.p99_at_80:.0f} ms; bare {found.bare_p99:.0f} at the same rate"
        show("Through the servers, p99 at 80% of peak", figures)
        figures = f"{found.hook:.1f} ms; {found.hook / nova:.2f} of Nova's"
        show("The hook, 1,000 hosts offered", figures, "a tenth", met=found.hook < nova / 10)
        for measure, options in footprint.FLEETS.items():
            peaks = footprint.measure(*running, **options)
            figures = f"{peaks.first:.0f} MB; its successor {peaks.successor:.0f}"
            show(measure, figures, "600 MB", met=max(peaks) < 600)


def start_up() -> None:
    def seconds() -> float:
        started = time.perf_counter()
        subprocess.run([*MOORAGE, "--help"], check=True, capture_output=True)
        return time.perf_counter() - started

    median = statistics.median(seconds() for _ in range(9))
    show("moorage --help", f"{median:.2f} s", "0.3 s", met=median < 0.3)


if __name__ == "__main__":
    tune_gc()
    start_up()
    nova_at_1000 = in_process()
    special_flavors()
    scaling()
    through_servers(nova_at_1000)
    against_the_release()
