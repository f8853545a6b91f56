"""Rendering pages. Templates escape everything, and the browser runs only our own files."""

import asyncio
from contextvars import ContextVar
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse

from moorage import __version__
from moorage.client.client import NoAnswerError
from moorage.model import text
from moorage.model.analysis.moves import UNNAMED_LOAD
from moorage.model.domain import DOMAINS
from moorage.model.errors import InvalidInputError, MoorageError
from moorage.services.freshness import Freshness
from moorage.store.journal import PrunedError
from moorage.web.context import WebContext, context_of, json_response
from moorage.web.roles import ANYONE, Role
from moorage.web.visualiser.notices import page_freshness
from moorage.web.visualiser.queries import ROWS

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
_USER = ContextVar("user", default=ANYONE)
_PROGRAMS_PATHS = ("/api/", "/scheduler/", "/commitments/", "/openapi.json")
_HEADINGS = {
    400: "That cannot be answered",
    403: "You may not do that",
    409: "Nothing was changed",
    410: "No longer kept",
    503: "A server cannot be reached",
    504: "No answer",
}


class NotFoundError(InvalidInputError):
    """What was asked for does not exist, or is no longer kept."""


_STATUSES = {NotFoundError: 404, InvalidInputError: 400, PrunedError: 410, NoAnswerError: 504}


def status_of(error: MoorageError) -> int:
    return next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 503)


async def page(web: WebContext, template: str, status: int = 200, /, **context: Any) -> Response:
    """Renders in a thread, so give it values that do not change meanwhile."""
    return await _render(web, template, status, {"facts": await page_freshness(web), **context})


async def error_response(request: Request, status: int, detail: str) -> Response:
    """JSON for the API, and otherwise a page that needs no server."""
    path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    if path.startswith(_PROGRAMS_PATHS):
        return json_response({"detail": detail}, status)
    if status == 404 and detail == HTTPStatus(404).phrase:
        detail = "There is no page at this address."
    context = {
        "facts": Freshness("", []),
        "heading": _HEADINGS.get(status) or HTTPStatus(status).phrase.capitalize(),
        "detail": detail,
        "retries": status == 503 and request.method == "GET",
    }
    return await _render(_enter(request), "error.html", status, context)


def page_router() -> APIRouter:
    return APIRouter(include_in_schema=False, dependencies=[Depends(_prepare)])


async def _prepare(request: Request) -> None:
    process = _enter(request).process
    if not process.clock.known.is_set():
        await process.read_lease()


def _enter(request: Request) -> WebContext:
    web = context_of(request)
    _ROOT.set(web.root)
    _USER.set(getattr(request.state, "caller", ANYONE))
    return web


async def _render(web: WebContext, template: str, status: int, context: dict[str, Any]) -> Response:
    clock, user = web.process.clock, _USER.get()
    shared = {"scope": web.process.scope, "user": user, "may_act": Role.OPERATOR in user.roles}
    context = {"now": clock.now(), **shared, **context}
    html = await asyncio.to_thread(lambda: TEMPLATES.get_template(template).render(context))
    return HTMLResponse(html, status, HEADERS)


def link(path: str, /, **query: object) -> str:
    """The address of a page in the scope that is being shown."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{_ROOT.get()}{path}?{urlencode(given)}".removesuffix("?")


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
TEMPLATES.globals.update(
    link=link, unnamed_load=UNNAMED_LOAD, page_rows=ROWS, domains=DOMAINS, version=__version__
)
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
