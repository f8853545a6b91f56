"""The core with commitments, failover and controllers at hand. Memory is in GiB."""

import json

from moorage.core.step import due
from moorage.engine.objects.free import free
from moorage.engine.state import State
from moorage.model.ledger.reservation import Failover
from moorage.model.objects import Change
from moorage.model.resources import GIB, NOTHING
from moorage.reservations.commitments.slots import slots_of
from moorage.reservations.failover.cycle import plan_cycle
from moorage.reservations.failover.policy import CoverPolicy
from moorage.wire.events.lifecycle import dump_event, read_event
from moorage.wire.journal.records import apply_record
from tests.support.build import flavor, obj, request
from tests.support.core import Core

V1 = {"capabilities:hypervisor_type": "qemu", "quota:hw_version": "v1"}
FLAVORS = [flavor("s", 8, 32, V1), flavor("m", 16, 64, V1), flavor("l", 32, 128, V1)]
ID = "first-1"


def in_group(name):
    return V1 | {"quota:hw_version": name}


def terms(gib=None, uuid=ID, *, cores=None, **spec):
    amount = {"resourceType": "memory", "amount": f"{gib}Gi"}
    return {
        "commitmentUUID": uuid,
        "projectID": "p1",
        "availabilityZone": "az-a",
        "flavorGroupName": "v1",
        "state": "confirmed",
        "allowRejection": True,
        **({"resourceType": "cores", "amount": cores} if cores else amount),
        **spec,
    }


def commitment(gib=None, uuid=ID, status=None, **spec):
    return obj("CommittedResource", f"commitment-{uuid}", terms(gib, uuid, **spec), status)


def quota(project="p1", **limits):
    named = {f"hw_version_v1_{name}": limit for name, limit in limits.items()}
    spec = {"projectID": project, "availabilityZone": "az-a", "quota": named}
    return obj("ProjectQuota", f"quota-{project}-az-a", spec)


def batch(*applied, **fields):
    return {"type": "commitments.changed", "applied": list(applied), **fields}


def vm_request(instance, gib=32, cpu=None, project="p1", **fields):
    return request(instance, cpu or gib // 4, gib, specs=V1, project=project, zone="az-a", **fields)


class Ledger(Core):
    def __init__(self, *objects, **options):
        super().__init__(*objects, **options)
        self.follower = State()
        for one in self.state:
            self.follower.apply(Change(None, one))

    def run(self, message):
        """Whatever a test does, a replica must end up with the same objects."""
        results = super().run(message)
        for record in self.records[self.follower.seq :]:
            apply_record(self.follower, record)
        assert self.follower.by_kind == self.state.by_kind
        if results and results[0].get("event"):
            assert read_event(results[0]["event"]) == message.body
        return results

    def propose(self, *proposals):
        return [self.send(json.loads(json.dumps(dump_event(one)))) for one in proposals]

    def control(self, controller):
        return self.propose(*controller.propose(self.state, self.now))

    def commit(self, *applied, **fields):
        return self.send(batch(*applied, **fields))

    def apply(self, document):
        return self.send({"type": "object.applied", "object": document})

    def settle(self):
        while message := due(self.state, self.now):
            assert self.run(message)

    def boot(self, instance, gib=32, **fields):
        host = self.send(vm_request(instance, gib, **fields))["host"]
        if host:
            self.event("vm.landed", instance, host=host)
        return host

    def cover(self, requirements=None, **options):
        """One failover cycle, in which the leader must agree to everything."""
        cycle = plan_cycle(self.state, CoverPolicy(requirements or {"*": 1}, **options), self.now)
        refused = [r["explanation"] for r in self.propose(*cycle.proposals) if r["cause"]]
        assert refused == []
        self.now += 10
        return cycle

    def commitment(self, uuid=ID):
        return self.state.commitments[f"commitment-{uuid}"]

    def slots(self, uuid=ID):
        return slots_of(self.state, uuid)

    def sizes(self, uuid=ID):
        return [one.size.memory // GIB for one in self.slots(uuid)]

    def failovers(self):
        return [one for one in self.state.reservations.values() if isinstance(one, Failover)]

    def objects(self):
        return {kind: dict(objects) for kind, objects in self.state.by_kind.items()}

    def oversubscribed(self):
        hosts = self.state.hosts.values()
        return [one.name for one in hosts if not free(self.state, one).covers(NOTHING)]
