"""Watches the parts of a scheduling call that a filter cannot see.

Nova has no hook for Placement's answer, for the host that it claims or for a call that fails. So we
wrap four of its methods, and each filter. A wrapper changes no argument and no result.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any

from nova import objects
from nova.scheduler import host_manager, manager, utils
from nova.scheduler.client import report
from oslo_log import log

from moorage_nova_shim.placement import PlacementAnswer
from moorage_nova_shim.progress import FilterRun, Progress, progress_of

LOG = log.getLogger(__name__)

# The call that this thread is serving, and the MoorageFilter's `outcomes`, if it enforces.
_call: ContextVar[tuple[Progress, Any] | None] = ContextVar("moorage_call", default=None)


@lru_cache(maxsize=1)  # Once per process.
def install() -> None:
    _wrap(manager.SchedulerManager, "select_destinations", _select_destinations)
    _wrap(manager.SchedulerManager, "post_start_hook", _post_start_hook)
    _wrap(report.SchedulerReportClient, "get_allocation_candidates", _get_allocation_candidates)
    _wrap(host_manager.HostState, "consume_from_request", _consume_from_request)


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(original, *arguments, **keywords)

    setattr(owner, name, wrapped)


@contextmanager
def _harmless(what: str) -> Iterator[None]:
    try:
        yield
    except Exception:  # A fault in our reports must not fail a boot.
        LOG.exception("The Moorage shim could not report %s", what)


def _hosts_and_our_filter(scheduler: Any) -> tuple[Any, Any]:
    hosts = getattr(scheduler, "driver", scheduler).host_manager  # Nova 24 merged the driver in.
    filters = hosts.enabled_filters
    return hosts, filters[-1] if filters and getattr(filters[-1], "is_traced", False) else None


def _post_start_hook(original: Any, scheduler: Any) -> Any:
    """Nova calls this in each worker, once that is ready."""
    with _harmless("the hosts' topologies"):
        hosts, ours = _hosts_and_our_filter(scheduler)
        if ours:
            ours.topologies.start(hosts)
    return original(scheduler)


def _select_destinations(
    original: Any, scheduler: Any, context: Any, *arguments: Any, **keywords: Any
) -> Any:
    (hosts, ours), spec = _hosts_and_our_filter(scheduler), keywords.get("spec_obj")
    if not ours or not isinstance(spec, objects.RequestSpec) or utils.request_is_rebuild(spec):
        return original(scheduler, context, *arguments, **keywords)
    for one in hosts.enabled_filters:
        if "filter_all" not in vars(one):
            one.filter_all = _recording(type(one).__name__, one.filter_all)
    progress = progress_of(spec)
    progress.instances = keywords.get("instance_uuids") or [spec.instance_uuid]
    progress.host_manager = hosts
    token = _call.set((progress, ours.outcomes))
    try:
        return original(scheduler, context, *arguments, **keywords)
    except Exception as error:
        if ours.outcomes:
            with _harmless("a failed request"):
                ours.outcomes.failed(spec, error, scheduler.placement_client)
        raise
    finally:
        _call.reset(token)


def _recording(name: str, filter_all: Any) -> Callable[[Any, Any], Any]:
    def recorded(hosts: Any, spec: Any) -> Any:
        kept = filter_all(hosts, spec)
        if kept is not None:
            kept = list(kept)
            progress_of(spec).filter_runs.append(FilterRun(name, hosts, kept))
        return kept

    return recorded


def _get_allocation_candidates(original: Any, client: Any, context: Any, resources: Any) -> Any:
    asked_at, call = time.time(), _call.get()
    result = original(client, context, resources)
    if call:
        with _harmless("Placement's answer"):
            progress = call[0]
            progress.placement = progress.placement or PlacementAnswer(
                resources.to_querystring(), asked_at
            )
            progress.placement.add(result)
    return result


def _consume_from_request(original: Any, state: Any, spec: Any) -> Any:
    """Nova calls this as soon as Placement has granted its claim."""
    call = _call.get()
    if call and call[1]:
        with _harmless("a claim"):
            call[1].claimed(spec, state)
    return original(state, spec)
