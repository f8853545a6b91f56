"""Small random clouds and requests, and ways to decide again with one thing changed."""

import random
from dataclasses import dataclass, replace
from functools import cache

from moorage.model.objects import Change
from moorage.model.resources import NOTHING
from moorage.model.text import rfc3339
from moorage.services.explain.reports import preview_report
from moorage.wire.inbound import read_request
from moorage.wire.objects import read_object
from tests.support import build
from tests.support.core import START, Core

FILTERS = (
    "filter_status_conditions",
    "filter_correct_az",
    "filter_host_instructions",
    "filter_has_requested_traits",
    "filter_instance_group_affinity",
    "filter_instance_group_anti_affinity",
    "filter_has_enough_capacity",
    "filter_allowed_projects",
    "filter_requested_destination",
)
MEMORY = {"resourceWeights": {"memory": 1.0}}
WEIGHERS = {
    "kvm_prefer_smaller_hosts": MEMORY,
    "kvm_instance_group_soft_affinity": {},
    "kvm_binpack": MEMORY,
    "kvm_committed_resource_reservation": {},
}
FLAVORS = {"s": (2, 8), "m": (8, 32), "l": (16, 96), "xl": (32, 160)}


def pipeline(multipliers, *, without=None, gather=True):
    weighers = [build.step(name, multipliers[name], **WEIGHERS[name]) for name in WEIGHERS]
    filters = [name for name in FILTERS if name != without]
    return build.pipeline("p", filters, weighers, gather=gather)


@dataclass
class Case:
    core: Core
    body: dict
    multipliers: dict
    gather: bool

    def report(self, host=None):
        return preview_report(self.core.state, read_request(self.body), self.core.now, host)

    def ask(self, *changed, gone=(), body=None, later=0):
        """The scheduler's own answer, with these objects in place of those of their names."""
        objects = [read_object(one) if isinstance(one, dict) else one for one in changed]
        state = self.core.state
        changes = [Change(state.get(one.kind, one.name), one) for one in objects]
        changes += [Change(one, None) for one in gone]
        for change in changes:
            state.apply(change)
        self.core.now += later
        try:
            return self.core.ask(body or self.body)
        finally:
            self.core.now = START
            state.undo(changes)

    def ask_varied(self, without=None, **multipliers):
        varied = pipeline(self.multipliers | multipliers, without=without, gather=self.gather)
        return self.ask(varied)

    def ask_uncut(self):
        options = self.body["options"] | {"max_candidates": 0}
        return self.ask(body=self.body | {"options": options})

    def ask_emptied(self, name):
        """With nothing running or reserved on that host."""
        state = self.core.state
        empty = replace(state.hosts[name], allocation=NOTHING)
        return self.ask(empty, gone=list(state.index.reservations_on[name].values()))

    def moving(self, intent):
        """The same cloud, asked to move the VM of h0. As from Nova, that is ignored first."""
        others = [name for name in self.body.get("ignore_hosts", ()) if name != "h0"]
        fields = {"instance": "on-h0", "intent": intent, "ignore_hosts": ["h0", *others]}
        return replace(self, body=self.body | fields)

    def grown(self, name, vcpus, memory):
        host = self.core.state.hosts[name]
        capacity = host.capacity._replace(
            cpu=host.capacity.cpu + vcpus, memory=host.capacity.memory + memory
        )
        return replace(host, capacity=capacity)


@cache
def cases():
    return [_case(random.Random(seed), _host) for seed in range(250)]


def close_races():
    """Hosts so alike that a weigher decides by very little."""

    def alike(draw, name):
        yield build.host(name, used=(8, 32 + draw.randrange(12) / 4), listed=[f"on-{name}"])

    return [_case(random.Random(seed), alike) for seed in range(60)]


def crowded():
    """Hosts that are full of holds, both large and small."""

    def held(draw, name):
        yield build.host(name, used=(0, 128), listed=[f"on-{name}"])
        for number, gib in enumerate((96, 26, 1)):
            end, vm = rfc3339(START + draw.randrange(1, 900)), f"coming-{name}-{number}"
            yield build.hold(f"hold-{name}-{number}", name, 1, gib, vm, endTime=end)

    return [_case(random.Random(seed), held) for seed in range(60)]


def _case(draw, host):
    names = [f"h{number}" for number in range(draw.randint(1, 12))]
    objects = [build.flavor(name, *size) for name, size in FLAVORS.items()]
    for name in names:
        objects += host(draw, name)
    multipliers = {name: draw.choice((-1.0, 0.3, 1.0, 2.0)) for name in WEIGHERS}
    body = _request(draw, names)
    gather = "hosts" not in body or draw.random() < 0.5
    core = Core(*objects, pipeline(multipliers, gather=gather), evacuation_shuffle_k=3)
    return Case(core, body, multipliers, gather)


def _host(draw, name):
    cpu, gib = draw.choice(((32, 128), (64, 256), (64, 384)))
    yield build.host(
        name,
        cpu,
        gib,
        zone=draw.choice(("az-a", "az-a", "az-b")),
        used=(draw.randrange(2 * cpu) / 2, draw.randrange(4 * gib) / 4),
        listed=[f"on-{name}"],
        traits=draw.sample(("CUSTOM_A", "CUSTOM_B"), draw.randint(0, 2)),
        conditions=[{"type": "Ready", "status": "False" if draw.random() < 0.1 else "True"}],
        spec={"allowedProjects": ["p2"]} if draw.random() < 0.15 else {},
    )
    for number in range(draw.choice((0, 0, 1, 2))):
        owner = "vm" if draw.random() < 0.1 else f"coming-{name}-{number}"
        end = rfc3339(START + draw.randrange(1, 900))
        yield build.hold(f"hold-{name}-{number}", name, 8, 32, owner, endTime=end)
    if draw.random() < 0.25:
        yield build.slot(f"slot-{name}", name, 8, 64, project=draw.choice(("p1", "p9")))
    if draw.random() < 0.15:
        yield build.failover(f"failover-{name}", name, 4, 16)


def _request(draw, names):
    def some():
        return draw.sample(names, draw.randint(1, len(names)))

    traits = {"trait:CUSTOM_A": "required", "trait:CUSTOM_B": "forbidden"}
    specs = {key: value for key, value in traits.items() if draw.random() < 0.2}
    policy = draw.choice(("affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"))
    offered = some()
    extras = (
        (0.5, {"zone": draw.choice(("az-a", "az-a", "az-b", "az-b", "az-x"))}),
        (0.3, {"group": {"id": "g", "policy": policy, "members": [f"on-{h}" for h in some()]}}),
        (0.15, {"ignore_hosts": some()}),
        (0.05, {"destination": {"host": draw.choice(names)}}),
        (0.1, {"intent": "evacuate"}),
        (0.35, {"hosts": offered, "weights": {host: draw.uniform(-1, 1) for host in offered}}),
    )
    if draw.random() < 0.15:
        specs["quota:hw_version"] = "v1"
    size = FLAVORS[draw.choice(("s", "s", "m", "m", "l", "xl"))]
    options = {"max_candidates": draw.choice((0, 0, 2))}
    body = build.request("vm", *size, specs=specs, project="p1", pipeline="p", options=options)
    for chance, fields in extras:
        body |= fields if draw.random() < chance else {}
    return body
