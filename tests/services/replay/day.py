"""A seeded day in a small cloud, as the leader's core sees it, and its capture."""

import random

from moorage.wire.capture.lines import journal_line, start_lines
from tests.support import build
from tests.support.core import LIVE, Core

SIZES = [(1, 2), (2, 4), (2, 16), (4, 8), (8, 32)]
HOSTS = {f"secret-rack{n % 3}-node{n}": (16, 64 if n % 2 else 128) for n in range(12)}


class Day:
    """Nova boots what is placed. Some landings are notified, and some only show in the list."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.hosts = dict(list(HOSTS.items())[::2])
        self.running = {}  # Instance to (host, size).
        self.deleted = []
        self.answers = []
        self.count = 0
        self.core = Core(source=LIVE, hold_seconds=300)
        self.observe()

    def live(self, steps):
        moves = [self.boot] * 8 + [self.delete] * 4
        moves += [self.observe, self.migrate, self.abandon, self.late_landing, self.grow, self.slip]
        for _ in range(steps):
            self.core.wait(self.random.choice([0, 0.25, 7, 60]))
            self.random.choice(moves)()
        self.observe()
        return self

    def capture(self, steps):
        """The lines of the next steps, and the decisions as they were answered."""
        core = self.core
        tombstones = sorted(core.deleted.items(), key=lambda one: one[1])
        lines, first = list(start_lines(core.state, tombstones, core.now)), len(core.records)
        self.answers.clear()
        self.live(steps)
        return lines + list(filter(None, map(journal_line, core.records[first:]))), self.answers

    def observe(self):
        def host(name):
            here = {vm: size for vm, (on, size) in self.running.items() if on == name}
            used = [sum(size[part] for size in here.values()) for part in (0, 1)]
            tenants = {"filter_tenant_id": "secret-p1, secret-p2"}
            return build.host(
                name,
                *self.hosts[name],
                used=used,
                listed=here,
                labels={"secret-owner": "secret-team"},
                aggregates=[{"uuid": "secret-agg", "metadata": tenants}] * name.endswith("4"),
            )

        self.core.observe(*map(host, self.hosts))

    def send(self, body, **extra):
        self.count += 1
        answer = self.core.send(body, f"secret-m{self.count}" * (self.count % 7 > 0), **extra)
        self.answers += [answer] * ("hosts" in answer)
        return answer

    def ask(self, instance, size, **fields):
        project = f"secret-p{self.random.randint(1, 3)}"
        return self.send(build.request(instance, *size, project=project, **fields))["host"]

    def arrive(self, instance, host, size):
        self.running[instance] = (host, size)
        if self.random.random() < 0.7:
            self.send({"type": "vm.landed", "instance": instance, "host": host})
        if self.random.random() < 0.7 or self.core.held(instance):
            self.observe()

    def boot(self):
        instance, size = f"secret-vm{self.count}", self.random.choice(SIZES)
        group = {"id": f"secret-g{self.count % 5}", "policy": "anti-affinity"}
        fields = {"group": group} if self.random.random() < 0.2 else {}
        if host := self.ask(instance, size, **fields):
            self.arrive(instance, host, size)

    def migrate(self):
        if self.running:
            instance = self.random.choice(sorted(self.running))
            source, size = self.running[instance]
            fields = {"intent": "live_migration", "source_host": source, "ignore_hosts": [source]}
            if host := self.ask(instance, size, **fields):
                self.arrive(instance, host, size)
                self.observe()

    def delete(self):
        if self.running:
            instance = self.random.choice(sorted(self.running))
            del self.running[instance]
            self.deleted.append(instance)
            self.send({"type": "vm.deleted", "instance": instance})
            self.observe()

    def abandon(self):
        self.ask(f"secret-lost{self.count}", self.random.choice(SIZES))

    def late_landing(self):
        if self.deleted:
            instance, host = (
                self.random.choice(self.deleted),
                self.random.choice(sorted(self.hosts)),
            )
            size = {"vcpus": 4, "memory_mb": 8192}
            self.send({"type": "vm.landed", "instance": instance, "host": host, **size})

    def grow(self):
        name = self.random.choice(sorted(HOSTS))
        self.hosts[name] = HOSTS[name]
        self.observe()

    def slip(self):
        self.send({"instance": "secret-unreadable"})
        self.send(build.request("secret-late"), deadline=self.core.now - 5)
        self.send({"type": "vm.landed", "instance": "secret-odd"})
