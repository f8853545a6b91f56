"""The external scheduler hooks of Nova, Cinder and Manila, and the report on shadow mode."""

import secrets
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from moorage.model.domain import DOMAINS
from moorage.services.nova.hook import HookService
from moorage.services.nova.shadow import shadow_report
from moorage.settings.nova import HookMode
from moorage.web.accounts import basic_credentials
from moorage.web.context import CurrentContext, RawBody, WebContext, json_response
from moorage.web.roles import Role

router = APIRouter(tags=["hooks"])

_HOOKS = "/scheduler/"


class HookParameters(BaseModel):
    # Forbid unknown parameters, so that a misspelt `mode` cannot switch enforcement on.
    model_config = ConfigDict(extra="forbid")

    mode: HookMode = Field("enforce", description="Can lower the setting `hook_mode`.")


def self_guarded(web: WebContext) -> tuple[str, ...]:
    """The path prefixes whose routes check their own credentials."""
    return (_HOOKS,) if web.hook.hook_credentials else ()


async def _check_credentials(request: Request, web: CurrentContext) -> None:
    """Check the hook's credentials.

    They appear in nova.conf and in Nova's logs, so they must give access to the hook only.
    """
    if expected := web.hook.hook_credentials:
        given = basic_credentials(request.headers)
        if secrets.compare_digest(given, expected.get_secret_value().encode()):
            return
        caller = await request.app.state.accounts.identify(request.headers)
        if not (caller and Role.PRODUCER in caller.roles):
            challenge = {"www-authenticate": 'Basic realm="Moorage hook"'}
            raise HTTPException(401, "credentials are missing or wrong", challenge)


async def _service(request: Request, web: CurrentContext) -> HookService:
    state = request.app.state
    if not hasattr(state, "hook_service"):
        state.hook_service = HookService(web.process, web.client, web.hook)
    service: HookService = state.hook_service
    return service


@router.post(_HOOKS + "{domain}/external", dependencies=[Depends(_check_credentials)])
async def external_scheduler(
    domain: Literal["nova", "cinder", "manila"],
    service: Annotated[HookService, Depends(_service)],
    body: RawBody,
    parameters: Annotated[HookParameters, Query()],
) -> Response:
    """Answers with `hosts` only, because the caller discards a reply that has any other key."""
    hosts = await service.hosts_for(body, parameters.mode, DOMAINS[domain])
    return json_response({"hosts": hosts})


@router.get("/api/v1/shadow")
async def shadow(
    web: CurrentContext,
    hours: Annotated[float, Query(gt=0, le=10**6, description="How far to look back.")] = 24,
    examples: Annotated[int, Query(ge=0, le=1_000, description="For each difference.")] = 1,
) -> Response:
    """How often and why shadow decisions differ from Nova's first choice."""
    now = (await web.process.read_lease()).now
    return json_response(await shadow_report(web.process.store, now - hours * 3_600, now, examples))
