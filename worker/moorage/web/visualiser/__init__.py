"""The visualiser."""

from collections.abc import Coroutine
from typing import Any

from fastapi import APIRouter

from moorage.web.context import Site

router = APIRouter()


def background(_site: Site) -> list[Coroutine[Any, Any, object]]:
    """Work that runs for as long as the server does."""
    return []
