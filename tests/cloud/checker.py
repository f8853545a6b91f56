"""Judges a workload's run. It shares no code with Moorage, and believes none of its explanations.

It knows what the workload asked of Nova, what Nova and Placement say, and what crossed the broker.
"""

import json
import re
import time
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import datetime

from tests.cloud import books
from tests.cloud.layout import COMPUTES, FLAVORS
from tests.cloud.openstack import HOST, until

_DATA = "nova_object.data"
# Nova goes on for a moment after a server looks gone or at rest, and Moorage must then hear of it.
_GRACE_SECONDS = 2
_WORK = re.compile(r"(req-\S+) [^]]*\] \[instance: (\S+)\]")  # A line of nova-compute's log.
_FAILURE = re.compile(_WORK.pattern + ".*told to fail spawns")
_SETTLING_SECONDS = 60
# How many servers of these flavors a host takes. A request's figures have no VGPUs, and add pinned
# and shared CPUs up. No other flavor of the workload uses either.
_MOST = {
    "pinned": lambda host: host.pinned_cpus // FLAVORS["pinned"][0],
    "a100": lambda host: sum(host.gpus),
}


class Checker:
    def __init__(self, cloud, operations, policies, reserved_gib, say):
        self._cloud, self._nova, self._say = cloud, cloud.openstack, say
        self._operations, self._policies, self._reserved_gib = operations, policies, reserved_gib
        self._broker = cloud.broker.vhosts.api
        self._stays = []  # (time, server, host, flavor), for each look at the cloud.
        self._requests, self._decisions = {}, []
        self.breaches = []
        self.checked = Counter()

    def __enter__(self):
        self._broker("PUT", "queues/%2F/checker", {"durable": True})
        for exchange, key in [
            ("moorage.in", "request.default"),
            ("moorage.results", "decision.nova.*"),
        ]:
            self._broker("POST", f"bindings/%2F/e/{exchange}/q/checker", {"routing_key": key})
        return self

    def __exit__(self, *_):
        self._broker("DELETE", "queues/%2F/checker")

    def check_groups(self):
        hosts = defaultdict(list)
        for server in self._nova.servers():
            flavor = server["flavor"]["original_name"]
            self._stays.append((time.time(), server["id"], server[HOST], flavor))
            group = self._operations.group_of.get(server["id"])
            if group and server[HOST] and server["status"] != "ERROR":
                hosts[group].append(server[HOST])
        for group, on in hosts.items():
            self.checked["groups"] += 1
            allowed = {"affinity": 1, "anti-affinity": len(on)}.get(self._policies[group])
            if allowed not in {None, len(set(on))}:
                self._breach(f"{self._policies[group]} group {group} is on {sorted(on)}")

    def check_settled(self):
        def wrong():
            real = {server["id"]: server[HOST] for server in self._nova.servers() if server[HOST]}
            told = {one: books.why(self._cloud, one)["afterwards"]["host"] for one in real}
            found = {
                "holds are left": books.holds(self._cloud),
                "usage differs": books.differences(self._cloud),
                "why names another host": {vm: told[vm] for vm in real if told[vm] != real[vm]},
            }
            return real, {what: which for what, which in found.items() if which}

        with suppress(TimeoutError):
            until(lambda: not wrong()[1], seconds=_SETTLING_SECONDS)
        servers, found = wrong()
        self.checked.update({"settlings": 1, "servers at rest": len(servers)})
        for what, which in found.items():
            self._breach(f"after settling, {what}: {which}")

    def check_decisions(self):
        """Judges those made since the last call. No operation may be running."""
        requests, decisions, judged = self._requests, self._decisions, len(self._decisions)
        logs = {host: self._cloud.log(host) for host in COMPUTES}
        self._worked_on = {host: set(_WORK.findall(log)) for host, log in logs.items()}
        failures = {found for log in logs.values() for found in _FAILURE.findall(log)}
        self.checked["failed spawns"] = len(failures)
        fetch = {"count": 500, "ackmode": "ack_requeue_false", "encoding": "auto"}
        while messages := self._broker("POST", "queues/%2F/checker/get", fetch):
            for message in messages:
                body = json.loads(message["payload"])
                if message["exchange"] == "moorage.in":
                    requests[message["properties"]["message_id"]] = body
                else:
                    decisions.append(body | {"at": datetime.fromisoformat(body["at"]).timestamp()})
        for decision in decisions[judged:]:
            self.checked[f"decisions {decision['outcome']}"] += 1
            if decision["outcome"] not in {"placed", "no_host"}:
                self._breach(
                    f"{decision['id']} is {decision['outcome']}: {decision['explanation']}"
                )
                continue
            request = requests[decision["message_id"]]
            for host in (entry["host"] for entry in request["hosts"]):
                self.checked["offered hosts"] += 1
                self._check_host(host, decision, request, decisions)

    def _check_host(self, host, decision, request, decisions):
        spec = request["spec"][_DATA]
        flavor, (cpu, memory) = spec["flavor"][_DATA], request["nova"]["free"][host]
        cpu -= flavor["vcpus"]
        memory -= flavor["memory_mb"] + 1024 * self._reserved_gib.get(host, 0)
        if host in decision["hosts"]:
            if memory < 0:
                self._breach(f"{decision['id']} gives away the reservation on {host}")
            return
        others = self._on_their_way(decision, decisions)
        here = [one["request"] for one in others if self._went_to(one, host)]
        cpu -= sum(one["vcpus"] for one in here)
        memory -= sum(one["memory_mb"] for one in here)
        if cpu < 0 or memory < 0 or self._lacks_hardware(host, decision, here):
            self.checked["refused for a hold or a reservation"] += 1
        elif self._breaks_group(host, decision, others):
            self.checked["refused for a group member"] += 1
        else:
            told = books.why(self._cloud, decision["id"], host=host)["why_not"]["text"]
            self._breach(f"{decision['id']} refuses {host} without cause. It says: {told}")

    def _on_their_way(self, decision, decisions):
        """The earlier placements of other servers whose requests were still alive."""
        at, own = decision["at"], decision["request"]["instance"]
        began = {
            server: episode.began
            for episode in self._operations.episodes
            if episode.began <= at <= episode.ended + _GRACE_SECONDS
            for server in episode.servers
        }
        return [
            one
            for one in decisions
            if one["host"] and one["seq"] < decision["seq"]
            if (server := one["request"]["instance"]) != own
            and one["at"] >= began.get(server, at + 1)
        ]

    def _went_to(self, placement, host):
        """Whether Nova used that host: as the first one, or as an alternate that it logged."""
        request_id, server = map(placement["request"].get, ("request_id", "instance"))
        return host == placement["host"] or (request_id, server) in self._worked_on[host]

    def _lacks_hardware(self, host, decision, coming):
        """Whether the servers on their way take the host's last pinned CPUs or VGPUs."""
        own, flavor = map(decision["request"].get, ("instance", "flavor"))
        takers = {one["instance"] for one in coming if one["flavor"] == flavor}
        if flavor not in _MOST or not takers:
            return False
        takers |= {
            server
            for at, server, *where in self._stays
            if where == [host, flavor] and server != own
            if self._was_there(server, at, decision["at"])
        }
        return len(takers) >= _MOST[flavor](COMPUTES[host])

    def _breaks_group(self, host, decision, others):
        own, group_of = decision["request"]["instance"], self._operations.group_of
        group = decision["request"]["group"]
        taken = {
            one
            for other in others
            if group and other["request"]["group"] == group
            for one in other["hosts"]
            if self._went_to(other, one)
        }
        # Nova may offer the host of a member that is there: one that is leaving, or that it has
        # not heard of. A member whose resize may be reverted keeps both hosts.
        taken |= {
            on
            for at, server, on, _ in self._stays
            if group and group_of.get(server) == group and server != own and on
            if self._was_there(server, at, decision["at"])
        }
        policy = self._policies.get(group)
        if policy == "affinity":
            return bool(taken - {host})
        return policy == "anti-affinity" and host in taken

    def _was_there(self, server, seen_at, now):
        """Whether a server, seen on a host at one time, had an allocation there at another."""
        episodes = [one for one in self._operations.episodes if server in one.servers]
        if seen_at > now:
            return not any(now < one.ended and one.began < seen_at for one in episodes)
        since = [one for one in episodes if seen_at < one.began < one.ended + _GRACE_SECONDS < now]
        return all(one.kind in {"resize", "migrate"} for one in since)

    def _breach(self, text):
        if text not in self.breaches:
            self.breaches.append(text)
            self._say(text)
