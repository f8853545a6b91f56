"""The objects of one scope, by kind and name, with their indexes."""

from collections.abc import Iterator
from typing import Any, Self

from moorage.engine.objects.copying import copied
from moorage.engine.objects.indexes import Indexes
from moorage.engine.resources.rules import ResourceRules, rules_in
from moorage.model.absent_hosts import ABSENT_HOSTS, read_absences
from moorage.model.descheduling import Descheduling
from moorage.model.inventory.cluster import Pod
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.flavor_group import FlavorGroup
from moorage.model.inventory.host import Host
from moorage.model.inventory.knowledge import Knowledge
from moorage.model.inventory.provider import Provider
from moorage.model.inventory.topology import Topology
from moorage.model.ledger.capacity import GroupCapacity
from moorage.model.ledger.commitment import Commitment, Quota
from moorage.model.ledger.reservation import Reservation
from moorage.model.ledger.vm import Vm
from moorage.model.migration import Migration, MigrationPlan
from moorage.model.objects import KINDS, Change, Object
from moorage.model.pipeline import PipelineSpec
from moorage.model.policy import GENERAL_PIPELINE, Policy
from moorage.model.resources import Resources

_DEFAULT_POLICY = Policy()


class ObjectStore:
    def __init__(self) -> None:
        self.by_kind: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}
        self.hosts: dict[str, Host] = self.by_kind[Host.kind]
        self.reservations: dict[str, Reservation] = self.by_kind[Reservation.kind]
        self.vms: dict[str, Vm] = self.by_kind[Vm.kind]
        self.flavors: dict[str, Flavor] = self.by_kind[Flavor.kind]
        self.commitments: dict[str, Commitment] = self.by_kind[Commitment.kind]
        self.quotas: dict[str, Quota] = self.by_kind[Quota.kind]
        self.knowledge: dict[str, Knowledge] = self.by_kind[Knowledge.kind]
        self.pipelines: dict[str, PipelineSpec] = self.by_kind[PipelineSpec.kind]
        self.capacities: dict[str, GroupCapacity] = self.by_kind[GroupCapacity.kind]
        self.pods: dict[str, Pod] = self.by_kind[Pod.kind]
        self.deschedulings: dict[str, Descheduling] = self.by_kind[Descheduling.kind]
        self.plans: dict[str, MigrationPlan] = self.by_kind[MigrationPlan.kind]
        self.migrations: dict[str, Migration] = self.by_kind[Migration.kind]
        self.providers: dict[str, Provider] = self.by_kind[Provider.kind]
        self.topologies: dict[str, Topology] = self.by_kind[Topology.kind]
        self.index = Indexes()
        # The pipeline that is marked as the default, if one is, and what it says of resources.
        self.default_pipeline = ""
        self.resource_rules = ResourceRules()
        self.absent_hosts: dict[str, float] = {}
        self._running: dict[str, Resources] = {}

    @property
    def policy(self) -> Policy:
        policy: Policy = self.by_kind[Policy.kind].get(_DEFAULT_POLICY.name, _DEFAULT_POLICY)
        return policy

    def get(self, kind: str, name: str) -> Object | None:
        return self.by_kind[kind].get(name)

    def __iter__(self) -> Iterator[Object]:
        for objects in self.by_kind.values():
            yield from objects.values()

    def _copy_from(self, other: Self) -> None:
        for kind, objects in other.by_kind.items():
            self.by_kind[kind].update(objects)
        self.index = copied(other.index)
        self.default_pipeline, self.resource_rules = other.default_pipeline, other.resource_rules
        self.absent_hosts, self._running = dict(other.absent_hosts), dict(other._running)

    def pipeline_for(self, name: str) -> str:
        """The pipeline to run where a setting or the flavor has chosen this one."""
        return (name == GENERAL_PIPELINE and self.default_pipeline) or name

    def root_of(self, host: str) -> Provider | None:
        roots = self.index.roots[host]
        return roots[min(roots)] if roots else None

    def tree_of(self, host: str) -> list[Provider]:
        """The host's providers, the root first. Children without a root do not count."""
        root = self.root_of(host)
        children = sorted(self.index.providers_of[host].items()) if root else ()
        return [root, *(one for _, one in children if one.parent)] if root else []

    def topology_of(self, host: str) -> Topology | None:
        """None if it is unknown. A fleet file leaves out the topology of a host that has none."""
        known = self.topologies.get(host)
        is_left_out = known is None and self.index.written_topologies and self.index.roots[host]
        return Topology(host) if is_left_out else known

    @property
    def has_described_hosts(self) -> bool:
        return bool(self.providers or self.topologies)

    def is_described(self, host: str) -> bool:
        """Whether we know more of the host's resources than its CPU and memory."""
        return host in self.index.roots.buckets or host in self.topologies

    def flavor_group(self, name: str) -> FlavorGroup | None:
        flavors = self.index.flavors_in_group[name]
        return FlavorGroup.of(name, flavors.values()) if flavors else None

    def flavor_groups(self) -> list[FlavorGroup]:
        groups = sorted(self.index.flavors_in_group.buckets.items())
        return [FlavorGroup.of(name, flavors.values()) for name, flavors in groups]

    def domain_name(self, project: str) -> str:
        """The project's domain, if one of its quotas or commitments names it."""
        names = [quota.domain_name for quota in self.index.quotas_of[project].values()]
        names += (one.terms.domain_name for one in self.index.commitments_of[project].values())
        return max(names, default="")

    def expects(self, host: str) -> bool:
        """Whether the inventory has the host, or had it a moment ago."""
        return host in self.hosts or host in self.absent_hosts

    def is_listed(self, instance: str, host: str) -> bool:
        return host in self.index.listed_on.get(instance, ())

    def hosts_running(self, instance: str) -> tuple[str, ...]:
        """Where the inventory lists the VM, and where it was reported as landed."""
        listed = self.index.listed_on.get(instance, ())
        vm = self.vms.get(instance)
        return (*listed, *sorted(vm.hosts.difference(listed))) if vm else listed

    def running(self, host: Host) -> Resources:
        """`count_running`, cached."""
        running = self._running.get(host.name)
        if running is None:
            running = self._running[host.name] = self.count_running(host)
        return running

    def count_running(self, host: Host) -> Resources:
        """The host's allocation, plus the VMs that have landed but are not in it yet."""
        running, vms, listed = host.allocation, self.index.vms_on[host.name], host.instances
        # The others take nothing beyond the allocation, and visiting them would be slow.
        for name in set(vms).difference(listed).union(self.index.resized_on[host.name]):
            running = running.plus(vms[name].charge(host.name, listed=name in listed))
        return running

    def drop_caches(self, host: str) -> None:
        """Have the host's figures recalculated from the objects when they are next read."""
        self._running.pop(host, None)

    def store(self, change: Change) -> None:
        before, after = change.before, change.after
        if before is not None:
            self._index(before, present=False)
            if after is None:
                del self.by_kind[before.kind][before.name]
        if after is not None:
            self.by_kind[after.kind][after.name] = after
            self._index(after, present=True)
        if isinstance(subject := after or before, Knowledge) and subject.name == ABSENT_HOSTS:
            self.absent_hosts = read_absences(self.knowledge.get(ABSENT_HOSTS))
        elif isinstance(subject, PipelineSpec):
            marked = [name for name, one in self.pipelines.items() if one.default]
            self.default_pipeline = min(marked, default="")
            self.resource_rules = rules_in(self.pipelines.get(self.pipeline_for(GENERAL_PIPELINE)))

    def _index(self, obj: Object, *, present: bool) -> None:
        self.index.update(obj, present=present)
        if isinstance(obj, Host):
            self._running.pop(obj.name, None)
        elif isinstance(obj, Vm):
            for name in obj.hosts:
                if (running := self._running.get(name)) is not None:
                    charge = obj.charge(name, listed=self.is_listed(obj.name, name))
                    self._running[name] = running.plus(charge) if present else running.minus(charge)
