"""The form that tries a request. Nothing is held or recorded."""

import asyncio
import math
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from moorage.model.domain import NOVA
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.flavor import Flavor
from moorage.model.request import INTERNAL, Intent
from moorage.model.text import unknown_text
from moorage.web.visualiser.decision import charts
from moorage.web.visualiser.pages import page, page_router
from moorage.web.visualiser.queries import Word
from moorage.web.visualiser.state import CurrentVisualiser, VisualiserState
from moorage.wire import limits
from moorage.wire.fields import Json, parse_json
from moorage.wire.inbound import read_request

router = page_router()


class Form(BaseModel):
    """Every field is text, so that an error can be shown beside what was typed."""

    flavor: Word = ""
    vcpus: Word = "4"
    memory_gib: Word = "16"
    zone: Word = ""
    project: Word = ""
    traits: str = Field("", max_length=limits.TEXT_LENGTH)
    intent: Word = "create"
    pipeline: Word = ""
    instance: Word = ""
    host: Word = ""


@router.get("/try")
async def try_form(
    visualiser: CurrentVisualiser, http: Request, form: Annotated[Form, Query()]
) -> Response:
    return await _answer(visualiser, form, None, submitted=bool(http.query_params))


@router.post("/try")
async def try_pasted(visualiser: CurrentVisualiser, http: Request) -> Response:
    """Pasted bodies may hold Nova's tokens, so they stay out of URLs."""
    body = bytearray()
    async for chunk in http.stream():
        body += chunk
        if len(body) > limits.MESSAGE_BYTES:
            raise InvalidInputError(f"the form is over the limit of {limits.MESSAGE_BYTES:,} bytes")
    try:
        fields = dict(
            await asyncio.to_thread(parse_qsl, body.decode(errors="replace"), max_num_fields=10)
        )
    except ValueError:
        raise InvalidInputError("the form has too many fields") from None
    form = Form.model_construct(host=fields.get("host", "").strip()[: limits.NAME_LENGTH])
    return await _answer(visualiser, form, fields.get("body", ""), submitted=True)


async def _answer(
    visualiser: VisualiserState, form: Form, pasted: str | None, *, submitted: bool
) -> Response:
    async with visualiser.web.process.replica.current() as state:
        flavors, zones = dict(state.flavors), sorted(state.fleet.facets.values("zone"))
        pipelines = sorted(name for name, one in state.pipelines.items() if one.places(NOVA.name))
        running_on = state.hosts_running(form.instance)
    context: dict[str, Any] = {"report": None, "problems": ()}
    try:
        if submitted:
            if pasted is None:
                fields = _short_form(form, flavors) | _moving_from(running_on, form.intent)
            else:
                fields = parse_json(pasted.encode())
            report = await visualiser.explainer.try_request(read_request(fields), form.host or None)
            context |= {"report": report, **charts(report)}
    except InvalidInputError as invalid:
        context["problems"] = [str(problem) for problem in invalid.problems]
    return await page(
        visualiser.web,
        "try.html",
        400 if context["problems"] else 200,
        form=form,
        pasted=pasted,
        asked=form.host,
        flavors=sorted(flavors),
        zones=zones,
        pipelines=pipelines,
        intents=[intent.value for intent in Intent if intent not in INTERNAL],
        **context,
    )


def _short_form(form: Form, flavors: dict[str, Flavor]) -> Json:
    if not form.flavor:
        vcpus, memory_mb = _whole(form.vcpus, 1, "vCPUs"), _whole(form.memory_gib, 1024, "Memory")
        flavor = Flavor("", vcpus, memory_mb)
    elif form.flavor in flavors:
        flavor = flavors[form.flavor]
    else:
        raise InvalidInputError(unknown_text("flavor", form.flavor, flavors))
    traits = {
        f"trait:{word.removeprefix('!')}": "forbidden" if word.startswith("!") else "required"
        for word in form.traits.upper().replace(",", " ").split()
    }
    return form.model_dump(include={"zone", "project", "intent", "pipeline"}) | {
        "instance": form.instance or "a new VM",
        "flavor": {
            "name": flavor.name,
            "vcpus": flavor.vcpus,
            "memory_mb": flavor.memory_mb,
            "extra_specs": {**flavor.extra_specs, **traits},
        },
    }


def _moving_from(hosts: tuple[str, ...], intent: str) -> Json:
    """What Nova adds to a request for a VM that must leave its host."""
    if hosts and intent in {Intent.LIVE_MIGRATION, Intent.EVACUATE}:
        return {"source_host": hosts[0], "ignore_hosts": list(hosts)}
    return {}


def _whole(text: str, factor: int, label: str) -> int:
    try:
        return math.ceil(float(text) * factor)
    except (ValueError, OverflowError):
        raise InvalidInputError(f"must be a number, not '{text}'", label) from None
