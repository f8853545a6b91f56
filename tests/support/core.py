"""The core with a clock in hand. Messages go in as JSON, and results come out as published."""

import json
from functools import cache

from moorage.core.decide import decide
from moorage.core.step import deletions, due, step
from moorage.core.sync import load, plan_failure, plan_sync
from moorage.engine.objects.free import free
from moorage.engine.pipeline import Registry
from moorage.engine.state import State
from moorage.model.message import Message
from moorage.model.objects import SourceStatus, key_of
from moorage.model.observation import Observation, Resync
from moorage.model.policy import Policy
from moorage.model.resources import GIB
from moorage.reservations.lifecycle.resync import tracked_instances
from moorage.sources.files import CONFIGURATION, FLEET
from moorage.sources.pipeline_files import all_pipelines
from moorage.wire.inbound import decode, kind_of_message
from moorage.wire.journal.records import encode
from moorage.wire.objects import observed, read_object
from moorage.wire.results.encode import dump_preview

LIVE = SourceStatus("cloud", live=True)
START = 1_893_456_000.0  # 2030-01-01


def observed_objects(objects):
    read = (read_object(one) if isinstance(one, dict) else one for one in objects)
    return {key_of(one): observed(one) for one in read}


@cache
def _shipped():
    return observed_objects(all_pipelines(None, Registry()).values())


class Core:
    def __init__(self, *objects, source=FLEET, steps=(), **policy):
        """The objects are loaded as they are, as by `moorage place`."""
        self.state = State("default", Registry(steps))
        self.source = source
        self.now = START
        self.records = []
        self.deleted = {}
        load(self.state, CONFIGURATION, _shipped() | observed_objects([Policy(**policy)]))
        if objects:
            load(self.state, source, observed_objects(objects))

    def run(self, message):
        """Every result of one message."""
        entries = step(self.state, message, self.now, self.deleted)
        self.deleted.update(deletions(entries))
        encoded = [encode(entry, "default", 1) for entry in entries]
        self.records += [record for record, _ in encoded]
        return [json.loads(reply) for _, reply in encoded]

    def send(self, body, message_id="", deadline=None):
        """The answer to a request or an event."""
        data = json.dumps(body).encode()
        return self.run(decode(kind_of_message(body), data, message_id, deadline))[0]

    def ask(self, body, message_id=""):
        """A read-only decision with all detail."""
        body = {**body, "options": {"detail": True, **body.get("options", {})}}
        message = decode("request", json.dumps(body).encode(), message_id)
        decision = dump_preview(decide(self.state, message, self.now), "default", "", self.now)
        return json.loads(json.dumps(decision))

    def event(self, kind, instance, **fields):
        return self.send({"type": kind, "instance": instance, **fields})

    def observe(self, *objects, at=None):
        """Apply what the source lists now. Returns the plan's warning."""
        observation = Observation(self.now if at is None else at, observed_objects(objects))
        return self._carry_out(plan_sync(self.state, self.source, observation, self.now))

    def fail(self, error="it is down"):
        return self._carry_out(plan_failure(self.state, self.source, error, self.now))

    def resync(self):
        return self.run(Message(Resync(tuple(tracked_instances(self.state)))))

    def wait(self, seconds):
        self.now += seconds
        if expiry := due(self.state, self.now):
            self.run(expiry)

    def held(self, instance):
        return sorted(one.target_host for one in self.state.index.holds_of[instance].values())

    def free_gib(self):
        return {name: free(self.state, one).memory / GIB for name, one in self.state.hosts.items()}

    def _carry_out(self, plan):
        for message in plan.messages:
            self.run(message)
        return plan.warning
