"""Keeps VMs away from hosts on which builds and moves have just failed."""

from collections.abc import Iterator, Mapping

from moorage.engine.arrays import Positions, Vector
from moorage.engine.context import SchedulingContext
from moorage.engine.indexed_state import IndexedState
from moorage.engine.knowledge import Record, table
from moorage.engine.step import Weigher
from moorage.model.host_failures import HOST_FAILURES, Failures
from moorage.model.request import INTERNAL
from moorage.model.text import duration_text, list_text


def host_failures(world: IndexedState, now: float) -> Mapping[str, Failures]:
    def by_host(records: Iterator[Record]) -> dict[str, Failures]:
        return {
            one.text("host"): Failures(one.number("weight"), one.number("at")) for one in records
        }

    known = world.knowledge.get(HOST_FAILURES)
    return table(world, now, HOST_FAILURES, "by host", by_host) if known and known.length else {}


class AvoidFailingHosts(Weigher):
    name = "avoid_failing_hosts"
    topic = "recent failures"

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        failures = host_failures(run.world, run.now)
        if not failures or run.request.intent in INTERNAL:
            return None
        penalties = {host: -one.left_at(run.now) for host, one in failures.items()}
        activations = run.candidates.spread(penalties)[survivors]
        return activations if activations.any() else None

    def remark(self, run: SchedulingContext, survivors: Positions, activations: Vector) -> str:
        hosts = run.candidates.names_of(survivors[activations < 0])
        last = max(map(host_failures(run.world, run.now).__getitem__, hosts), key=lambda f: f.at)
        ago = duration_text(max(run.now - last.at, 0))
        return (
            f"A penalty applies to {list_text(hosts, 3)}, where a build or move failed {ago} ago."
        )
