"""A broker and a worker for Nova to talk to, and taps on what passes between them."""

import json
import os
import sys
from functools import partial
from pathlib import Path

from tests.servers import Process, RabbitMQ, free_port, polling
from tests.servers.ports import answers_ok
from tests.support.build import failover, host, write_fleet

# Moorage spreads load, so it prefers a host with little in use, and Nova one with much free
# memory. The figures make the two disagree: a, b, c, d against d, c, b, a.
_HOSTS = [f"kvm-{letter}" for letter in "abcd"]
# Each host has a reservation, because only then does Moorage refuse what Nova finds room for.
FLEET = [
    one
    for index, name in enumerate(_HOSTS)
    for one in (
        host(name, 10_000, 10_000, used=(2_000 * index, 2_000 * index)),
        failover(f"spare-{name}", name, 1, 1),
    )
]
NODES = [{"host": name, "free_mb": 100_000 * (index + 1)} for index, name in enumerate(_HOSTS)]
MOORAGE_ORDER = ["kvm-a", "kvm-b", "kvm-c"]
NOVA_ORDER = ["kvm-d", "kvm-c", "kvm-b"]

until = partial(polling.until, seconds=60)


class Tap:
    """A queue of our own on one of Moorage's exchanges."""

    def __init__(self, broker: RabbitMQ, name, exchange, *keys, arguments=None):
        self._api = broker.vhosts.api
        self._queue = f"queues/%2F/{name}"
        self._messages = []
        self._api("PUT", self._queue, {"durable": True, "arguments": arguments or {}})
        for key in keys:
            self._api("POST", f"bindings/%2F/e/{exchange}/q/{name}", {"routing_key": key})

    def mentioning(self, *instances):
        """The messages so far that name one of the servers, each with its `body` parsed."""
        fetch = {"count": 1000, "ackmode": "ack_requeue_false", "encoding": "auto"}
        for message in self._api("POST", f"{self._queue}/get", fetch):
            self._messages.append(message | {"body": json.loads(message["payload"])})
        return [m for m in self._messages if any(name in m["payload"] for name in instances)]


class Site:
    def __init__(self, broker: RabbitMQ, database_url: str, folder: Path):
        self.broker = broker
        self._port = free_port()
        write_fleet(folder / "fleet.json", FLEET)
        command = ["-m", "moorage", "worker", "--fleet", "fleet.json", "--port", self._port]
        urls = {"MOORAGE_BROKER_URL": broker.url, "MOORAGE_DATABASE_URL": database_url}
        self.worker = Process(
            [sys.executable, *command], folder / "worker.log", env=os.environ | urls, cwd=folder
        )

    def open_taps(self):
        self.wait_for_worker()
        self.requests = Tap(self.broker, "requests", "moorage.in", "request.default")
        self.results = Tap(self.broker, "results", "moorage.results", "#")
        # Two scopes without a worker: one whose queue takes requests, and one whose queue is full.
        self.unserved = Tap(self.broker, "unserved", "moorage.in", "request.unserved")
        no_room = {"x-max-length": 0, "x-overflow": "reject-publish"}
        Tap(self.broker, "full", "moorage.in", "request.full", arguments=no_room)

    def wait_for_worker(self):
        self.worker.wait_until(lambda: answers_ok(f"http://127.0.0.1:{self._port}/readyz"))

    def decisions(self, *instances):
        return [
            message["body"]
            for message in self.results.mentioning(*instances)
            if message["routing_key"].startswith("decision.")
            and message["body"]["request"]["instance"] in instances
        ]

    def holds(self, *instances):
        """The hosts held for each server, according to the results published so far."""
        live = {}
        for message in self.results.mentioning(*instances):
            if message["routing_key"] == "reservation.applied":
                hold = message["body"]["object"]
                live[hold["metadata"]["name"]] = hold["spec"]
            elif message["routing_key"] == "reservation.deleted":
                live.pop(message["body"]["object"]["metadata"]["name"], None)
        held = {}
        for spec in live.values():
            held.setdefault(spec["inFlightReservation"]["vmID"], []).append(spec["targetHost"])
        return held
