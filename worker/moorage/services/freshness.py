"""How old a process's facts are, and why they may be out of date."""

from typing import NamedTuple

from moorage.model.objects import SourceStatus
from moorage.model.text import duration_text
from moorage.services.process import Process

NO_LEADER = "No worker holds the lock, so nothing is being decided and the inventory is not read."


class Freshness(NamedTuple):
    age: str  # One sentence about every inventory source.
    warnings: list[str]  # Empty while the facts are current.


async def freshness(process: Process) -> Freshness:
    lease = await process.read_lease()
    async with process.replica.current() as state:
        sources = [state.sources[name] for name in sorted(state.sources)]
    ages = [_age(source, lease.now) for source in sources if source.inventory]
    warnings = [_warning(source, lease.now) for source in sources if source.error]
    return Freshness(
        f"Inventory: {'; '.join(ages) or 'no source has been read'}.",
        warnings if lease.held else [NO_LEADER, *warnings],
    )


def _age(source: SourceStatus, now: float) -> str:
    if source.read_at:
        return f"{source.name} was read {_since(source.read_at, now)} ago"
    if source.observed_at:
        return f"{source.name} last changed {_since(source.observed_at, now)} ago"
    return f"{source.name} has not been read"


def _warning(source: SourceStatus, now: float) -> str:
    if source.failing_since is None:
        return f"Source {source.name} is read only in part: {source.error}"
    return (
        f"Source {source.name} has been failing for {_since(source.failing_since, now)}, "
        f"so what it supplies may be out of date: {source.error}"
    )


def _since(at: float, now: float) -> str:
    return duration_text(max(now - at, 0))
