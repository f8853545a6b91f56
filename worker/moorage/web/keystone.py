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
from moorage.wire.fields import parse_time

_CACHED_SECONDS = 60
_MAX_CACHED = 256
_MAX_TOKEN_LENGTH = 8_192
_TIMEOUT = aiohttp.ClientTimeout(total=5)


class _Token(NamedTuple):
    roles: frozenset[str]
    expires_at: float


def _cached_until(_: bytes, token: _Token, now: float) -> float:
    return min(token.expires_at, now + _CACHED_SECONDS)


class Keystone:
    def __init__(self, url: str) -> None:
        self._url = f"{url.rstrip('/').removesuffix('/v3')}/v3/auth/tokens?nocatalog="
        # The keys are digests, so that no token is kept.
        self._cache = TLRUCache[bytes, _Token](_MAX_CACHED, _cached_until, time.time)
        self._session: aiohttp.ClientSession | None = None

    async def check(self, token: str, roles: Collection[str]) -> None:
        """Raise 401 unless the token is valid, and 403 unless it has one of the roles."""
        if not (0 < len(token) <= _MAX_TOKEN_LENGTH and token.isascii() and token.isprintable()):
            raise HTTPException(401, "X-Auth-Token is missing or malformed")
        digest = hashlib.sha256(token.encode()).digest()
        if (found := self._cache.get(digest)) is None:
            found = self._cache[digest] = await self._validate(token)
        if found.roles.isdisjoint(role.lower() for role in roles):
            raise HTTPException(403, f"the token has none of the roles {', '.join(roles)}")

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()

    async def _validate(self, token: str) -> _Token:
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
            facts = orjson.loads(body if response.status < 300 else b"")["token"]
            roles = frozenset(role["name"].lower() for role in facts.get("roles", ()))
            expiry = parse_time(facts["expires_at"]) if "expires_at" in facts else float("inf")
        except (ValueError, KeyError, TypeError, AttributeError):
            text = f"Keystone's answer, with status {response.status}, describes no token"
            raise UnavailableError(text) from None
        return _Token(roles, expiry)
