"""The visualiser."""

from collections.abc import Coroutine
from typing import Any

from fastapi import APIRouter

from moorage.web.context import Site
from moorage.web.visualiser import assets

router = APIRouter()
router.include_router(assets.router)


def background(_site: Site) -> list[Coroutine[Any, Any, object]]:
    """Work that runs for as long as the server does."""
    return []
