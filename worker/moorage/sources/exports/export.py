"""Joining a fleet's tables into hosts, flavors and VMs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from moorage.clients.openstack import replies
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.flavor import Flavor
from moorage.model.inventory.host import ZONE_LABEL, Aggregate, Host
from moorage.model.inventory.host_names import HostNames
from moorage.model.inventory.names import PROJECT_NAMES, names_as_knowledge
from moorage.model.objects import Object
from moorage.model.resources import MIB, Capacity
from moorage.model.text import list_text
from moorage.sources.exports import health, lists
from moorage.sources.exports.hosts import Warn, read_hosts
from moorage.sources.exports.kinds import HOST_COLUMNS, ONLY_OF_HOSTS, Kind, kind_of_table
from moorage.sources.exports.servers import Servers
from moorage.sources.openstack.aggregates import aggregate_labels
from moorage.sources.tables.table import Table, missing_text

UNKNOWN_TABLE = "Nor is it one of the `openstack` lists that Moorage reads, with all its columns"
# Without `--long`, a list lacks what we need of it.
_NEEDED = {Kind.SERVERS: "host", Kind.AGGREGATES: "hosts", Kind.GROUPS: "members"}


class Ratios(NamedTuple):
    """Nova's overcommit. None where the user has not given it."""

    cpu: float | None = None
    ram: float | None = None


NO_RATIOS = Ratios()


class Export:
    """Give it every table with `add`, and then call `joined`."""

    def __init__(self, ratios: Ratios, warn: Warn) -> None:
        self.kinds: set[Kind] = set()
        self._ratios, self._warn = ratios, warn
        self._hosts: dict[str, Kind] = {}
        self._services: dict[str, lists.Service] = {}
        self._aggregates: dict[str, replies.Aggregate] = {}
        self._projects: dict[str, str] = {}
        self._servers = Servers(warn)

    def add(self, table: Table) -> list[Host] | list[Flavor]:
        """Returns the table's objects, if its rows are objects by themselves."""
        kind = _checked_kind(table)
        self.kinds.add(kind)
        if kind in {Kind.HOSTS, Kind.HYPERVISORS}:
            hosts = read_hosts(table, kind, self._warn)
            self._hosts.update((host.name, kind) for host in hosts)
            return hosts
        if kind is Kind.FLAVORS:
            flavors = table.read(lists.flavor_of)
            if not {"properties", "extra_specs"}.intersection(table.columns):
                self._warn(f"{table.path}: has no extra specs. They come with `{kind.value}`")
                self._servers.without_specs.update(flavor.name for flavor in flavors)
            return [one for one in flavors if one.extra_specs.get("resources:MEMORY_MB") != "0"]
        if kind is Kind.SERVICES:
            if "status" not in table.columns:
                self._warn(f"{table.path}: has no Status, so disabled hosts take VMs")
            self._services.update((s.host, s) for s in table.read(lists.service_of) if s)
        elif kind is Kind.AGGREGATES:
            self._aggregates.update((one.uuid, one) for one in table.read(lists.aggregate_of))
        elif kind is Kind.PROJECTS:
            self._projects.update(table.read(lists.project_of))
        else:
            self._servers.add(table, kind)
        return []

    def joined(self, hosts: Collection[Host], flavors: Mapping[str, Flavor]) -> Iterator[Object]:
        """These hosts with all that the lists say of them, and the lists' own objects."""
        by_name = {host.name: host for host in hosts}
        hypervisors = {name for name in by_name if self._hosts.get(name) is Kind.HYPERVISORS}
        if by_name:
            self._add_services(by_name, hypervisors)
            self._add_aggregates(by_name)
            yield from self._servers.put_on(by_name, hypervisors, flavors)
            for text in self._warnings([by_name[name] for name in hypervisors], flavors):
                self._warn(text)
        for listed_as, host in by_name.items():
            yield self._overcommitted(host) if listed_as in self._hosts else host
        if self._projects:
            yield names_as_knowledge(PROJECT_NAMES, self._projects)

    def _add_services(self, hosts: dict[str, Host], hypervisors: set[str]) -> None:
        """A hypervisor takes its service's name, which is the one that Nova schedules by."""
        names, found, missing = HostNames(hosts), dict[str, lists.Service](), []
        for service in self._services.values():
            if (name := names.find(service.host)) and name not in found:
                found[name] = service
            else:
                missing.append(service.host)
        without = hosts.keys() - found.keys() if self._services else set()
        for name, service in found.items():
            host = hosts[name]
            hosts[name] = replace(
                host,
                name=service.host if name in hypervisors else name,
                labels={**host.labels, **({ZONE_LABEL: service.zone} if service.zone else {})},
                conditions=health.conditions_of(service.states, host.conditions),
            )
        for name in without:
            conditions = health.conditions_of([health.UNKNOWN], hosts[name].conditions)
            hosts[name] = replace(hosts[name], conditions=conditions)
        if without:
            self._warn(f"no compute service is listed for {list_text(without, 3)}; it takes no VMs")
        if missing:
            self._warn(f"no KVM host is listed for the compute service {list_text(missing, 3)}")

    def _add_aggregates(self, hosts: dict[str, Host]) -> None:
        names, member_of = HostNames(hosts), defaultdict[str, list[replies.Aggregate]](list)
        for _, aggregate in sorted(self._aggregates.items()):
            for name in filter(None, map(names.find, aggregate.hosts or ())):
                member_of[name].append(aggregate)
        for name, aggregates in member_of.items():
            host, labels = hosts[name], aggregate_labels(aggregates)
            if zone := labels.get("availability_zone"):
                labels[ZONE_LABEL] = zone
            listed = {one.uuid: one for one in host.aggregates}
            listed |= {one.uuid: Aggregate(one.uuid, one.properties) for one in aggregates}
            hosts[name] = replace(
                host,
                labels=labels | dict(host.labels),
                aggregates=tuple(listed[uuid] for uuid in sorted(listed)),
                names={**host.names, **{one.uuid: one.name for one in aggregates}},
            )

    def _overcommitted(self, host: Host) -> Host:
        """Rounded down, as Placement does it."""
        (cpu, memory), ratios = host.capacity, self._ratios
        if cpu and ratios.cpu:
            cpu = int(cpu * Fraction(str(ratios.cpu)))
        if memory and ratios.ram:
            memory = memory * Fraction(str(ratios.ram)) // MIB * MIB
        return replace(host, capacity=Capacity(cpu, memory))

    def _warnings(self, hypervisors: list[Host], flavors: Mapping[str, Flavor]) -> Iterator[str]:
        if self._ratios != NO_RATIOS and not self._hosts:
            yield "the allocation ratios have no effect, because no host comes from a table"
        if not hypervisors:
            return
        flags = [f"--{k}-allocation-ratio" for k, v in self._ratios._asdict().items() if not v]
        if flags:
            yield (
                "a hypervisor list does not tell overcommit, so none is assumed. "
                f"Give Nova's ratios with {' and '.join(flags)}"
            )
        if Kind.SERVICES not in self.kinds:
            yield (
                "a hypervisor list does not tell which hosts are disabled. "
                f"Add the output of `{Kind.SERVICES.value}`"
            )
        yield (
            "an export does not tell disk, NUMA cells or devices, so none is checked. "
            "Its hosts have no traits"
        )
        cpu, memory = (min(one.capacity[row] or 0 for one in hypervisors) for row in (0, 1))
        if max(self._ratios.cpu or 1, self._ratios.ram or 1) > 1 and (
            large := [
                f.name for f in flavors.values() if f.size.cpu > cpu or f.size.memory > memory
            ]
        ):
            yield (
                "Nova gives no VM more than a host has without overcommit, and that is not checked "
                f"for {list_text(large, 3)}"
            )


def _checked_kind(table: Table) -> Kind:
    kind = kind_of_table(table.columns)
    if kind is None:
        text = missing_text(HOST_COLUMNS, table.columns)
        raise InvalidInputError(f"{table.path}: {text}. {UNKNOWN_TABLE}")
    if kind is Kind.OTHER_VMS:
        raise InvalidInputError(
            f"{table.path}: by its columns it lists VMs, which are read only from the output of "
            f"`{Kind.SERVERS.value}`. If it lists hosts, add the column used_vcpus"
        )
    # With no more than a name and a size, only the file's name tells flavors from hosts.
    if kind is Kind.HOSTS and ONLY_OF_HOSTS.isdisjoint(table.columns):
        return Kind.FLAVORS if table.path.name.lower().startswith("flavo") else kind
    if (column := _NEEDED.get(kind)) and column not in table.columns:
        raise InvalidInputError(
            f"{table.path}: lists {kind.name.lower()} without the column '{column}'; "
            f"run this with a recent client: {kind.value}"
        )
    return kind
