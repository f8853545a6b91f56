"""Any mix of requests, events, time and inventory changes, against a model of the real cloud."""

import json
from dataclasses import dataclass

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from moorage.core.step import step, undo
from moorage.engine.objects.free import DEFAULT_VIEW
from moorage.engine.state import State
from moorage.wire.inbound import decode
from moorage.wire.journal.checkpoint import Snapshot, decode_checkpoint, encode_checkpoint
from moorage.wire.journal.records import apply_record
from tests.support.build import failover, host, request, slot
from tests.support.core import LIVE, Core

HOSTS = ("a", "b", "c", "d")
CPU, GIB = 16, 64
RESERVED = {"a": (4, 16), "b": (2, 8)}
GROUPS = (None, ("apart", "anti-affinity"), ("together", "affinity"))
sizes = st.sampled_from([(1, 4), (4, 16), (8, 16), (2, 40)])
picks = st.integers(0, 99)


@dataclass
class Server:
    size: tuple
    group: tuple | None
    running: str | None = None
    held: str | None = None
    until: float = 0


class Cloud(RuleBasedStateMachine):
    """Whenever a VM starts, an event or the inventory says so before its hold ends."""

    def __init__(self):
        super().__init__()
        self.core = Core(source=LIVE)
        self.follower = self._rebuilt()
        self.servers = {}
        self.present = set(HOSTS)
        self.count = 0
        self.observe()

    def _pick(self, pick, condition):
        names = [name for name, server in self.servers.items() if condition(server)]
        return names[pick % len(names)] if names else None

    def _is_held(self, server):
        return server.held is not None and server.until >= self.core.now

    def _hosts_of(self, server):
        return {server.running, server.held if self._is_held(server) else None} - {None}

    def _ask(self, name, server, **fields):
        group = server.group and {"id": server.group[0], "policy": server.group[1]}
        chosen = self.core.send(request(name, *server.size, project="p2", group=group, **fields))[
            "host"
        ]
        if chosen is None:
            return
        others = [other for other in self.servers.values() if other is not server]
        here = [other.size for other in others if chosen in self._hosts_of(other)]
        taken = np.sum([server.size, RESERVED.get(chosen, (0, 0)), *here], axis=0)
        assert taken[0] <= CPU
        assert taken[1] <= GIB
        mates = {
            on for other in others if other.group == server.group for on in self._hosts_of(other)
        }
        if server.group == GROUPS[1]:
            assert chosen not in mates
        if server.group == GROUPS[2] and mates:
            assert chosen in mates
        server.held, server.until = chosen, self.core.now + 900
        self.servers[name] = server

    @rule(size=sizes, group=st.sampled_from(GROUPS))
    def create(self, size, group):
        self.count += 1
        self._ask(f"vm{self.count}", Server(size, group))

    @rule(pick=picks)
    def repeat(self, pick):
        if name := self._pick(pick, lambda server: not server.running):
            self._ask(name, self.servers[name])

    @rule(pick=picks)
    def migrate(self, pick):
        if name := self._pick(pick, lambda server: server.running and not self._is_held(server)):
            server = self.servers[name]
            self._ask(name, server, intent="live_migration", ignore_hosts=[server.running])

    @rule(pick=picks, by_event=st.booleans())
    def start(self, pick, by_event):
        if name := self._pick(pick, self._is_held):
            server = self.servers[name]
            server.running, server.held = server.held, None
            if by_event:
                self.core.event("vm.landed", name, host=server.running, at=self.core.now)
            else:
                self.observe()

    @rule(pick=picks)
    def say_again(self, pick):
        if name := self._pick(pick, lambda server: server.running):
            self.core.event("vm.landed", name, host=self.servers[name].running)

    @rule(pick=picks)
    def give_up(self, pick):
        if name := self._pick(pick, self._is_held):
            self.servers[name].held = None
            self.core.event("hold.released", name)

    @rule(pick=picks, heard=st.booleans(), late_landing=st.booleans())
    def delete(self, pick, heard, late_landing):
        if name := self._pick(pick, lambda _: True):
            server = self.servers.pop(name)
            if heard:
                self.core.event("vm.deleted", name)
                if late_landing and server.running:
                    self.core.event("vm.landed", name, host=server.running)
            elif server.group == GROUPS[2]:
                self.core.event("vm.deleted", name)  # Or the group would wait for a ghost.

    @rule()
    def observe(self):
        hosts = []
        for name in sorted(self.present):
            here = {
                vm: server.size for vm, server in self.servers.items() if server.running == name
            }
            used = np.sum([(0, 0), *here.values()], axis=0).tolist()
            hosts.append(host(name, CPU, GIB, used=used, listed=here))
        self.core.observe(
            *hosts, slot("s", "a", *RESERVED["a"]), failover("f", "b", *RESERVED["b"])
        )

    @precondition(lambda self: all("d" not in self._hosts_of(one) for one in self.servers.values()))
    @rule()
    def add_or_remove_a_host(self):
        self.present ^= {"d"}
        self.observe()

    @rule(seconds=st.sampled_from([1, 400, 901]), source_is_down=st.booleans())
    def pass_time(self, seconds, source_is_down):
        if source_is_down:
            self.core.fail()
        else:
            self.observe()
        self.core.wait(seconds)
        self.core.resync()
        assert self.core.resync() == []

    @rule(size=sizes, pick=picks)
    def fail_a_commit(self, size, pick):
        name = self._pick(pick, lambda _: True) or "nobody"
        messages = [
            decode("request", json.dumps(request(name, *size)).encode()),
            decode(
                "event", json.dumps({"type": "vm.landed", "instance": name, "host": "c"}).encode()
            ),
        ]
        state = self.core.state
        undo(state, [entry for one in messages for entry in step(state, one, self.core.now)])

    def _rebuilt(self) -> State:
        return decode_checkpoint(encode_checkpoint(Snapshot.of(self.core.state)))

    @invariant()
    def incremental_state_equals_rebuilt_state(self):
        for record in self.core.records[self.follower.seq :]:
            apply_record(self.follower, record)
        state = self.core.state
        for other in (self._rebuilt(), self.follower):
            assert (other.seq, other.by_kind) == (state.seq, state.by_kind)
            assert (other.sources, other.digests) == (state.sources, state.digests)
            assert _indexes(other) == _indexes(state)
            assert _columns(other) == _columns(state)

    def teardown(self):
        """Promise 4: once everything is deleted, even unheard of, all room comes back."""
        self.servers.clear()
        self.core.wait(901 + 300)
        self.observe()
        self.core.resync()
        expected = {name: GIB - RESERVED.get(name, (0, 0))[1] for name in self.present}
        assert self.core.free_gib() == expected


def _indexes(state):
    tables = {name: getattr(one, "buckets", one) for name, one in vars(state.index).items()}
    return tables | {"expiries": state.index.expiries.due(float("inf"))}


def _columns(state):
    fleet = state.fleet
    columns = (
        fleet.layout()[0],
        fleet.free(DEFAULT_VIEW),
        fleet.load(),
        fleet.tagged(("zone", "az-a")),
    )
    return [column.tolist() for column in (*columns, fleet.capacity()[:, :-1])]


TestCloud = Cloud.TestCase
TestCloud.settings = settings(max_examples=50, stateful_step_count=40)
