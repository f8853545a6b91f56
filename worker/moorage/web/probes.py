"""Liveness, readiness and metrics, which every long-running process offers."""

from fastapi import APIRouter, FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from moorage import __version__
from moorage.web.context import CurrentContext, WebContext, json_response

router = APIRouter(tags=["probes"])


@router.get("/healthz")
async def live() -> Response:
    """Answers while the event loop runs. An outage of the broker or database needs no restart."""
    return json_response({"live": True})


@router.get("/readyz")
async def ready(web: CurrentContext) -> Response:
    faults = web.process.health.faults
    return json_response({"ready": not faults, "faults": faults}, 503 if faults else 200)


@router.get("/metrics")
async def metrics(web: CurrentContext) -> Response:
    return Response(generate_latest(web.process.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def probes_app(web: WebContext, openapi_url: str | None = "/openapi.json") -> FastAPI:
    # Disable FastAPI's documentation pages, which load scripts from other sites.
    app = FastAPI(
        title="Moorage", version=__version__, openapi_url=openapi_url, docs_url=None, redoc_url=None
    )
    app.state.web = web
    app.include_router(router)
    return app
