"""Nova's external scheduler hook, and the report on shadow mode."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from moorage.services.hook import HookService
from moorage.services.shadow import shadow_report
from moorage.settings.nova import HookMode
from moorage.web.context import CurrentSite, JsonBody, json_response

router = APIRouter(tags=["nova"])


class HookParameters(BaseModel):
    # A misspelt `mode` must not switch enforcement on.
    model_config = ConfigDict(extra="forbid")

    mode: HookMode = Field("enforce", description="Can lower the setting `hook_mode`.")


async def _service(request: Request, site: CurrentSite) -> HookService:
    state = request.app.state
    if not hasattr(state, "hook_service"):
        state.hook_service = HookService(site.node, site.client, site.hook)
    service: HookService = state.hook_service
    return service


@router.post("/scheduler/nova/external")
async def external_scheduler(
    service: Annotated[HookService, Depends(_service)],
    body: JsonBody,
    parameters: Annotated[HookParameters, Query()],
) -> Response:
    """Answers with `hosts` alone, since Nova discards a reply that has any other key."""
    return json_response({"hosts": await service.hosts_for(body, parameters.mode)})


@router.get("/api/v1/shadow")
async def shadow(
    site: CurrentSite,
    hours: Annotated[float, Query(gt=0, le=10**6, description="How far to look back.")] = 24,
    examples: Annotated[int, Query(ge=0, le=1_000, description="For each difference.")] = 1,
) -> Response:
    """How often and why shadow decisions differ from Nova's first choice."""
    now = (await site.node.read_lease()).now
    return json_response(await shadow_report(site.node.store, now - hours * 3_600, now, examples))
