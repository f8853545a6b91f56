"""Checking a caller's token with Keystone. A token may validate itself, so we need no account."""

import hashlib
import time
from collections.abc import Collection
from typing import Any

import httpx
from fastapi import HTTPException

from moorage.model.errors import UnavailableError
from moorage.wire.fields import parse_time

_REMEMBERED_SECONDS = 60
_MAX_REMEMBERED = 256
_MAX_TOKEN_LENGTH = 8_192


class Keystone:
    def __init__(self, url: str) -> None:
        self._url = f"{url.rstrip('/').removesuffix('/v3')}/v3/auth/tokens"
        # From a token's digest to its roles, and until when they are taken on trust.
        self._known: dict[bytes, tuple[frozenset[str], float]] = {}

    async def check(self, token: str, roles: Collection[str]) -> None:
        if (
            not token
            or len(token) > _MAX_TOKEN_LENGTH
            or not (token.isascii() and token.isprintable())
        ):
            raise HTTPException(401, "X-Auth-Token is missing or malformed")
        digest = hashlib.sha256(token.encode()).digest()
        if digest not in self._known or self._known[digest][1] < time.time():
            found = await self._validate(token)
            if len(self._known) >= _MAX_REMEMBERED:
                self._known.clear()
            self._known[digest] = found
        if self._known[digest][0].isdisjoint(role.lower() for role in roles):
            raise HTTPException(403, f"the token has none of the roles {', '.join(roles)}")

    async def _validate(self, token: str) -> tuple[frozenset[str], float]:
        headers = {"X-Auth-Token": token, "X-Subject-Token": token}
        try:
            async with httpx.AsyncClient(timeout=5) as http:
                response = await http.get(self._url, params={"nocatalog": ""}, headers=headers)
        except httpx.HTTPError as error:
            raise UnavailableError(f"Keystone did not answer: {type(error).__name__}") from None
        if response.status_code in {401, 403, 404}:
            raise HTTPException(401, "Keystone does not accept the token")
        try:
            facts: Any = response.raise_for_status().json()["token"]
            roles = frozenset(role["name"].lower() for role in facts.get("roles", ()))
            expiry = parse_time(facts["expires_at"]) if "expires_at" in facts else float("inf")
        except (httpx.HTTPError, ValueError, KeyError, TypeError, AttributeError):
            text = f"Keystone's answer, with status {response.status_code}, describes no token"
            raise UnavailableError(text) from None
        return roles, min(expiry, time.time() + _REMEMBERED_SECONDS)
