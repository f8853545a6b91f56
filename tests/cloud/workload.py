"""A seeded random workload: rounds of operations that run side by side, without a pause between."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from tests.cloud import books
from tests.cloud.checker import Checker
from tests.cloud.layout import COMPUTES
from tests.cloud.openstack import HOST, until
from tests.cloud.operations import Operations

_FLAVORS = ["small"] * 5 + ["medium"] * 4 + ["large"] * 2 + ["whole-host", "a100", "pinned"]
_FAULTS = ["fail-spawn"] * 3 + ["fail-precheck", "fail-live"]
_RESERVED_GIB = {"c2": 8, "c6": 4}
_CROWDED = 22  # With this many servers the cloud is about full.
_EVACUATION_EVERY = 100  # Operations. It costs a restart of nova-compute.
_SETTLING_EVERY = 100
_FAILURE_EVERY = 100  # Left to chance alone, hundreds of operations may pass without one.


def run_workload(cloud, seed, operations, say=lambda _: None):
    """Returns the checker, with its breaches. The cloud must be empty."""
    for host, gib in _RESERVED_GIB.items():
        books.send(cloud, "object.applied", books.reservation(host, gib))
    workload = _Workload(cloud, random.Random(seed))
    with Checker(cloud, workload.operations, workload.policies, _RESERVED_GIB, say) as checker:
        next_evacuation, next_settling = min(operations, _EVACUATION_EVERY) // 2, _SETTLING_EVERY
        next_failure = _FAILURE_EVERY * 3 // 4
        while (done := len(workload.operations.episodes)) < operations:
            if done >= next_evacuation:
                next_evacuation += _EVACUATION_EVERY
                workload.lose_a_host()
            elif done >= next_failure:
                next_failure += _FAILURE_EVERY
                workload.fail_spawns()
            else:
                workload.usual_round()
            checker.check_groups()
            if done >= next_settling:
                next_settling += _SETTLING_EVERY
                checker.check_settled()
                checker.check_decisions()
                say(f"{done:,} operations, {len(checker.breaches)} breaches")
        checker.check_settled()
        checker.check_decisions()
    workload.tidy_up()
    checker.kinds = Counter(episode.kind for episode in workload.operations.episodes)
    return checker


class _Workload:
    def __init__(self, cloud, draw):
        self._cloud, self._nova, self._draw = cloud, cloud.openstack, draw
        self.operations = Operations(cloud)
        policies = ["anti-affinity", "anti-affinity", "affinity", "affinity", "soft-anti-affinity"]
        self.policies = {self._nova.add_group(policy): policy for policy in policies}
        self._disabled = None
        self._zone_of_c6 = "az-b"
        if "az-c" not in self._nova.aggregates():
            self._nova.add_aggregate("az-c", [], availability_zone="az-c")

    def usual_round(self):
        draw, servers = self._draw, self._servers()
        if draw.random() < 0.05:
            self._change_zone(servers)
            return
        tasks = [self._for_server(one, len(servers)) for one in servers[: draw.randint(1, 4)]]
        if draw.random() < 0.1:
            tasks.append(self._toggle_host())
        if len(servers) < _CROWDED or draw.random() < 0.5:
            tasks += self._boots()
        with ExitStack() as faults:
            if draw.random() < 0.2:
                hosts = draw.sample(sorted(COMPUTES), draw.randint(1, 4))
                faults.enter_context(self._cloud.fault(draw.choice(_FAULTS), *hosts))
            self._run(tasks)

    def fail_spawns(self):
        hosts = self._draw.sample(sorted(COMPUTES), len(COMPUTES) - 1)
        with self._cloud.fault("fail-spawn", *hosts):
            self._run([self._task("boot", "small")] * 2)

    def lose_a_host(self):
        servers = self._servers()
        host = next((one[HOST] for one in servers if one[HOST] not in {None, "c6"}), "c1")
        stranded = [one for one in servers if one[HOST] == host]
        # Nova cannot finish a resize whose source is dead.
        resized = [one["id"] for one in servers if one["status"] == "VERIFY_RESIZE"]
        self._run([self._task("act", server, "confirmResize") for server in resized])
        self._cloud.stop(host)
        self._nova.set_service(host, forced_down=True)
        self._run(
            [self._task("act", one["id"], "evacuate", {}) for one in stranded] + self._boots()
        )
        self._cloud.start_compute(host)

        def has_cleaned_up():
            path = f"/os-migrations?source_compute={host}&status=done"
            return not self._nova.nova("GET", path)["migrations"]

        until(has_cleaned_up, f"{host} to come back")
        self._nova.set_service(host, forced_down=False)

    def tidy_up(self):
        self._nova.delete(*(server["id"] for server in self._servers()))
        self._cloud.faulted.update(COMPUTES)  # A cancelled build fails before it logs anything.
        self._nova.set_zone("c6", "az-b")
        if self._disabled:
            self._nova.set_service(self._disabled, status="enabled")

    def _servers(self):
        """In an order that depends only on the seed, and on how the servers fared."""
        order = [server for episode in self.operations.episodes for server in episode.servers]
        servers = sorted(self._nova.servers(), key=lambda one: order.index(one["id"]))
        self._draw.shuffle(servers)
        # Servers in ERROR take no room, and would soon be most of them.
        failed = [one["id"] for one in servers if one["status"] == "ERROR" and not one[HOST]]
        self._nova.delete(*failed)
        return [one for one in servers if one["id"] not in failed]

    def _boots(self):
        draw, flavor = self._draw, self._draw.choice(_FLAVORS)
        fields = {"group": draw.choice([None, None, None, *self.policies])}
        if zone := draw.choice([None, None, None, "az-a", self._zone_of_c6]):
            fields["availability_zone"] = zone
        kind = draw.choices(["single", "batch", "parallel", "cancel"], [4, 2, 3, 2])[0]
        if kind == "batch":
            return [self._task("batch", draw.randint(2, 4), flavor, **fields)]
        if kind == "cancel":
            return [self._task("cancel", draw.choice([0, 0, 0.2, 0.6]), flavor, **fields)]
        times = draw.randint(2, 4) if kind == "parallel" else 1
        return [self._task("boot", flavor, **fields)] * times

    def _for_server(self, server, count):
        draw, act = self._draw, partial(self._task, "act", server["id"])
        if server["status"] == "VERIFY_RESIZE":
            return act(draw.choice(["confirmResize", "revertResize"]))
        if server["status"] == "SHELVED_OFFLOADED":
            return act("unshelve")
        if server["status"] == "ERROR" or draw.random() < 0.6 * count / _CROWDED:
            return self._task("delete", server["id"])
        others = sorted({"small", "medium", "large"} - {server["flavor"]["original_name"]})
        return draw.choice(
            [
                act("resize", {"flavorRef": draw.choice(others)}),
                act("migrate"),
                act("os-migrateLive", {"host": None, "block_migration": "auto"}),
                act("shelve"),
            ]
        )

    def _toggle_host(self):
        host, self._disabled = self._disabled, None
        if host:
            return self._task("service", host, "enabled")
        self._disabled = self._draw.choice(sorted(COMPUTES))
        return self._task("service", self._disabled, "disabled")

    def _change_zone(self, servers):
        self._run([self._task("delete", one["id"]) for one in servers if one[HOST] == "c6"])
        self._zone_of_c6 = "az-c" if self._zone_of_c6 == "az-b" else "az-b"
        self._run([self._task("zone", "c6", self._zone_of_c6)])
        self._run([self._task("boot", "large", availability_zone=self._zone_of_c6)])

    def _task(self, *arguments, **keywords):
        return partial(self.operations.run, *arguments, **keywords)

    @staticmethod
    def _run(tasks):
        with ThreadPoolExecutor(max(len(tasks), 1)) as threads:
            for future in [threads.submit(task) for task in tasks]:
                future.result()
