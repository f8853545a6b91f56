"""The application that `web` and `up` serve."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from moorage.client.client import NoAnswerError
from moorage.model.errors import InvalidInputError, MoorageError
from moorage.settings.http import AccessSettings
from moorage.store.journal import PrunedError
from moorage.web import (
    capacity,
    hooks,
    liquid,
    messages,
    operations,
    plans,
    reservations,
    results,
    visualiser,
    what_if,
)
from moorage.web.context import WebContext, json_response
from moorage.web.guard import Guard
from moorage.web.probes import probes_app

_ROUTES = (
    hooks,  # Routes are tried in order, and Nova waits for this one.
    messages,
    results,
    operations,
    reservations,
    plans,
    capacity,
    what_if,
    liquid,
    visualiser,
)
_STATUSES = {InvalidInputError: 400, PrunedError: 410, NoAnswerError: 504}


def full_app(web: WebContext, access: AccessSettings) -> FastAPI:
    app = probes_app(web)
    for routes in _ROUTES:
        app.include_router(routes.router)
    app.add_middleware(
        Guard, access=access, exempt=liquid.self_guarded(web) + hooks.self_guarded(web)
    )
    app.add_exception_handler(MoorageError, _our_error)
    app.add_exception_handler(RequestValidationError, _bad_parameter)
    return app


async def _our_error(_: Request, error: Exception) -> Response:
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 503)
    return json_response({"detail": str(error)}, status)


async def _bad_parameter(_: Request, error: Exception) -> Response:
    """FastAPI's own answer would echo the input."""
    problems = error.errors() if isinstance(error, RequestValidationError) else []
    detail = "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in problems)
    return json_response({"detail": detail}, 400)
