"""The filter: asks Moorage once per server and keeps the hosts that it accepts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from nova.scheduler import filters, utils
from oslo_log import log

from moorage_nova_shim import tracing
from moorage_nova_shim.client import Client
from moorage_nova_shim.errors import NoDecisionError, SilenceError
from moorage_nova_shim.outcomes import Outcomes
from moorage_nova_shim.progress import progress_of
from moorage_nova_shim.settings import Settings, load_settings, log_settings
from moorage_nova_shim.topologies import Topologies
from moorage_nova_shim.vetoes import veto_weights

LOG = log.getLogger(__name__)


class MoorageFilter(filters.BaseHostFilter):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        settings = load_settings()
        self._mode: _Shadow | _Enforce | None = None
        # `tracing` reads these three.
        self.is_traced = settings is not None
        self.outcomes: Outcomes | None = None
        self.topologies = Topologies(settings) if settings else None
        if settings is None:
            return
        log_settings(settings)
        tracing.install()
        client = Client(settings)
        if settings.mode == "shadow":
            self._mode = _Shadow(client)
        else:
            self._mode, self.outcomes = _Enforce(client, settings), Outcomes(client)

    def filter_all(self, filter_obj_list: Iterable[Any], spec_obj: Any) -> list[Any]:
        hosts = list(filter_obj_list)
        # A rebuild stays on its host and takes no room.
        if not self._mode or not hosts or utils.request_is_rebuild(spec_obj):
            return hosts
        progress = progress_of(spec_obj)
        progress.order, progress.report = (), None
        for_alternates = spec_obj.instance_uuid in progress.seen
        progress.seen.add(spec_obj.instance_uuid)
        return self._mode.filter(spec_obj, hosts, for_alternates=for_alternates)


class _Shadow:
    def __init__(self, client: Client) -> None:
        self._client = client

    def filter(self, spec: Any, hosts: list[Any], *, for_alternates: bool) -> list[Any]:
        if for_alternates:  # Nova has already chosen. A second record would skew the comparison.
            return hosts
        if len(hosts) == 1:  # Nova will skip its weighers.
            self._report(spec, [(hosts[0], 0.0)])
        else:
            progress_of(spec).report = partial(self._report, spec)
        return hosts

    def _report(self, spec: Any, weighed: Sequence[tuple[Any, float]]) -> None:
        try:
            self._client.show(spec, weighed)
        except Exception:  # Shadow mode must never fail a boot.
            LOG.exception("Moorage did not get the shadow request for %s", spec.instance_uuid)


class _Enforce:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._client = client
        self._fail_open = settings.fail_open

    def filter(self, spec: Any, hosts: list[Any], *, for_alternates: bool) -> list[Any]:
        progress = progress_of(spec)
        try:
            kept = self._follow(spec, hosts, for_alternates=for_alternates)
        except Exception as error:  # noqa: BLE001 - a fault in the shim obeys on_error too
            kept = self._fall_back(spec, hosts, error)
            if isinstance(error, SilenceError):
                progress.held.setdefault(spec.instance_uuid, "")
        if not kept:
            progress.refused = spec.instance_uuid
        return kept

    def _follow(self, spec: Any, hosts: list[Any], *, for_alternates: bool) -> list[Any]:
        instance, progress = spec.instance_uuid, progress_of(spec)
        weighed = veto_weights(progress.host_manager, hosts, spec)
        # The server has its host by then, so the call for alternates must hold and record nothing.
        decision = self._client.ask(spec, weighed, read_only=for_alternates)
        if for_alternates and decision.outcome == "no_host":
            return []
        for warning in decision.warnings:
            LOG.info("Moorage notes for server %s: %s", instance, warning)
        if decision.outcome == "no_host":
            LOG.warning("Moorage refused server %s: %s", instance, decision.explanation)
            return []
        if decision.outcome == "passed":  # Not Moorage's hosts, so Nova's weighers decide.
            return hosts
        if not for_alternates:
            LOG.info("Moorage chose %s for server %s", decision.hosts[0], instance)
            progress.held[instance] = decision.hosts[0]
        progress.order = decision.hosts
        accepted = set(decision.hosts)
        return [state for state in hosts if state.host in accepted]

    def _fall_back(self, spec: Any, hosts: list[Any], error: Exception) -> list[Any]:
        LOG.error(
            "No decision from Moorage for server %s, so %s: %s",
            spec.instance_uuid,
            "Nova keeps its own order" if self._fail_open else "it gets no host",
            error,
            exc_info=None if isinstance(error, NoDecisionError) else error,
        )
        return hosts if self._fail_open else []
