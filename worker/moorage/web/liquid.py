"""Routes for Limes."""

from fastapi import APIRouter

from moorage.web.context import Site

router = APIRouter()


def self_guarded(_site: Site) -> tuple[str, ...]:
    """The path prefixes whose routes check credentials of their own."""
    return ()
