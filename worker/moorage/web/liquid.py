"""The LIQUID API, for Limes."""

import asyncio
import re
import uuid
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse

from moorage.engine.inventory import inventory_fault
from moorage.engine.state import State
from moorage.model.decision import Cause
from moorage.model.errors import InvalidInputError, MoorageError, UnavailableError
from moorage.model.proposals import Proposal
from moorage.reservations.capacity.records import zones_of
from moorage.store.liquid_version import liquid_version
from moorage.web.context import CurrentContext, WebContext, json_response
from moorage.wire import limits
from moorage.wire.fields import parse_message, validated
from moorage.wire.liquid.catalog import Catalog
from moorage.wire.liquid.changes import BatchRejectedError, ChangeRequest, QuotaRequest
from moorage.wire.liquid.reports import ProjectFacts, ReportRequest, capacity_report, usage_report

PREFIX = "/commitments/v1"
router = APIRouter(include_in_schema=False)

_PATH = re.compile(
    r"(info|change-commitments|report-capacity)|projects/([^/]+)/(report-usage|quota)"
)


class Call(NamedTuple):
    web: WebContext
    project: str
    body: Any
    now: float
    by: str


def self_guarded(web: WebContext) -> tuple[str, ...]:
    """The path prefixes whose routes check their own credentials."""
    return (f"{PREFIX}/",) if web.liquid.keystone_url else ()


@router.api_route(
    PREFIX + "/{path:path}", methods=["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]
)
async def liquid(web: CurrentContext, request: Request, path: str) -> Response:
    """Serve every endpoint, adding a request id to each answer and giving errors as plain text."""
    try:
        response = await _dispatch(web, request, path)
    except HTTPException as error:
        response = PlainTextResponse(f"{error.detail}\n", error.status_code, error.headers)
    except MoorageError as error:
        status = 400 if isinstance(error, InvalidInputError) else 503
        response = PlainTextResponse(f"{error}\n", status)
    given = request.headers.get("x-request-id", "")
    usable = 0 < len(given) <= limits.NAME_LENGTH and given.isascii() and given.isprintable()
    response.headers["x-request-id"] = given if usable else str(uuid.uuid4())
    response.headers["x-content-type-options"] = "nosniff"
    return response


async def _dispatch(web: WebContext, request: Request, path: str) -> Response:
    settings, by = web.liquid, await _caller_name(web, request)
    found = _PATH.fullmatch(path)
    if found is None:
        raise HTTPException(404, "there is no such endpoint")
    name, project = found[1] or found[3], found[2] or ""
    method, handle = _ENDPOINTS[name]
    if request.method != method:
        raise HTTPException(405, f"{name} takes {method}", {"allow": method})
    if name in settings.liquid_disabled_endpoints:
        raise UnavailableError(f"{name} is switched off by liquid_disabled_endpoints")
    if len(project) > 100 or not project.isprintable():
        raise InvalidInputError("the project id is malformed")
    body = await _body(request, optional=name in {"info", "report-capacity"})
    now = round((await web.process.read_lease()).now, 3)
    return await handle(Call(web, project, body, now, by))


async def _caller_name(web: WebContext, request: Request) -> str:
    if web.keystone is None:
        return str(request.state.caller.name)
    token = await web.keystone.token(request.headers.get("x-auth-token", ""))
    if not token.has_any(roles := web.liquid.liquid_roles):
        raise HTTPException(403, f"the token has none of the roles {', '.join(roles)}")
    return token.user


async def _body(request: Request, *, optional: bool) -> Any:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > limits.MESSAGE_BYTES:
            raise HTTPException(413, f"the body is over {limits.MESSAGE_BYTES:,} bytes")
    return {} if optional and not data.strip() else parse_message(bytes(data))


async def _catalog(call: Call, state: State) -> Catalog:
    if fault := inventory_fault(state, call.now):
        raise UnavailableError(fault)
    if not (groups := state.flavor_groups()):
        raise UnavailableError("the inventory has no flavor groups")
    catalog = Catalog(groups, call.web.liquid.flavor_group_resource_config)
    catalog.version = await liquid_version(call.web.process.store, catalog.digest)
    return catalog


async def _info(call: Call) -> Response:
    async with call.web.process.replica.current() as state:
        return json_response((await _catalog(call, state)).info())


async def _report_capacity(call: Call) -> Response:
    zones = validated(ReportRequest, call.body).all_azs
    async with call.web.process.replica.current() as state:
        catalog, served = await _catalog(call, state), zones_of(state)
        records = list(state.capacities.values())
    zones = served if zones is None else zones
    return json_response(capacity_report(catalog, records, zones, served, call.now))


async def _report_usage(call: Call) -> Response:
    zones = validated(ReportRequest, call.body).all_azs
    async with call.web.process.replica.current() as state:
        catalog, facts = await _catalog(call, state), ProjectFacts.of(state, call.project)
        zones = zones_of(state) if zones is None else zones
    return json_response(await asyncio.to_thread(usage_report, catalog, facts, zones))


async def _put_quota(call: Call) -> Response:
    request = validated(QuotaRequest, call.body)
    async with call.web.process.replica.current() as state:
        catalog, zones = await _catalog(call, state), zones_of(state)
    event = request.event(call.project, catalog, zones)
    if refusal := await _refusal(call, event, with_deadline=True):
        raise InvalidInputError(refusal)
    return Response(status_code=204)


async def _change_commitments(call: Call) -> Response:
    request = validated(ChangeRequest, call.body)
    async with call.web.process.replica.current() as state:
        catalog = await _catalog(call, state)
        known = {one.uuid: one.requested for one in state.commitments.values()}
    if request.info_version != catalog.version:
        raise HTTPException(409, f"infoVersion is not the current one, {catalog.version}")
    try:
        batch = request.batch(catalog, known, call.now)
    except BatchRejectedError as rejection:
        return json_response({"rejectionReason": str(rejection)})
    refusal = await _refusal(call, batch, with_deadline=request.needs_confirmation())
    return json_response({"rejectionReason": refusal} if refusal else {})


async def _refusal(call: Call, event: Proposal, *, with_deadline: bool) -> str | None:
    """Send the event, and return the leader's reason if it refuses.

    Raises UnavailableError if the leader could not decide, which must not look like a refusal.
    """
    receipt = await call.web.propose(event, call.by, call.now if with_deadline else None)
    if receipt["outcome"] == "applied":
        return None
    if receipt["cause"] == Cause.NO_ROOM or receipt["field"]:
        return str(receipt["explanation"])
    raise UnavailableError(receipt["explanation"])


_ENDPOINTS: dict[str, tuple[str, Callable[[Call], Awaitable[Response]]]] = {
    "info": ("GET", _info),
    "change-commitments": ("POST", _change_commitments),
    "report-capacity": ("POST", _report_capacity),
    "report-usage": ("POST", _report_usage),
    "quota": ("PUT", _put_quota),
}
