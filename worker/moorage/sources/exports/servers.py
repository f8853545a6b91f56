"""Putting the servers of an export on their hosts."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import reduce

from moorage.clients.openstack import replies
from moorage.model.demand.profile import IMAGE_UNKNOWN, Image, Profile
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.host import ZONE_LABEL, Host
from moorage.model.inventory.host_names import HostNames
from moorage.model.ledger.vm import Vm, resting_state, shared_facts
from moorage.model.resources import NOTHING, Capacity, Resources
from moorage.model.text import count_text, list_text
from moorage.sources.exports import health, lists
from moorage.sources.exports.hosts import Warn
from moorage.sources.exports.kinds import Kind
from moorage.sources.tables.table import Table
from moorage.wire.objects.common import id_set
from moorage.wire.objects.profile import shared_profile

_GONE = {"DELETED", "SHELVED_OFFLOADED"}


class Servers:
    def __init__(self, warn: Warn) -> None:
        self.without_specs: set[str] = set()  # Flavors that were listed without `--long`.
        self._warn = warn
        self._servers: dict[str, lists.Server] = {}
        self._groups: dict[str, replies.Group] = {}  # By member.
        self._is_listed = self._knows_groups = False

    def add(self, table: Table, kind: Kind) -> None:
        self._knows_groups |= kind is Kind.GROUPS or "scheduler_hints" in table.columns
        if kind is Kind.GROUPS:
            groups = table.read(lists.group_of)
            self._groups.update((member, one) for one in groups for member in one.members)
        else:
            self._is_listed = True
            self._servers.update((one.id, one) for one in table.read(lists.server_of))

    def put_on(
        self, hosts: dict[str, Host], hypervisors: Collection[str], flavors: Mapping[str, Flavor]
    ) -> Iterator[Vm]:
        """Also has each host list its servers, because its usage includes them already."""
        if not self._is_listed:
            return
        by_name = {name.casefold(): flavor for name, flavor in flavors.items()} | dict(flavors)
        on_host, unknown, unexplained = self._by_host(hosts), set[str](), []
        for key, host in hosts.items():
            servers, vms = on_host[key], []
            for server in servers:
                flavor = by_name.get(server.flavor) or by_name.get(server.flavor.casefold())
                unknown.update(() if flavor else [server.flavor or "(deleted)"])
                vms.append(self._vm(server, host.name, flavor))
            yield from vms
            needed = (vm.profile.demand.size for vm in vms if vm.profile and vm.size)
            used = reduce(Resources.plus, needed, NOTHING)
            host = _with_servers(host, servers, used)  # noqa: PLW2901
            if key in hypervisors and all(vm.size for vm in vms):
                host = _without_reserved(host, used)  # noqa: PLW2901
                unexplained += [host.name] * (host.allocation != used)
            hosts[key] = host
        self._warn_of(unknown, unexplained)

    def _by_host(self, hosts: Mapping[str, Host]) -> defaultdict[str, list[lists.Server]]:
        names, on_host, elsewhere = HostNames(hosts), defaultdict[str, list[lists.Server]](list), []
        for _, server in sorted(self._servers.items()):
            if server.host and server.status not in _GONE:
                if key := names.find(server.host):
                    on_host[key].append(server)
                else:
                    elsewhere.append(server.host)
        if elsewhere:
            self._warn(
                f"left out: {count_text(len(elsewhere), 'server')} on hosts that the fleet lacks "
                f"({list_text(set(elsewhere), 3)})"
            )
        if self._servers and not (on_host or elsewhere):
            self._warn("no server has a host. Nova shows the hosts only to the role admin")
        return on_host

    def _vm(self, server: lists.Server, host: str, flavor: Flavor | None) -> Vm:
        group = self._groups.get(server.id)
        policy, profile = group.policy if group else "", None
        if flavor:
            unchecked = [IMAGE_UNKNOWN, *["its server group"] * (not self._knows_groups)]
            unchecked += ["its flavor's extra specs"] * (flavor.name in self.without_specs)
            facts = Image(server.image), server.is_bfv, server.hints, tuple(unchecked), policy
            profile = shared_profile(Profile(flavor, *facts))
        return Vm(
            server.id,
            host,
            flavor.size if flavor else None,
            flavor.name if flavor else "",
            server.project,
            group.id if group else server.group,
            profile=profile,
            server=shared_facts(server.pinned_zone, resting_state(server.status), policy),
            display_name=server.name,
        )

    def _warn_of(self, unknown_flavors: Collection[str], unexplained: Collection[str]) -> None:
        if unknown_flavors:
            self._warn(
                f"the servers of flavor {list_text(unknown_flavors, 3)} have no known size, so "
                f"plans estimate it. Add the output of `{Kind.FLAVORS.value}`"
            )
        if unexplained:
            self._warn(
                f"more is in use on {list_text(unexplained, 3)} than the listed servers take. "
                "The list may lack --all-projects, a move may be under way, or CPUs are reserved"
            )
        if self._servers and not self._knows_groups:
            self._warn(
                "no server group is listed, so plans may break any that exist. "
                f"If there are some, add the output of `{Kind.GROUPS.value}`"
            )


def _with_servers(host: Host, servers: list[lists.Server], used: Resources) -> Host:
    """The lists are made one after the other, so a server may be newer than its host's usage."""
    zone = next((one.zone for one in servers if one.zone), "")
    return replace(
        host,
        instances=host.instances | id_set(one.id for one in servers),
        allocation=host.allocation.at_least(used),
        labels={**({ZONE_LABEL: zone} if zone else {}), **host.labels},
        conditions=health.conditions_of({one.host_state for one in servers}, host.conditions),
    )


def _without_reserved(host: Host, used: Resources) -> Host:
    """Nova counts `reserved_host_memory_mb` as used. Memory that comes without a CPU is no VM."""
    rest, (cpu, memory) = host.allocation.minus(used), host.capacity
    if rest.cpu or rest.memory >= (memory or 0):
        return host
    return replace(host, capacity=Capacity(cpu, (memory or 0) - rest.memory), allocation=used)
