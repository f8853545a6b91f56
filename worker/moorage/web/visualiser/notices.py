"""Why what a page shows may be out of date."""

from moorage.model.text import duration_text
from moorage.services.process import Process


async def notices(process: Process) -> list[str]:
    lease = await process.read_lease()
    texts = [] if lease.held else ["No worker holds the lock, so nothing is being decided."]
    return texts + [
        f"Source {source.name} has been failing for "
        f"{duration_text(max(lease.now - source.failing_since, 0))}, so what it "
        f"supplies may be out of date: {source.error}"
        for source in process.replica.state.sources.values()
        if source.failing_since is not None
    ]
