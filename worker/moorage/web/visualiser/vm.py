"""The pages of one VM and of one project."""

import asyncio
from typing import Any

import orjson
from fastapi import Response
from fastapi.responses import RedirectResponse

from moorage.core.moves.occupants import group_named
from moorage.engine.names import names_of, project_id, server_id
from moorage.engine.state import State
from moorage.model.domain import NOVA
from moorage.model.errors import InvalidInputError
from moorage.model.ledger.vm import Vm
from moorage.model.text import natural
from moorage.reservations.failover.cover import covers
from moorage.reservations.failover.cycle import why_uncovered
from moorage.reservations.failover.policy import published_policy
from moorage.reservations.running import as_running, location
from moorage.services.deletions import deleted_among
from moorage.services.explain.explainer import LATEST
from moorage.services.explain.reports import MAX_HISTORY, history_report
from moorage.services.replica.working_copy import copy_of
from moorage.store.decisions import Search
from moorage.web.visualiser.pages import NotFoundError, link, page, page_router
from moorage.web.visualiser.queries import ROWS, Start, Word
from moorage.web.visualiser.state import CurrentVisualiser

router = page_router()

_DECISIONS_SHOWN = 10
_EVENTS_SHOWN = 20


@router.get("/vms/{name:path}")
async def vm_page(visualiser: CurrentVisualiser, name: Word) -> Response:
    process, decisions = visualiser.web.process, visualiser.explainer.decisions
    now = process.clock.now()
    try:
        known = await copy_of(process.replica).use(lambda s: _vm(s, server_id(s, name), now))
    except InvalidInputError:  # Several VMs have this name.
        return RedirectResponse(link("/search", q=name), 303)
    instance = known["vm"].name
    records = await decisions.about(instance, MAX_HISTORY)
    events = await decisions.newest_receipts(instance, _EVENTS_SHOWN + 1)
    deleted_at = (await deleted_among(process, [instance])).get(instance)
    if not (known["is_known"] or records or events or deleted_at):
        raise NotFoundError(
            f"Scope {process.scope} knows no VM {name}. The search box looks in every scope."
        )
    latest = [orjson.loads(record.body) for record in records[:_DECISIONS_SHOWN]]
    if latest and latest[0]["domain"] != NOVA.name:  # A pod or a volume has only its decisions.
        return RedirectResponse(link("/", instance=instance), 303)
    known["names"] |= await visualiser.explainer.names_in(latest)
    return await page(
        visualiser.web,
        "vm.html",
        **known,
        deleted_at=deleted_at,
        decisions=latest,
        history=await asyncio.to_thread(history_report, records),
        events=[orjson.loads(record.body) for record in events[:_EVENTS_SHOWN]],
        has_more_events=len(events) > _EVENTS_SHOWN,
    )


def _vm(state: State, instance: str, now: float) -> dict[str, Any]:
    vm = state.vms.get(instance) or Vm(instance)
    host = "" if vm.has_left else location(state, instance)
    holds = list(state.index.holds_of[instance].values())
    project = vm.project or next((hold.project for hold in holds), "")
    group = vm.group or next((hold.group for hold in holds), "")
    members = {*state.index.vms_in_group[group]} - {instance}
    cover, why_not = next(covers(state, [instance]), None), None
    if cover and cover.usable < cover.needed and not holds and (running := as_running(state, vm)):
        why_not = why_uncovered(state, published_policy(state), running, now)
    migrations = [one for one in state.migrations.values() if one.move.instance == instance]
    return {
        "vm": vm,
        "is_known": bool(host or holds or cover or instance in state.vms),
        "host": state.hosts.get(host),
        "host_name": host,
        "also_listed_on": [one for one in state.index.listed_on.get(instance, ()) if one != host],
        "project": project,
        "group": group and group_named(state, group),
        "members": members,
        "reservations": holds + list(state.index.slots_of_vm[instance].values()),
        "cover": cover,
        "why_not_covered": why_not,
        "migrations": sorted(migrations, key=lambda one: -one.since),
        "descheduling": state.deschedulings.get(instance),
        "names": names_of(state, {instance, *members}, [project]),
    }


@router.get("/projects/{name:path}")
async def project_page(visualiser: CurrentVisualiser, name: Word, start: Start = 0) -> Response:
    def look(state: State) -> dict[str, Any]:
        project = project_id(state, name)
        vms = [vm for vm in state.index.vms_of[project].values() if vm.host]
        names = names_of(state, (vm.name for vm in vms), [project])
        vms.sort(key=lambda vm: natural(names.get(vm.name, vm.name)))
        return {
            "project": project,
            "covers": list(covers(state, (vm.name for vm in vms[start : start + ROWS]))),
            "matching": len(vms),
            "commitments": len(state.index.commitments_of[project]),
            "quotas": len(state.index.quotas_of[project]),
            "names": names,
        }

    web, explainer = visualiser.web, visualiser.explainer
    try:
        known = await copy_of(web.process.replica).use(look)
    except InvalidInputError:  # Several projects have this name.
        return RedirectResponse(link("/search", q=name), 303)
    await explainer.catch_up()
    bodies = await explainer.search(Search(project=known["project"]), LATEST, _DECISIONS_SHOWN)
    has_any = any(known[key] for key in ("matching", "commitments", "quotas", "names"))
    if not (name and (has_any or bodies)):
        raise NotFoundError(f"Scope {web.process.scope} knows nothing of a project {name}.")
    decisions = list(map(orjson.loads, bodies))
    known["names"] |= await explainer.names_in(decisions)
    return await page(web, "project.html", **known, decisions=decisions, start=start)
