"""Checking a caller's token with Keystone. A token may validate itself, so we need no account."""

import hashlib
import time
from collections.abc import Collection
from typing import NamedTuple

import aiohttp
import orjson
from cachetools import TLRUCache
from fastapi import HTTPException
from yarl import URL

from moorage.clients.http import open_session
from moorage.model.errors import UnavailableError
from moorage.wire.fields import Json, parse_time

_CACHED_SECONDS = 60
_MAX_CACHED = 256
_MAX_TOKEN_LENGTH = 8_192
_TIMEOUT = aiohttp.ClientTimeout(total=5)


class Token(NamedTuple):
    user: str  # name@domain
    roles: frozenset[str]
    scope: str  # A project's id, "system", or nothing.
    expires_at: float

    def has_any(self, roles: Collection[str]) -> bool:
        """Each is `role`, in any scope, or `role@scope`."""
        has = {*self.roles, *(f"{role}@{self.scope}" for role in self.roles if self.scope)}
        return not has.isdisjoint(role.lower() for role in roles)


def _cached_until(_: bytes, token: Token, now: float) -> float:
    return min(token.expires_at, now + _CACHED_SECONDS)


class Keystone:
    def __init__(self, url: str) -> None:
        self._url = f"{url.rstrip('/').removesuffix('/v3')}/v3/auth/tokens?nocatalog="
        # The keys are digests, so that no token is kept.
        self._cache = TLRUCache[bytes, Token](_MAX_CACHED, _cached_until, time.time)
        self._session: aiohttp.ClientSession | None = None

    async def token(self, token: str) -> Token:
        """Raises 401 unless the token is valid."""
        if not (0 < len(token) <= _MAX_TOKEN_LENGTH and token.isascii() and token.isprintable()):
            raise HTTPException(401, "X-Auth-Token is missing or malformed")
        digest = hashlib.sha256(token.encode()).digest()
        if (found := self._cache.get(digest)) is None:
            found = self._cache[digest] = await self._validate(token)
        return found

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()

    async def _validate(self, token: str) -> Token:
        headers = {"X-Auth-Token": token, "X-Subject-Token": token}
        try:
            url = URL(self._url)
            self._session = self._session or open_session(url)
            async with self._session.get(
                url.with_user(None), headers=headers, timeout=_TIMEOUT, allow_redirects=False
            ) as response:
                body = await response.read()
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise UnavailableError(f"Keystone did not answer: {type(error).__name__}") from None
        if response.status in {401, 403, 404}:
            raise HTTPException(401, "Keystone does not accept the token")
        try:
            return _read(orjson.loads(body if response.status < 300 else b"")["token"])
        except (ValueError, KeyError, TypeError, AttributeError):
            text = f"Keystone's answer, with status {response.status}, describes no token"
            raise UnavailableError(text) from None


def _read(facts: Json) -> Token:
    user = facts.get("user", {})
    return Token(
        "@".join(filter(None, [user.get("name"), user.get("domain", {}).get("name")])),
        frozenset(role["name"].lower() for role in facts.get("roles", ())),
        "system" if "system" in facts else facts.get("project", {}).get("id", "").lower(),
        parse_time(facts["expires_at"]) if "expires_at" in facts else float("inf"),
    )
