"""The plans that the controllers carry out. They are submitted and steered with events."""

import asyncio

from fastapi import APIRouter, HTTPException, Response

from moorage.core.plans.progress import migrations_of
from moorage.engine.names import names_of
from moorage.model.text import unknown_text
from moorage.web.context import CurrentContext, json_response
from moorage.wire.objects import dump_object

router = APIRouter(prefix="/api/v1", tags=["plans"])


@router.get("/plans")
async def plans(web: CurrentContext) -> Response:
    """Return the plans of the last week, oldest first."""
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        found = sorted(state.plans.values(), key=lambda plan: (plan.created, plan.name))
    return json_response({"now": now, "items": list(map(dump_object, found))})


@router.get("/plans/{name}")
async def plan(web: CurrentContext, name: str) -> Response:
    """Return a plan, and its migrations in their order."""
    now = (await web.process.read_lease()).now
    async with web.process.replica.current() as state:
        if name not in state.plans:
            raise HTTPException(404, unknown_text("plan", name, state.plans))
        found, migrations = state.plans[name], migrations_of(state, name)
        names = names_of(state, (one.move.instance for one in migrations))
    items = await asyncio.to_thread(lambda: list(map(dump_object, migrations)))
    shown = {"now": now, "plan": dump_object(found), "migrations": items, "names": names}
    return json_response(shown)
