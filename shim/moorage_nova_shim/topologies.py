"""Tells Moorage of each host's NUMA cells and PCI pools, which no API of Nova's shows.

A request shows only the hosts that Placement offers for it. So one worker of nova-scheduler reads
the records that all host states are made from, and sends those that have changed.
"""

from __future__ import annotations

import fcntl
import json
import tempfile
import threading
import time
from collections.abc import Iterator
from typing import Any

from nova import context, objects
from oslo_log import log

from moorage_nova_shim.client import Client
from moorage_nova_shim.errors import NoDecisionError
from moorage_nova_shim.settings import Settings

LOG = log.getLogger(__name__)

_LIBVIRT = {"qemu", "ch", "cloud-hypervisor"}
_REPEAT_SECONDS = 900  # An unchanged record is sent again, which keeps its age low.
_PAUSE_PER_READ_SECOND = 20  # The reads take at most a twentieth of one worker's time.


class Topologies:
    def __init__(self, settings: Settings) -> None:
        """Build this before Nova forks its workers, so that they share the lock's file."""
        self._settings, self._client = settings, Client(settings)
        self._lock_file = tempfile.TemporaryFile()  # noqa: SIM115 - It lives as long as we do.
        self._sent: dict[str, tuple[int, float]] = {}
        self._seen: dict[str, int] = {}

    def start(self, host_manager: Any) -> None:
        if self._settings.topology_interval:
            arguments = [host_manager]
            threading.Thread(target=self._run, args=arguments, name="moorage", daemon=True).start()

    def _run(self, host_manager: Any) -> None:
        while True:
            started = time.monotonic()
            try:
                if self._is_our_turn():
                    self.report(host_manager)
            except NoDecisionError as error:
                LOG.warning("Moorage did not get the hosts' topologies: %s", error)
            except Exception:
                LOG.exception("Moorage did not get the hosts' topologies")
            took = min(time.monotonic() - started, _REPEAT_SECONDS / _PAUSE_PER_READ_SECOND)
            time.sleep(max(self._settings.topology_interval, _PAUSE_PER_READ_SECOND * took))

    def _is_our_turn(self) -> bool:
        """The lock belongs to a process, so another worker takes over when that one dies."""
        try:
            fcntl.lockf(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
        return True

    def report(self, host_manager: Any) -> None:
        admin = context.get_admin_context()
        cells = context.scatter_gather_cells(
            admin, host_manager.enabled_cells, context.CELL_TIMEOUT, self._changed
        )
        for cell, found in cells.items():
            for node, digest, fields in found if isinstance(found, list) else ():
                self._client.report(
                    _zone_of(host_manager, fields["host"]), {**fields, "cell": cell}
                )
                self._sent[node] = digest, time.monotonic()

    def _changed(self, cell: Any) -> list[tuple[str, int, dict[str, Any]]]:
        at, changed = time.time(), []
        for node, digest in _nodes(cell):
            sent = self._sent.get(node.uuid)
            if sent and sent[0] == digest and time.monotonic() - sent[1] <= _REPEAT_SECONDS:
                continue
            event = _event(cell, node, at)
            # A server gets its host before the record counts it. Give such a record one more turn.
            if len(event["instances"]) == _servers(node) or self._seen.get(node.uuid) == digest:
                changed.append((node.uuid, digest, event))
            self._seen[node.uuid] = digest
        return changed


def _nodes(cell: Any) -> Iterator[tuple[Any, int]]:
    for node in objects.ComputeNodeList.get_all(cell):
        if node.hypervisor_type.lower() in _LIBVIRT:
            pools = [sorted(pool.to_dict().items()) for pool in node.pci_device_pools or ()]
            yield node, hash((node.numa_topology, repr(pools), _servers(node)))


def _servers(node: Any) -> int:
    return int((node.stats or {}).get("num_instances", 0))


def _event(cell: Any, node: Any, at: float) -> dict[str, Any]:
    pools = node.pci_device_pools
    return {
        "type": "topology.reported",
        "host": node.host,
        "at": at,
        "instances": objects.InstanceList.get_uuids_by_host(cell, node.host),
        "numa_topology": json.loads(node.numa_topology or "null"),
        "pci_pools": pools.obj_to_primitive() if pools else None,
    }


def _zone_of(host_manager: Any, host: str) -> str | None:
    aggregates = map(host_manager.aggs_by_id.get, host_manager.host_aggregates_map.get(host, ()))
    zones = (one.metadata.get("availability_zone") for one in aggregates if one)
    return next(filter(None, zones), None)
