"""The filter: asks Moorage once per server and keeps the hosts that it accepts."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from nova.scheduler import filters, utils
from oslo_log import log

from moorage_nova_shim.client import Client
from moorage_nova_shim.errors import NoDecisionError
from moorage_nova_shim.progress import progress_of
from moorage_nova_shim.settings import Settings, load_settings, log_settings

LOG = log.getLogger(__name__)


class MoorageFilter(filters.BaseHostFilter):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        settings = load_settings()
        self._mode: _Shadow | _Enforce | None = None
        if settings:
            log_settings(settings)
            self._mode = _Shadow(settings) if settings.mode == "shadow" else _Enforce(settings)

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
    def __init__(self, settings: Settings) -> None:
        self._client = Client(settings)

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
    def __init__(self, settings: Settings) -> None:
        self._client = Client(settings)
        self._fail_open = settings.fail_open

    def filter(self, spec: Any, hosts: list[Any], *, for_alternates: bool) -> list[Any]:
        try:
            kept = self._follow(spec, hosts)
        except Exception as error:  # noqa: BLE001 - a fault in the shim obeys on_error too
            kept = self._fall_back(spec, hosts, error)
        # Release the batch's holds, because one server without a host fails the whole batch. A lack
        # of alternates fails nothing.
        if not kept and not for_alternates and (held := progress_of(spec).held):
            self._client.release(spec, held)
        return kept

    def _follow(self, spec: Any, hosts: list[Any]) -> list[Any]:
        instance, decision = spec.instance_uuid, self._client.ask(spec, hosts)
        for warning in decision.warnings:
            LOG.info("Moorage notes for server %s: %s", instance, warning)
        if decision.outcome == "no_host":
            LOG.warning("Moorage refused server %s: %s", instance, decision.explanation)
            return []
        if decision.outcome == "passed":  # Not Moorage's hosts, so Nova's weighers decide.
            return hosts
        LOG.info("Moorage chose %s for server %s", decision.hosts[0], instance)
        progress = progress_of(spec)
        progress.order = decision.hosts
        progress.held.append(instance)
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
