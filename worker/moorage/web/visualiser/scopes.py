"""The other scopes of the database. Each has its pages and its API under `/scopes/<name>`."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Annotated

from fastapi import Depends, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from moorage.model.errors import MoorageError
from moorage.model.text import natural, unknown_text
from moorage.services.follower import Follower
from moorage.services.process import Process
from moorage.services.runtime.tasks import race
from moorage.settings.connection import ProducerSettings
from moorage.web.context import WebContext
from moorage.web.visualiser.pages import NotFoundError, error_response, status_of
from moorage.web.visualiser.state import state_of

# The hook and LIQUID have settings for one scope, so only that scope's process serves them.
_ADDRESS = re.compile(r"/scopes/([^/]+)(?=/(?!scheduler/|commitments/))")


class Scopes:
    """A scope is loaded when somebody first looks at it, and is followed from then on."""

    def __init__(self, own: WebContext, visible: Collection[str]) -> None:
        self._own = own
        self._visible = visible
        self._opened = {own.process.scope: own}

    def is_visible(self, name: str) -> bool:
        return not self._visible or name in self._visible or name == self._own.process.scope

    async def named(self, name: str) -> WebContext:
        if name not in self._opened and name not in (names := await self.names()):
            raise NotFoundError(unknown_text("scope", name, names))
        return self._open(name)

    async def all(self) -> list[WebContext]:
        return [self._open(name) for name in await self.names()]

    async def names(self) -> list[str]:
        store = self._own.process.store
        await store.prepare()
        others = filter(self.is_visible, await store.lease.scopes())
        return sorted({store.scope, *others}, key=natural)

    def _open(self, name: str) -> WebContext:
        if name not in self._opened:
            own = self._own
            process = Process(own.process.servers, name, own.process.replica.registry)
            web = WebContext.of(process, ProducerSettings())
            web = self._opened[name] = replace(web, root=f"/scopes/{name}", closing=own.closing)
            follower = Follower(process, "web", needs_queue=False)
            work = asyncio.create_task(race(follower.run(), state_of(web).keep_indexing()))
            own.resources.push_async_callback(_close, web, work)
        return self._opened[name]


async def _close(web: WebContext, work: asyncio.Task[None]) -> None:
    work.cancel()
    await asyncio.wait([work])
    await web.close()
    await web.process.store.close()


async def _scopes(request: Request) -> Scopes:
    scopes: Scopes = request.app.state.scopes
    return scopes


CurrentScopes = Annotated[Scopes, Depends(_scopes)]


class ScopeRouter:
    """Serves `/scopes/<name>/<path>` by the route for `/<path>`, with that scope's context."""

    def __init__(self, app: ASGIApp, scopes: Scopes) -> None:
        self._app = app
        self._scopes = scopes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "http" and (found := _ADDRESS.match(scope["path"])):
            scope["root_path"], request = found[0], Request(scope)
            try:
                request.state.web = await self._scopes.named(found[1])
            except MoorageError as error:
                answer = await error_response(request, status_of(error), str(error))
        await answer(scope, receive, send)
