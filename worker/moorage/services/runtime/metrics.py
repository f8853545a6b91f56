"""Prometheus metrics. Callers' texts never become labels, so the number of series is bounded."""

from collections.abc import Callable, Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from moorage.engine.state import State
from moorage.model.decision import Answer, Decision, Outcome

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        decisions = self.counter("decisions", "Committed decisions.", "outcome", "cause")
        self._events = self.counter("events", "Committed events.", "outcome")
        removed = self.counter("hosts_removed", "Hosts that a step removed.", "step")
        # Looking a series up costs several times as much as counting in it.
        self._decisions, self._removed = cache(decisions.labels), cache(removed.labels)
        by_slot = ("cr_slot", "flavor_group", "intent")
        self._by_slot = {
            Outcome.PLACED: self.counter(
                "nova_placement", "Placed VMs of grouped flavors.", *by_slot
            ),
            Outcome.NO_HOST: self.counter("nova_no_host_found", "Refused ones.", *by_slot),
        }
        self.repeats = self.counter("repeated_messages", "Messages answered from the journal.")
        self.queries = self.counter("queries", "Read-only requests answered.", "outcome")
        self.rereads = self.counter("rereads", "Waits for hosts to be read again.", "outcome")
        self.faults = self.counter("faults", "Faults after which a part started over.", "part")
        self.unconfirmed = self.counter(
            "unconfirmed_results", "Results that a subscriber's queue refused."
        )
        self.future_events = self.counter("future_events", "Events whose time was in the future.")
        self.broker_blocked = self.gauge("broker_blocked", "1 during an alarm of the broker.")
        self.lock_held = self.gauge("lock_held", "1 while this process holds the lock.")
        self.epoch = self.gauge("lock_epoch", "The lock's epoch, as this process last saw it.")
        self.unpublished = self.gauge("unpublished_results", "Committed but not yet published.")
        self.queued = self.gauge("queue_messages", "Messages that wait in a queue.", "queue")
        self.deciding = self.histogram("decision_seconds", "The core's time for one request.")
        self.answering = self.histogram("answer_seconds", "From delivery to committed answer.")
        self.committing = self.histogram("commit_seconds", "The database's time for one batch.")

    def counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(name, text, labels, namespace="moorage", registry=self.registry)

    def gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(name, text, labels, namespace="moorage", registry=self.registry)

    def histogram(self, name: str, text: str) -> Histogram:
        return Histogram(name, text, namespace="moorage", registry=self.registry, buckets=_BUCKETS)

    def count(self, answer: Answer) -> None:
        if not isinstance(answer, Decision):
            self._events.labels("applied" if answer.applied else "rejected").inc()
            if answer.seconds_ahead:
                self.future_events.inc()
            return
        self._decisions(answer.outcome.value, answer.cause).inc()
        if answer.cr_slot and (request := answer.request):
            labels = (answer.cr_slot, request.demand.hardware_version, request.intent.value)
            self._by_slot[answer.outcome].labels(*labels).inc()
        # The steps of Nova's own refusals are named by the sender, so they get no series.
        is_ours = not answer.cause.startswith("nova_")
        for step, removed in answer.funnel if is_ours else ():
            if removed:
                self._removed(step).inc(removed)


class StateCollector(Collector):
    def __init__(self, state: Callable[[], State], now: Callable[[], float]) -> None:
        self._state = state
        self._now = now

    def collect(self) -> Iterator[Metric]:
        state = self._state()
        holds = sum(map(len, state.index.holds_of.buckets.values()))
        yield GaugeMetricFamily("moorage_hosts", "Hosts in the inventory.", len(state.hosts))
        yield GaugeMetricFamily("moorage_holds", "Holds in the ledger.", holds)
        yield GaugeMetricFamily("moorage_vms", "VM records in the ledger.", len(state.vms))
        yield GaugeMetricFamily("moorage_journal_seq", "The newest entry applied here.", state.seq)
        yield CounterMetricFamily(
            "moorage_overbookings_refused",
            "Placements that the check at commit refused.",
            state.overbookings_refused,
        )
        age = GaugeMetricFamily(
            "moorage_inventory_age_seconds", "Since a source last changed.", labels=["source"]
        )
        failing = GaugeMetricFamily(
            "moorage_source_failing", "1 while a source cannot be read in full.", labels=["source"]
        )
        for source in state.sources.values():
            failing.add_metric([source.name], bool(source.error))
            if source.inventory and source.observed_at is not None:
                age.add_metric([source.name], max(self._now() - source.observed_at, 0))
        yield from (age, failing)
