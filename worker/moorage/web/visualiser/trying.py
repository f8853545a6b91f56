"""The page that tries a request. Nothing is held or recorded."""

from typing import Annotated, Any

from fastapi import Query, Response
from fastapi import Request as HttpRequest

from moorage.engine.names import server_id
from moorage.model.domain import NOVA
from moorage.model.errors import InvalidInputError
from moorage.model.request import Request
from moorage.model.text import natural
from moorage.services.admin.planning import placing_requests
from moorage.services.deletions import deleted_among
from moorage.services.process import Process
from moorage.services.replica.working_copy import copy_of
from moorage.web.context import FormBody
from moorage.web.visualiser.decision import charts
from moorage.web.visualiser.pages import page, page_router
from moorage.web.visualiser.state import CurrentVisualiser, VisualiserState
from moorage.web.visualiser.try_form import INTENTS, Form, request_of
from moorage.wire import limits
from moorage.wire.fields import parse_json
from moorage.wire.inbound import read_request
from moorage.wire.requests.short import POLICIES

router = page_router()

_LINKS_SIZE = {"vcpus": "4", "memory_gib": "16"}  # For a link that gives none.


@router.get("/try")
async def try_form(
    visualiser: CurrentVisualiser, http: HttpRequest, form: Annotated[Form, Query()]
) -> Response:
    given = http.query_params
    if given and not (form.flavor or form.instance):
        form = form.model_copy(update={k: v for k, v in _LINKS_SIZE.items() if k not in given})
    return await _answer(visualiser, form, None, submitted=bool(given))


@router.post("/try")
async def try_pasted(visualiser: CurrentVisualiser, fields: FormBody) -> Response:
    """Pasted bodies may hold Nova's tokens, so they stay out of URLs."""
    form = Form.model_construct(host=fields.get("host", [""])[0].strip()[: limits.NAME_LENGTH])
    return await _answer(visualiser, form, fields.get("body", [""])[0], submitted=True)


async def _answer(
    visualiser: VisualiserState, form: Form, pasted: str | None, *, submitted: bool
) -> Response:
    process = visualiser.web.process
    async with process.replica.current() as state:
        flavors, zones = sorted(state.flavors, key=natural), state.fleet.facets.values("zone")
        pipelines = sorted(name for name, one in state.pipelines.items() if one.places(NOVA.name))
        context: dict[str, Any] = {"zones": sorted(zones), "report": None, "problems": ()}
    try:
        if submitted:
            if pasted is None:
                request, assumed = await _request(process, form)
            else:
                request, assumed = read_request(parse_json(pasted.encode())), ()
            report = await visualiser.explainer.try_request(request, form.host or None)
            report["names"] = await visualiser.explainer.names_in([report["decision"]])
            context |= {"report": report, "assumed": assumed, **charts(report)}
    except InvalidInputError as invalid:
        context["problems"] = [str(problem) for problem in invalid.problems]
    return await page(
        visualiser.web,
        "try.html",
        400 if context["problems"] else 200,
        form=form,
        pasted=pasted,
        asked=form.host,
        flavors=flavors,
        pipelines=pipelines,
        intents=INTENTS,
        policies=POLICIES,
        **context,
    )


async def _request(process: Process, form: Form) -> tuple[Request, tuple[str, ...]]:
    copy = copy_of(process.replica)
    instance = form.instance and await copy.use(lambda state: server_id(state, form.instance))
    if instance and await deleted_among(process, [instance]):
        raise InvalidInputError(f"'{form.instance}' has been deleted", "Existing VM")
    earlier = await placing_requests(process, [instance] if instance else [])
    return await copy.use(lambda state: request_of(state, form, instance, earlier))
