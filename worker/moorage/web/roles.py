"""Who may use which route. A route that is not listed here is closed to everyone."""

from enum import StrEnum
from typing import Annotated, NamedTuple

from fastapi import Depends, HTTPException, Request

from moorage.wire.events.nova_notifications import is_notification


class Role(StrEnum):
    VIEWER = "viewer"
    OPERATOR = "operator"
    PRODUCER = "producer"


class Caller(NamedTuple):
    name: str  # Empty on a port without credentials.
    roles: frozenset[Role]


ANYONE = Caller("", frozenset(Role))

_LOOKING = (
    "GET /",
    "GET /capacity",
    "GET /decisions/{decision_id}",
    "GET /drain",
    "POST /drain",
    "GET /failover",
    "GET /feed",
    "GET /fleet",
    "GET /hosts/{name:path}",
    "GET /map",
    "GET /plans",
    "GET /plans/{name}",
    "GET /projects/{name:path}",
    "GET /rebalance",
    "GET /reservations",
    "GET /scopes",
    "GET /search",
    "GET /static/{name}",
    "GET /try",
    "POST /try",
    "GET /vms/{name:path}",
    "GET /api/v1/capacity",
    "GET /api/v1/capture/lines",
    "GET /api/v1/capture/start",
    "GET /api/v1/commitments",
    "GET /api/v1/dead",
    "GET /api/v1/decisions",
    "GET /api/v1/deschedulings",
    "GET /api/v1/drain",
    "GET /api/v1/flavor-groups",
    "GET /api/v1/hosts",
    "GET /api/v1/inventory",
    "GET /api/v1/journal",
    "GET /api/v1/nova",
    "GET /api/v1/plans",
    "GET /api/v1/plans/{name}",
    "GET /api/v1/quotas",
    "GET /api/v1/rebalance",
    "GET /api/v1/refusals",
    "GET /api/v1/reservations",
    "GET /api/v1/results",
    "GET /api/v1/shadow",
    "GET /api/v1/snapshot",
    "GET /api/v1/status",
    "GET /api/v1/why",
    "POST /api/v1/why",
)
_ACTING = (
    "POST /plans",
    "POST /plans/{name}",
    "POST /api/v1/dead/purge",
    "POST /api/v1/dead/retry",
    *(
        f"{method} /commitments/v1/{{path:path}}"
        for method in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
    ),
)
ROLES_BY_ROUTE: dict[str, tuple[Role, ...]] = {
    **dict.fromkeys(_LOOKING, (Role.VIEWER, Role.OPERATOR)),
    **dict.fromkeys(_ACTING, (Role.OPERATOR,)),
    "POST /api/v1/requests": (Role.PRODUCER, Role.OPERATOR),
    "POST /api/v1/events": (Role.PRODUCER, Role.OPERATOR),
    "POST /api/v1/queries": tuple(Role),
    "GET /openapi.json": tuple(Role),
    "POST /scheduler/{domain}/external": (Role.PRODUCER,),
}

# These report what has happened in the cloud. Every other event changes what Moorage promises.
_REPORTS = ("vm.", "hold.", "service.changed", "topology.reported", "nova.noted")


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


CurrentCaller = Annotated[Caller, Depends(_caller)]


async def authorize(request: Request) -> None:
    route = f"{request.method} {request.scope['route'].path}"
    if route not in ROLES_BY_ROUTE:
        raise HTTPException(403, "no role may use this route")
    _require(request.state.caller, ROLES_BY_ROUTE[route], "this")


def authorize_event(caller: Caller, event: object) -> None:
    fields = event if isinstance(event, dict) else {}
    if not (is_notification(fields) or str(fields.get("type")).startswith(_REPORTS)):
        _require(caller, (Role.OPERATOR,), "an event that reports no VM, hold or host")


def _require(caller: Caller, roles: tuple[Role, ...], what: str) -> None:
    if caller.roles.isdisjoint(roles):
        has = " and ".join(sorted(caller.roles))
        raise HTTPException(
            403, f"{what} needs the role {' or '.join(roles)}, and {caller.name} has {has}"
        )
