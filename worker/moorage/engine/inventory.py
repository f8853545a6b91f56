"""Whether the inventory is complete and recent enough to decide from."""

from collections.abc import Iterable

from moorage.engine.state import State
from moorage.model.objects import SourceStatus
from moorage.model.text import duration_text


def inventory_fault(state: State, now: float) -> str | None:
    """Why the hypervisors cannot be trusted, if they cannot."""
    sources = [source for source in state.sources.values() if source.inventory]
    if not sources and not state.hosts and not state.knowledge:
        return "The inventory is not loaded yet. Start a worker with --fleet or another source."
    return source_fault(state, sources, now)


def source_fault(state: State, sources: Iterable[SourceStatus], now: float) -> str | None:
    for source in sources:
        if source.observed_at is None:
            detail = f": {source.error}" if source.error else ""
            return f"The inventory is not loaded yet from source '{source.name}'{detail}."
        down_for = now - source.failing_since if source.failing_since is not None else 0
        if source.live and down_for > state.policy.inventory_max_age_seconds:
            return (
                f"Inventory source '{source.name}' has been failing for "
                f"{duration_text(down_for)}: {source.error}."
            )
    return None
