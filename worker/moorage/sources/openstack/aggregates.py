"""The labels that a host gets from its aggregates."""

from collections import defaultdict
from collections.abc import Iterable

from moorage.clients.openstack import replies
from moorage.model.inventory.host import AGGREGATE_LABEL


def aggregate_labels(aggregates: Iterable[replies.Aggregate]) -> dict[str, str]:
    """Several values of one key are joined by commas."""
    values = defaultdict[str, set[str]](set)
    for one in aggregates:
        for key, text in (*one.properties.items(), (AGGREGATE_LABEL, one.name)):
            values[key].add(text)
    return {key: text for key in values if (text := ",".join(sorted(values[key] - {""})))}
