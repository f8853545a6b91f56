"""The visualiser: pages rendered on the server, and the API for explanations."""

from collections.abc import Coroutine
from typing import Any

from fastapi import APIRouter

from moorage.web.context import WebContext
from moorage.web.visualiser import (
    api,
    assets,
    decision,
    failover,
    feed,
    fleet,
    heat_map,
    moves,
    overview,
    plans,
    reservations,
    search,
    trying,
    vm,
)
from moorage.web.visualiser.state import state_of

router = APIRouter()
for _routes in (
    api,
    assets,
    feed,
    decision,
    fleet,
    heat_map,
    vm,
    failover,
    reservations,
    moves,
    plans,
    trying,
    search,
    overview,
):
    router.include_router(_routes.router)


def background(web: WebContext) -> list[Coroutine[Any, Any, object]]:
    """Work that runs for as long as the server does."""
    return [state_of(web).keep_indexing()]
