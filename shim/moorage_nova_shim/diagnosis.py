"""What each host lacks, for a request that Nova refused before it asked Moorage.

Placement only says that it has no candidate. So we ask it about each demand on its own.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

from nova import context, objects

from moorage_nova_shim.body import field_of
from moorage_nova_shim.progress import Progress

_VERSION = "1.18"  # The first that finds providers by trait.
_MAX_DEMANDS = 32
_DISABLED = "COMPUTE_STATUS_DISABLED"

_Found = defaultdict[tuple[str, str], set[str]]  # Hosts, by step and message.


class _Demand(NamedTuple):
    query: dict[str, str]  # It finds the providers that have the thing.
    message: str
    forbidden: bool = False


class Diagnosis:
    def __init__(self) -> None:
        self._host_of: dict[str, str] = {}  # By root provider; "" if that is no compute node.

    def removals(self, spec: Any, progress: Progress, client: Any) -> list[dict[str, Any]]:
        """In the order of Nova's stages. Without a client, only the filters are explained."""
        found: _Found = defaultdict(set)
        filtered = {state.host for run in progress.filter_runs for state in run.before}
        if client and progress.placement and not progress.placement.failed:
            self._before_the_filters(spec, progress, client, filtered, found)
        for name, before, after in progress.filter_runs:
            if len(after) < len(before):
                message = f"{name} rules it out"
                if name == "MoorageFilter":
                    message = "Moorage ruled it out for an earlier server of the batch"
                found[name, message] |= {s.host for s in before} - {s.host for s in after}
        return [
            {"step": step, "message": message, "hosts": sorted(hosts)}
            for (step, message), hosts in found.items()
            if hosts
        ]

    def _before_the_filters(
        self, spec: Any, progress: Progress, client: Any, filtered: set[str], found: _Found
    ) -> None:
        answer, providers = progress.placement, _providers(client, {})
        if answer is None or providers is None:
            return
        query = parse_qsl(answer.query)
        roots = {value for key, value in query if key == "in_tree"} or set(providers.values())
        hosts = self._hosts(roots)
        passed = {hosts[root] for root in hosts if root in answer.summaries} | filtered
        unexplained = refused = set(hosts.values()) - passed
        for demand in list(_demands(query))[:_MAX_DEMANDS] if refused else ():
            having = _providers(client, demand.query)
            if having is None:
                continue
            if demand.forbidden:
                lacking = {hosts[root] for root in hosts if root in having}
            elif "resources" in demand.query and self._is_shared(set(having.values())):
                continue
            else:
                lacking = refused - {hosts.get(root, "") for root in having.values()}
            found["placement", demand.message] |= lacking & refused
            unexplained = unexplained - lacking
        together = "it meets each demand, but Placement did not offer it"
        if answer.limit_reached:
            together = f"Placement stopped at {answer.limit_reached} candidates"
        found["placement", together] |= unexplained
        ignored = set(field_of(spec, "ignore_hosts") or ()) & (passed - filtered)
        found["request", "the request ignores it"] |= ignored
        elsewhere = "the request is for another host or cell, or its cell is down or disabled"
        found["request", elsewhere] |= passed - filtered - ignored

    def _is_shared(self, roots: set[str]) -> bool:
        """Whether a provider that is no compute node has the resource, such as a disk pool."""
        return len(self._hosts(roots)) < len(roots)

    def _hosts(self, roots: set[str]) -> dict[str, str]:
        if not roots <= self._host_of.keys():
            cells = context.scatter_gather_skip_cell0(
                context.get_admin_context(), objects.ComputeNodeList.get_all
            )
            answered = [one for one in cells.values() if not context.is_cell_failure_sentinel(one)]
            known = {node.uuid: node.host for nodes in answered for node in nodes}
            unknown = dict.fromkeys(roots, "") if len(answered) == len(cells) else {}
            self._host_of = {**unknown, **self._host_of, **known}
        return {root: self._host_of[root] for root in roots if self._host_of.get(root)}


def _providers(client: Any, query: dict[str, str]) -> dict[str, str] | None:
    """The root of each provider that matches. None if Placement does not say."""
    response = client.get(f"/resource_providers?{urlencode(query)}", version=_VERSION)
    if response.status_code == 400:  # Nothing has ever had that trait or resource class.
        return {}
    if not response.ok:
        return None
    return {one["uuid"]: one["root_provider_uuid"] for one in response.json()["resource_providers"]}


def _demands(query: list[tuple[str, str]]) -> Iterator[_Demand]:
    """The parts of a query for allocation candidates. A key may have a request group's suffix."""
    for key, value in query:
        if key.startswith("resources"):
            for one in value.split(","):
                name, _, amount = one.partition(":")
                yield _Demand({"resources": one}, f"it has no room for {amount} {name}")
        elif key.startswith(("required", "root_required")) and not value.startswith("in:"):
            for one in value.split(","):
                trait = one.lstrip("!")
                message = f"it has forbidden trait {trait}" if one != trait else f"it lacks {trait}"
                message = "it is disabled" if trait == _DISABLED else message
                yield _Demand({"required": trait}, message, one != trait)
        elif key.startswith("member_of"):
            wanted = value.lstrip("!")
            names = wanted.replace("in:", "").replace(",", " or ")[:1000]
            message = f"it is not in aggregate {names}, which the zone or the project needs"
            if value != wanted:
                message = f"it is in forbidden aggregate {names}"
            yield _Demand({"member_of": wanted}, message, value != wanted)
