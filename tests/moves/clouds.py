"""Small random clouds, and their rules written out anew. None of this uses Moorage's code."""

import random
from collections import Counter
from dataclasses import dataclass, field, replace

from tests.support import build

# vCPUs, GiB and GPUs.
SIZES = {"s": (2, 4, 0), "m": (4, 8, 0), "fat": (2, 16, 0), "l": (8, 16, 0), "gpu": (2, 4, 1)}
SIZES["wanted"] = (8, 24, 0)
POLICIES = {"apart-1": "anti-affinity", "apart-2": "anti-affinity", "together": "affinity"}


@dataclass(frozen=True)
class Host:
    capacity: tuple[int, int, int]
    zone: str
    enabled: bool = True
    tenant: str = ""  # The only project that it takes.


@dataclass(frozen=True)
class Vm:
    flavor: str
    project: str
    group: str = ""


@dataclass
class Cloud:
    hosts: dict[str, Host]
    vms: dict[str, Vm] = field(default_factory=dict)
    where: dict[str, str] = field(default_factory=dict)
    reserved: dict[str, tuple[str, int, int]] = field(default_factory=dict)  # By host.

    def on(self, host):
        return [vm for vm, at in self.where.items() if at == host]

    def used(self, host):
        return [sum(SIZES[self.vms[vm].flavor][r] for vm in self.on(host)) for r in range(3)]

    def free(self, host):
        kept = (*self.reserved.get(host, ("", 0, 0))[1:], 0)
        return [
            c - u - k
            for c, u, k in zip(self.hosts[host].capacity, self.used(host), kept, strict=True)
        ]

    def partners(self, name):
        group = self.vms[name].group
        return [
            self.where[o] for o in self.where if o != name and group and self.vms[o].group == group
        ]

    def objection(self, name, destination, *, forced=False):
        """Why a migration would break a rule. The VM still runs on its source."""
        vm, source, host = self.vms[name], self.where[name], self.hosts[destination]
        policy, partners = POLICIES.get(vm.group), self.partners(name)
        checks = {
            "the same host": destination == source,
            "disabled": not host.enabled,
            "another zone": host.zone != self.hosts[source].zone,
            "another tenant's": host.tenant not in {"", vm.project},
            "no room": any(
                0 < n > f for n, f in zip(SIZES[vm.flavor], self.free(destination), strict=True)
            ),
            "anti-affinity": policy == "anti-affinity" and destination in partners,
            "affinity": policy == "affinity" and not forced and destination not in partners,
        }
        return next((why for why, is_broken in checks.items() if is_broken), None)

    def moved(self, name, destination):
        return replace(self, where=self.where | {name: destination})

    def after(self, moves):
        cloud = self
        for move in moves:
            name, destination = move["instance"], move["destination"]
            assert cloud.where[name] == move["source"], move
            assert not cloud.objection(name, destination, forced=move["method"] == "forced"), move
            cloud = cloud.moved(name, destination)
        return cloud

    def measure(self, goal):
        """As the command prints it."""
        if goal == "room-for":
            usable = [name for name, one in self.hosts.items() if one.enabled]
            rooms = map(self.free, usable)
            return sum(max(min(cpu // 8, gib // 24), 0) for cpu, gib, _ in rooms)
        if goal == "empty-hosts":
            held = {host for host, (kind, *_) in self.reserved.items() if kind == "hold"}
            return len(self.hosts.keys() - held - set(self.where.values()))
        if goal == "even":
            return max(map(self.load, self.hosts))
        return self.violations()

    def load(self, host):
        kind, *kept = self.reserved.get(host, ("", 0, 0))
        used, capacity = self.used(host), self.hosts[host].capacity
        tenths = (-(-1000 * (used[r] + kept[r] * (kind == "hold")) // capacity[r]) for r in (0, 1))
        return max(tenths) / 10

    def violations(self):
        count = sum(min(self.free(host)) < 0 for host in self.hosts)
        count += sum(
            self.hosts[at].tenant not in {"", self.vms[vm].project} for vm, at in self.where.items()
        )
        for group, policy in POLICIES.items():
            per_host = Counter(at for vm, at in self.where.items() if self.vms[vm].group == group)
            kept = len(per_host) if policy == "anti-affinity" else max(per_host.values(), default=0)
            count += per_host.total() - kept
        return count

    def objects(self):
        found = [
            build.flavor(name, cpu, gib, {"resources:VGPU": "1"} if gpus else {})
            for name, (cpu, gib, gpus) in SIZES.items()
        ]
        for name, host in self.hosts.items():
            (cpu, gib, gpus), used = host.capacity, self.used(name)
            conditions = [{"type": "HypervisorDisabled", "status": str(not host.enabled)}]
            aggregate = {"uuid": f"of-{host.tenant}", "metadata": {"filter_tenant_id": host.tenant}}
            found += build.described(
                *(name, cpu, gib),
                used=used[:2],
                zone=host.zone,
                listed=self.on(name),
                conditions=conditions,
                aggregates=[aggregate] * bool(host.tenant),
            )
            found += [build.gpu(name, n, (1, int(n < used[2]))) for n in range(gpus)]
        for name, vm in self.vms.items():
            group = {"id": vm.group, "policy": POLICIES.get(vm.group)}
            found.append(
                build.vm(name, self.where[name], vm.flavor, project=vm.project, group=group)
            )
        for host, (kind, cpu, gib) in self.reserved.items():
            if kind == "hold":
                found.append(build.hold(f"hold-{host}", host, cpu, gib, f"new-on-{host}"))
            elif kind == "slot":
                found.append(build.slot(f"slot-{host}", host, cpu, gib, availabilityZone=""))
            else:
                found.append(build.failover(f"cover-{host}", host, cpu, gib, protects=["x"]))
        return found


def random_cloud(seed, hosts, *, broken=False):
    """With `broken`, some VMs ignore the rules."""
    rng = random.Random(seed)
    cloud = Cloud(
        {
            f"h{number}": Host(
                (rng.choice([12, 16, 24]), rng.choice([32, 48, 64]), rng.choice([0, 0, 1, 2])),
                zone=rng.choice(["az-a"] * 5 + ["az-b"]),
                enabled=rng.random() > 0.1,
                tenant=rng.choice([""] * 7 + ["p2"]),
            )
            for number in range(hosts)
        }
    )
    for host in cloud.hosts:
        if rng.random() < 0.3:
            cloud.reserved[host] = rng.choice(["hold", "slot", "failover"]), 2, rng.choice([4, 8])
    for number in range(rng.randint(2 * hosts, 6 * hosts)):
        name, host = f"vm{number}", rng.choice(list(cloud.hosts))
        group = rng.choice([""] * 5 + list(POLICIES))
        cloud.vms[name] = Vm(rng.choice(list(SIZES)[:-1]), rng.choice(["p1", "p2"]), group)
        before, cloud.where[name] = cloud.violations(), host
        has_gpu = cloud.free(host)[2] >= 0
        if not has_gpu or (cloud.violations() > before and not (broken and rng.random() < 0.3)):
            del cloud.vms[name], cloud.where[name]
    return cloud
