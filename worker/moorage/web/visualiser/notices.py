"""Why what a page shows may be out of date."""

from moorage.model.text import duration_text
from moorage.services.node import Node


async def notices(node: Node) -> list[str]:
    lease = await node.read_lease()
    texts = [] if lease.held else ["No worker holds the lock, so nothing is being decided."]
    return texts + [
        f"Source {source.name} has been failing for "
        f"{duration_text(max(lease.now - source.failing_since, 0))}, so what it "
        f"supplies may be out of date: {source.error}"
        for source in node.replica.state.sources.values()
        if source.failing_since is not None
    ]
