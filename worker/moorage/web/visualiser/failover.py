"""The page that says which VMs are protected by failover reservations, and which are not."""

from collections import Counter
from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import BeforeValidator

from moorage.engine.names import names_of, project_id
from moorage.engine.state import State
from moorage.model.text import natural
from moorage.reservations.failover.cover import Protection, covers
from moorage.reservations.failover.policy import published_policy
from moorage.services.deletions import deleted_but_listed
from moorage.services.replica.working_copy import copy_of
from moorage.web.context import CurrentContext
from moorage.web.visualiser.pages import page, page_router
from moorage.web.visualiser.queries import ROWS, Start, Word

router = page_router()

_WORST_FIRST = {protection: place for place, protection in enumerate(Protection)}


@router.get("/failover")
async def failover(
    web: CurrentContext,
    project: Word = "",
    host: Word = "",
    cover: Annotated[Protection | None, BeforeValidator(lambda word: word or None), Query()] = None,
    start: Start = 0,
) -> Response:
    deleted = await deleted_but_listed(web.process)

    def look(state: State) -> dict[str, Any]:
        owner = project and project_id(state, project)
        on = host and state.fleet.names.spelling(host)
        known = {*state.vms, *state.index.listed_on, *state.index.failovers_of_vm.buckets}
        found = [
            one
            for one in covers(state, known - deleted.keys())
            if owner in {"", one.vm.project} and on in {"", one.host}
        ]
        counts = Counter(one.protection for one in found)
        # Most VMs of a large cloud need no cover, so they are listed only on request.
        wanted = {cover} if cover else set(Protection) - {Protection.NOT_REQUIRED}
        chosen = [one for one in found if one.protection in wanted]
        names = names_of(state, (one.vm.name for one in chosen), {c.vm.project for c in chosen})
        chosen.sort(
            key=lambda c: (_WORST_FIRST[c.protection], natural(names.get(c.vm.name, c.vm.name)))
        )
        return {
            "counts": {protection: counts[protection] for protection in Protection},
            "covers": chosen[start : start + ROWS],
            "matching": len(chosen),
            "names": names,
            "requirements": published_policy(state).requirements,
        }

    query = {"project": project, "host": host, "cover": cover}
    shown = await copy_of(web.process.replica).use(look)
    return await page(web, "failover.html", query=query, start=start, **shown)
