"""Counting a failed build or move against its host."""

import heapq
from contextlib import suppress

from moorage.engine.weighers.failures import host_failures
from moorage.model.errors import StepError
from moorage.model.host_failures import HOST_FAILURES, Failures
from moorage.model.inventory.knowledge import Knowledge
from moorage.reservations.transaction import Transaction

_MAX_HOSTS = 200  # The whole object is journalled with each failure.


def count_failure(tx: Transaction, host: str) -> None:
    recent: dict[str, Failures] = {}
    with suppress(StepError):  # Someone has overwritten the object, so start afresh.
        known = host_failures(tx.state, tx.now)
        recent = {name: one for name, one in known.items() if one.left_at(tx.now)}
    earlier = recent[host].left_at(tx.now) if host in recent else 0
    recent[host] = Failures(round(1 + earlier, 3), tx.now)
    newest = heapq.nlargest(_MAX_HOSTS, recent, key=lambda name: (recent[name].at, name))
    records = [{"host": name, **recent[name]._asdict()} for name in sorted(newest)]
    tx.put(Knowledge(HOST_FAILURES, records, len(records), "True"), "failed")
