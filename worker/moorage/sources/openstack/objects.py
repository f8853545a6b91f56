"""Converting Placement's and Nova's data to hosts, VMs, flavors and utilization records.

A host's allocation and its list of VMs come from the same Placement reply. So a VM's hold ends in
the same step in which the allocation starts to count the VM.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain

from moorage.clients.openstack import replies
from moorage.model.demand.keys import kept_specs
from moorage.model.demand.profile import EXTRA_RESOURCES, Profile
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.host import HYPERVISOR_TYPES, ZONE_LABEL, Aggregate, Host
from moorage.model.inventory.names import MAX_UNPLACED
from moorage.model.inventory.provider import SIZE_CLASSES, Provider
from moorage.model.ledger.vm import Vm, resting_state, shared_facts
from moorage.model.resources import MIB, NOTHING, Resources
from moorage.sources.openstack.aggregates import aggregate_labels
from moorage.sources.openstack.nova import NovaCopy
from moorage.sources.openstack.placement import ARRIVAL_SECONDS, Claim, Member, Tree
from moorage.wire.fields import Json
from moorage.wire.objects.profile import shared_profile

# A server with one of these statuses may have a claim on a host that Nova does not show for it.
IN_TRANSIT = frozenset({"BUILD", "MIGRATING", "REBUILD", "RESIZE", "SHELVED_OFFLOADED"})


class Cloud:
    def __init__(self, nova: NovaCopy, trees: Mapping[str, Tree]) -> None:
        self._nova = nova
        self._profiles: dict[object, tuple[Profile, Resources]] = {}
        # The key is the compute service's host. A renamed node leaves its old provider behind. If a
        # host has two providers, we take the one with more servers.
        self._ours: dict[str, tuple[replies.Hypervisor, Tree]] = {}
        self._others: dict[str, tuple[replies.Hypervisor, Tree]] = {}
        for uuid in sorted(trees, key=lambda uuid: (len(trees[uuid].claims), uuid)):
            if (node := nova.hypervisors.get(uuid)) is None:
                continue
            is_ours = node.hypervisor_type.lower() in HYPERVISOR_TYPES
            (self._ours if is_ours else self._others)[node.host] = node, trees[uuid]

    def provider_of(self) -> dict[str, str]:
        """The root provider of each host."""
        return {host: node.id for host, (node, _) in self._ours.items()}

    def hosts(self) -> Iterator[Host]:
        listed = {one.uuid: one for one in self._nova.aggregates}
        metadata = {uuid: one.properties for uuid, one in listed.items()}
        member_of = defaultdict[str, list[replies.Aggregate]](list)
        for one in listed.values():
            for name in one.hosts or ():
                member_of[name].append(one)
        for name, (node, tree) in self._ours.items():
            service = self._nova.services.get(name)
            aggregates = sorted({one.uuid for one in member_of[name]} | tree.root.aggregates)
            zone = {ZONE_LABEL: service.zone} if service and service.zone else {}
            yield Host(
                name,
                tree.capacity,
                tree.used,
                frozenset(map(self._nova.server_of, tree.claims)),
                labels=aggregate_labels(member_of[name]) | zone,
                traits=tree.root.traits,
                aggregates=tuple(Aggregate(uuid, metadata.get(uuid, {})) for uuid in aggregates),
                conditions=_conditions(service),
                hypervisor_type=HYPERVISOR_TYPES[node.hypervisor_type.lower()],
                cpu_arch=node.cpu_arch or "",
                hypervisor_version=node.hypervisor_version or 0,
                cpu_info=node.cpu_info,
                names={one.uuid: one.name for one in member_of[name] if one.name},
            )

    def providers(self, sharing: Iterable[Member]) -> Iterator[Provider]:
        """A root takes its host's name. The host has its traits and aggregates already."""
        for host, (node, tree) in self._ours.items():
            names = {one.listed.uuid: one.listed.name for one in tree.members} | {node.id: host}
            yield Provider(host, host, inventories=tree.root.inventories, usages=tree.root.usages)
            for listed, child in tree.members[1:]:
                parent = names.get(listed.parent_provider_uuid or "", host)
                yield replace(child, host=host, parent=parent)
        yield from (one.provider for one in sharing)

    def vms(self, now: float) -> Iterator[Vm]:
        """Each VM on the host of its latest claim. That ends its hold, even one on another host.

        A VM on one of our hosts must also be in that host's list, or it would count twice. VMs on
        other nodes, such as VMware's, and consumers that Nova does not list get a record only for
        long enough to end a hold.
        """
        servers, moving = self._nova.servers, set[str]()
        latest: dict[str, tuple[tuple[bool, float, bool], str, Claim, bool]] = {}
        for host, (_, tree) in chain(self._ours.items(), self._others.items()):
            for consumer, claim in tree.claims.items():
                noticed = claim.noticed
                if consumer in self._nova.confirmed:
                    continue
                if (name := self._nova.server_of(consumer)) != consumer:
                    moving.add(name)
                server = servers.get(name)
                is_new = noticed is not None and now - noticed < ARRIVAL_SECONDS
                if (server and host in self._ours) or (is_new and name == consumer):
                    # After an evacuation the server itself has a claim on both hosts.
                    merit = name == consumer, noticed or 0, bool(server and server.host == host)
                    if name not in latest or merit > latest[name][0]:
                        latest[name] = merit, host, claim, is_new
        for name, (_, host, (size, _, classes), is_new) in latest.items():
            server = servers.get(name)
            if server is None:
                yield Vm(name, host, size, arriving=True)
                continue
            # Subtract the emulator thread's CPU, so that the size matches the flavor and the hold.
            group = self._nova.group_of.get(name)
            profile, overhead = self._profile(server.profile, group, classes)
            own = size.beyond(overhead)
            may_revert = server.status == "VERIFY_RESIZE" and name in moving
            arriving = is_new or may_revert or server.status in IN_TRANSIT
            flavor = server.flavor or ""
            ids = server.tenant_id, group.id if group else ""
            zone, state = server.pinned_availability_zone or "", resting_state(server.status)
            facts = shared_facts(zone, state)
            yield Vm(
                name,
                host,
                own,
                flavor,
                *ids,
                arriving=arriving,
                profile=profile,
                server=facts,
                display_name=server.name or "",
            )

    def _profile(
        self, own: Profile | None, group: replies.Group | None, classes: frozenset[str]
    ) -> tuple[Profile | None, Resources]:
        """With its image, its group's policy and what its claim shows. Also its overhead."""
        policy = (group.policy, group.limit) if group else ("", 1)
        if own and (key := (id(own), policy, classes)) not in self._profiles:
            known = own.with_image(self._nova.glance.images.get(own.image.id))
            wanted = known.demand.resources
            has_more = not (wanted.devices or classes <= {*SIZE_CLASSES, *wanted.totals})
            unchecked = (*known.unchecked, *[EXTRA_RESOURCES] * has_more)
            whole = replace(
                known, unchecked=unchecked, group_policy=policy[0], group_limit=policy[1]
            )
            self._profiles[key] = shared_profile(whole), known.demand.overhead
        return self._profiles[key] if own else (None, NOTHING)

    def unplaced_servers(self) -> dict[str, str]:
        """The names of the newest servers that are on no host, above all the refused ones."""
        servers = (s for s in self._nova.servers.values() if not s.host and s.status != "BUILD")
        newest = heapq.nlargest(MAX_UNPLACED, servers, lambda s: (s.unplaced_since or "", s.id))
        return {one.id: one.name for one in newest if one.name}

    def flavors(self) -> Iterator[Flavor]:
        for one in self._nova.flavors.values():
            specs = {key: text or "" for key, text in (one.extra_specs or {}).items()}
            if specs.get("resources:MEMORY_MB") != "0":  # "0" marks a bare-metal flavor.
                kept = kept_specs(specs)
                yield Flavor(one.name, one.vcpus, one.ram, kept, one.disk, one.ephemeral, one.swap)

    def utilization(self, *, of_hosts: bool) -> list[Json]:
        records = []
        for host, (_, tree) in sorted((self._ours if of_hosts else self._others).items()):
            (cpu, memory), used = tree.capacity, tree.used
            if cpu is not None and memory is not None:
                records.append(
                    {
                        "computeHost": host,
                        "vcpusUsed": used.cpu,
                        "totalVCPUsAllocatable": cpu,
                        "ramUsedMB": used.memory // MIB,
                        "totalRAMAllocatableMB": memory // MIB,
                    }
                )
        return records


def _conditions(service: replies.Service | None) -> dict[str, str]:
    if service is None:
        return {"Ready": "Unknown"}
    return {
        "Ready": str(service.state == "up" and not service.forced_down),
        "HypervisorDisabled": str(service.status == "disabled"),
    }
