"""Rendering pages. Templates escape everything, and the browser runs only our own files."""

import asyncio
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute

from moorage import __version__
from moorage.model import text
from moorage.model.domain import DOMAINS
from moorage.model.errors import InvalidInputError, MoorageError
from moorage.services.freshness import Freshness
from moorage.store.journal import PrunedError
from moorage.web.context import WebContext, context_of
from moorage.web.visualiser.notices import page_freshness

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
# The prefix of the scope that is being shown. Imported macros cannot see a page's values.
_ROOT = ContextVar("root", default="")


class NotFoundError(InvalidInputError):
    """The requested decision or host does not exist, or is no longer kept."""


async def page(web: WebContext, template: str, status: int = 200, /, **context: Any) -> Response:
    """Renders in a thread, so give it values that do not change meanwhile."""
    return await _render(web, template, status, {"facts": await page_freshness(web), **context})


async def error_page(web: WebContext, status: int, heading: str, detail: str) -> Response:
    """It reads nothing, so it works while the servers are down."""
    context = {"facts": Freshness("", []), "status": status, "heading": heading, "detail": detail}
    return await _render(web, "error.html", status, context)


async def _render(web: WebContext, template: str, status: int, context: dict[str, Any]) -> Response:
    context = {"scope": web.process.scope, "now": web.process.clock.now(), **context}
    html = await asyncio.to_thread(lambda: TEMPLATES.get_template(template).render(context))
    return HTMLResponse(html, status, HEADERS)


def page_router() -> APIRouter:
    """For routes that answer with pages: their errors are pages too."""
    return APIRouter(route_class=_PageRoute, include_in_schema=False)


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            web = context_of(request)
            _ROOT.set(web.root)
            try:
                if not web.process.clock.known.is_set():
                    await web.process.read_lease()
                return await handle(request)
            except RequestValidationError as error:
                detail = "; ".join(f"{one['loc'][-1]}: {one['msg']}" for one in error.errors())
                status, heading = _failure(InvalidInputError(detail))
            except HTTPException as error:
                status, detail = error.status_code, error.detail
                heading = HTTPStatus(status).phrase.capitalize()
            except MoorageError as error:
                (status, heading), detail = _failure(error), str(error)
            return await error_page(web, status, heading, detail)

        return handler


def _failure(error: MoorageError) -> tuple[int, str]:
    if isinstance(error, NotFoundError):
        return 404, "Not found"
    if isinstance(error, PrunedError):
        return 410, "No longer kept"
    if isinstance(error, InvalidInputError):
        return 400, "That cannot be answered"
    return 503, "A server cannot be reached"


def link(path: str, /, **query: object) -> str:
    """The address of a page in the scope that is being shown. A list repeats its parameter."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{_ROOT.get()}{path}?{urlencode(given, doseq=True)}".removesuffix("?")


def moment_text(at: float | str, pattern: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    when = datetime.fromisoformat(at) if isinstance(at, str) else datetime.fromtimestamp(at, UTC)
    return when.strftime(pattern)


def _visible(value: object) -> object:
    """Control and direction characters in a name would rearrange the text around it."""
    if value is None:
        return ""
    if type(value) is not str or value.isprintable():
        return value
    return "".join(c if c.isprintable() or c in "\r\n\t" else ascii(c)[1:-1] for c in value)


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals.update(link=link, domains=DOMAINS, version=__version__)
TEMPLATES.filters.update(
    number="{:,}".format,
    memory=text.memory_text,
    cpu=text.cpu_text,
    size=text.size_text,
    duration=text.duration_text,
    listed=text.list_text,
    named=text.named,
    natural=lambda ids, names: sorted(ids, key=lambda one: text.natural(names.get(one, one))),
    counted=text.count_text,
    moment=moment_text,
    segment=lambda name: quote(name, safe=""),
)
