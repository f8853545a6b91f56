"""The application that `web` and `up` serve."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from moorage.model.errors import MoorageError
from moorage.settings.http import AccessSettings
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
from moorage.web.accounts import Accounts
from moorage.web.context import WebContext
from moorage.web.guard import Guard
from moorage.web.probes import probes_app
from moorage.web.roles import authorize
from moorage.web.visualiser.pages import error_response, status_of
from moorage.web.visualiser.scopes import ScopeRouter, Scopes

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


def full_app(web: WebContext, access: AccessSettings) -> FastAPI:
    # FastAPI's own route for the schema would skip `authorize`.
    app = probes_app(web, openapi_url=None)
    app.router.dependencies.append(Depends(authorize))
    for routes in _ROUTES:
        app.include_router(routes.router)
    app.add_api_route("/openapi.json", app.openapi, include_in_schema=False)
    app.state.accounts = Accounts(access, web)
    app.state.scopes = Scopes(web, access.visible_scopes)
    app.add_middleware(ScopeRouter, scopes=app.state.scopes)
    exempt = liquid.self_guarded(web) + hooks.self_guarded(web)
    app.add_middleware(Guard, access=access, accounts=app.state.accounts, exempt=exempt)
    app.exception_handler(MoorageError)(_our_error)
    app.exception_handler(HTTPException)(_http_error)
    app.exception_handler(RequestValidationError)(_bad_parameter)
    return app


async def _our_error(request: Request, error: MoorageError) -> Response:
    return await error_response(request, status_of(error), str(error))


async def _http_error(request: Request, error: HTTPException) -> Response:
    response = await error_response(request, error.status_code, error.detail)
    response.headers.update(error.headers or {})
    return response


async def _bad_parameter(request: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer would echo the input."""
    detail = "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
    return await error_response(request, 400, detail)
