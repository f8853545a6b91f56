"""The search box. It finds a VM, host, project, plan, request or decision in any scope."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote, urlencode

import orjson
from fastapi import Response
from fastapi.responses import RedirectResponse

from moorage.engine.names import project_names, server_names
from moorage.engine.state import State
from moorage.model.domain import DOMAINS, NOVA
from moorage.model.text import named, natural
from moorage.reservations.running import location
from moorage.services.explain.explainer import LATEST
from moorage.services.replica.working_copy import copy_of
from moorage.store.decisions import Search
from moorage.web.context import CurrentContext, WebContext
from moorage.web.visualiser.pages import page, page_router
from moorage.web.visualiser.queries import Word
from moorage.web.visualiser.scopes import CurrentScopes
from moorage.web.visualiser.state import state_of

router = page_router()

_MOST = 20  # Of one kind, in one scope.
_PATHS = {"VM": "vms", "Host": "hosts", "Project": "projects", "Plan": "plans"}


class Hit(NamedTuple):
    kind: str
    text: str
    path: str  # Within its scope.
    is_exact: bool = True
    note: str = ""


@router.get("/search")
async def search(web: CurrentContext, scopes: CurrentScopes, q: Word = "") -> Response:
    hits: list[tuple[WebContext, Hit]] = []
    left_out = 0
    for one in await scopes.all() if q else ():
        found, more = await copy_of(one.process.replica).use(lambda state: _in_state(state, q))
        paths = {hit.path for hit in found}
        found += (hit for hit in await _in_journal(one, q) if hit.path not in paths)
        hits += ((one, hit) for hit in found)
        left_out += more
    if len(best := [pair for pair in hits if pair[1].is_exact] or hits) == 1:
        return RedirectResponse(best[0][0].root + best[0][1].path, 303)
    hits.sort(key=lambda pair: not pair[1].is_exact)
    return await page(web, "search.html", searched=q, hits=hits, left_out=left_out)


def _in_state(state: State, text: str) -> tuple[list[Hit], int]:
    """Whatever has the text in its id or name, and how many more of those there are."""
    index, folded, hits, more = state.index, text.casefold(), [], 0
    owners = (*index.vms_of.buckets, *index.commitments_of.buckets, *index.quotas_of.buckets)
    servers = (*state.vms, *index.listed_on, *index.holds_of.buckets)
    for kind, ids, names in (
        ("Host", state.hosts, dict.fromkeys(state.fleet.names.matches(text), text)),
        ("VM", servers, dict(server_names(state))),
        ("Project", owners, project_names(state)),
        ("Plan", state.plans, {}),
    ):
        found = _containing(folded, ids, names.items())
        exact = {key for key in found if folded in {key.casefold(), names.get(key, "").casefold()}}
        shown = heapq.nsmallest(
            _MOST, found, key=lambda key: (key not in exact, natural(names.get(key, key)))
        )
        for key in shown:
            label = key if kind == "Host" else named(key, names)
            on = kind == "VM" and location(state, key)
            hits.append(Hit(kind, label, _path(kind, key), key in exact, f"on {on}" if on else ""))
        more += len(found) - len(shown)
    return hits, more


def _containing(text: str, ids: Iterable[str], names: Iterable[tuple[str, str]]) -> set[str]:
    by_id = {key for key in ids if text in key.casefold()}
    return by_id | {key for key, name in names if text in name.casefold() or text in key.casefold()}


async def _in_journal(web: WebContext, text: str) -> list[Hit]:
    """What only the decisions remember, by its whole id."""
    explainer = state_of(web).explainer
    hits = [Hit("Decision", text, f"/decisions/{text}")] if await explainer.by_id(text) else []
    await explainer.catch_up()
    for kind, field in (("VM", "instance"), ("Project", "project"), ("Host", "host")):
        for body in await explainer.decisions.search(Search(**{field: text}), LATEST, 1):
            words = DOMAINS[orjson.loads(body)["domain"]]
            if words is NOVA or kind == "Project":
                hits.append(Hit(kind, text, _path(kind, text)))
            else:  # Only VMs and hypervisors have pages.
                noun = words.subject if kind == "VM" else words.place
                hits.append(Hit(noun.capitalize(), text, f"/?{urlencode({field: text})}"))
    bodies = await explainer.decisions.search(Search(request_id=text), LATEST, 2)
    if len(bodies) == 1:
        hits.append(Hit("Request", text, f"/decisions/{orjson.loads(bodies[0])['id']}"))
    elif bodies:
        hits.append(Hit("Request", text, f"/?{urlencode({'request_id': text})}"))
    return hits


def _path(kind: str, key: str) -> str:
    return f"/{_PATHS[kind]}/{quote(key, safe='')}"
