"""Converting query results to the records that weighers and detectors read."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from statistics import fmean
from typing import NamedTuple

import structlog

from moorage.clients.prometheus import Row
from moorage.model.domain import MANILA, NOVA
from moorage.sources.prometheus.directory import Directory
from moorage.wire.fields import Json

log = structlog.get_logger()


class _Sample(NamedTuple):
    """Where a measured VM runs."""

    project: str
    hostsystem: str
    host: str


class Records:
    """A row's own `compute_host`, `instance_uuid` or `pool` label overrides any look-up."""

    def __init__(
        self,
        rows: Callable[[str], Awaitable[list[Row]]],
        directory: Directory,
        pairing_seconds: float,
    ) -> None:
        self._rows = rows
        self._directory = directory
        self._pairing_seconds = pairing_seconds
        self._samples: list[_Sample] = []
        self._sampled_at = 0.0
        self._unplaced: dict[str, bool] = {}

    async def contention(self, window: str) -> list[Json]:
        means, peaks = [
            await self._by_host(f"vmware_{window}_term_{how}") for how in ("avg", "max")
        ]
        return [
            {
                "ComputeHost": host,
                "AvgCPUContention": fmean(means[host]),
                "MaxCPUContention": max(peaks[host]),
            }
            for host in sorted(means.keys() & peaks.keys())
        ]

    async def hostsystems(self) -> list[Json]:
        pairs = sorted({(one.hostsystem, one.host) for one in await self._vms() if one.hostsystem})
        return [{"VROpsHostsystem": system, "NovaComputeHost": host} for system, host in pairs]

    async def noisiness(self) -> list[Json]:
        rows = await self._rows("vmware_project_demand")
        demand = {labels["project"]: value for labels, value in rows if "project" in labels}
        pairs = {(one.project, one.host) for one in await self._vms()} if demand else ()
        return [
            {"Project": project, "ComputeHost": host, "AvgCPUOfProject": demand[project]}
            for project, host in sorted(pairs)
            if project in demand
        ]

    async def pool_usage(self) -> list[Json]:
        """If two nodes have a pool of the same name, the busier one comes last and so wins."""

        def by_pool(rows: list[Row]) -> dict[tuple[str, str], float]:
            return {
                (labels.get("pool") or f"#{labels['aggr']}", labels.get("node", "")): value
                for labels, value in rows
                if labels.keys() & {"pool", "aggr"}
            }

        means, peaks = [by_pool(await self._rows(f"netapp_{how}")) for how in ("avg", "max")]
        return [
            {"StoragePoolName": key[0], "AvgCPUUsagePct": means[key], "MaxCPUUsagePct": peaks[key]}
            for key in sorted(means.keys() & peaks.keys(), key=lambda key: (key[0], means[key]))
        ]

    async def steal(self) -> list[Json]:
        return await self._by_vm("kvm_steal", "MaxStealTimePct")

    async def cpu_usage(self) -> list[Json]:
        return await self._by_vm("kvm_cpu_usage", "AvgCores")

    async def _by_vm(self, query: str, field: str) -> list[Json]:
        rows = await self._rows(query)
        ids = self._directory.ids_by_name() if rows else {}
        worst: dict[tuple[str, str], float] = {}
        for labels, value in rows:
            instance = labels.get("instance_uuid") or ids.get(labels.get("domain", "?"), "")
            host = labels.get("compute_host") or self._directory.host_of(instance)
            if instance and host:
                worst[instance, host] = max(value, worst.get((instance, host), value))
        self._warn_if_unplaced(query, unplaced=bool(rows) and not worst)
        return [
            {"InstanceUUID": instance, "Host": host, field: value}
            for (instance, host), value in sorted(worst.items())
        ]

    async def _by_host(self, query: str) -> dict[str, list[float]]:
        rows = await self._rows(query)
        hosts_of = defaultdict[str, set[str]](set)
        if any("compute_host" not in labels for labels, _ in rows):
            for sample in await self._vms():
                hosts_of[sample.hostsystem].add(sample.host)
        values = defaultdict[str, list[float]](list)
        for labels, value in rows:
            named = labels.get("compute_host")
            for host in [named] if named else hosts_of[labels.get("hostsystem", "?")]:
                values[host].append(value)
        self._warn_if_unplaced(query, unplaced=bool(rows) and not values)
        return values

    async def _vms(self) -> list[_Sample]:
        if not self._samples or time.monotonic() - self._sampled_at > self._pairing_seconds:
            host_of = self._directory.host_of
            self._samples = [
                _Sample(labels.get("project", ""), labels.get("hostsystem", ""), host)
                for labels, _ in await self._rows("vmware_vms")
                if (host := labels.get("compute_host") or host_of(labels.get("instance_uuid", "")))
            ]
            self._sampled_at = time.monotonic()
        return self._samples

    def _warn_if_unplaced(self, query: str, *, unplaced: bool) -> None:
        if unplaced and not self._unplaced.get(query):
            advice = "read the inventory from OpenStack, or give the rows a compute_host label"
            log.warning("no row of a query could be tied to a host", query=query, advice=advice)
        self._unplaced[query] = unplaced


class Recipe(NamedTuple):
    knowledge: str
    domain: str
    long_window: bool
    make: Callable[[Records], Awaitable[list[Json]]]


_LONG, _SHORT = True, False
RECIPES = (
    Recipe(
        "vmware-long-term-contended-hosts",
        NOVA.name,
        _LONG,
        partial(Records.contention, window="long"),
    ),
    Recipe(
        "vmware-short-term-contended-hosts",
        NOVA.name,
        _SHORT,
        partial(Records.contention, window="short"),
    ),
    Recipe("vmware-resolved-hostsystems", NOVA.name, _LONG, Records.hostsystems),
    Recipe("vmware-project-noisiness", NOVA.name, _LONG, Records.noisiness),
    Recipe("kvm-libvirt-domain-cpu-steal-pct", NOVA.name, _SHORT, Records.steal),
    Recipe("kvm-libvirt-domain-cpu-usage", NOVA.name, _LONG, Records.cpu_usage),
    Recipe("netapp-storage-pool-cpu-usage-manila", MANILA.name, _LONG, Records.pool_usage),
)
