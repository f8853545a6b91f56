"""Counting a failed build or move against its host."""

import heapq
from contextlib import suppress

from moorage.engine.weighers.failures import host_failures
from moorage.model.errors import StepError
from moorage.model.host_failures import HOST_FAILURES, Failures
from moorage.model.inventory.knowledge import Knowledge
from moorage.reservations.transaction import Transaction

_MAX_HOSTS = 200  # The whole object is journalled with each failure.


def count_failure(tx: Transaction, host: str, at: float | None) -> None:
    """A failure fades from `at`, since notifications queue up while no worker runs."""
    recent: dict[str, Failures] = {}
    with suppress(StepError):  # Someone has overwritten the object, so start afresh.
        known = host_failures(tx.state, tx.now)
        recent = {name: one for name, one in known.items() if one.left_at(tx.now)}
    new = Failures(1, tx.now if at is None else min(at, tx.now))
    earlier = recent.get(host, Failures(0, new.at))
    last = max(new.at, earlier.at)
    recent[host] = Failures(round(new.left_at(last) + earlier.left_at(last), 3), last)
    newest = heapq.nlargest(_MAX_HOSTS, recent, key=lambda name: (recent[name].at, name))
    records = [{"host": name, **recent[name]._asdict()} for name in sorted(newest)]
    tx.put(Knowledge(HOST_FAILURES, records, len(records), "True"), "failed")
