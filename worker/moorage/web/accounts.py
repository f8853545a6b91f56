"""Finds out who is calling, from local credentials or a Keystone token."""

import base64
import secrets
from collections.abc import Iterator

from starlette.datastructures import Headers

from moorage.model.errors import InvalidInputError
from moorage.settings.http import AccessSettings
from moorage.web.context import WebContext
from moorage.web.roles import Caller, Role

# A browser cannot send X-Auth-Token, so it gives the token as this user's password.
_TOKEN_USER = b"keystone"


class Accounts:
    def __init__(self, access: AccessSettings, web: WebContext) -> None:
        self._local = list(_local_accounts(access, web))
        self._keystone = web.keystone if access.takes_tokens else None
        self._keystone_roles = {
            Role.VIEWER: access.viewer_roles,
            Role.OPERATOR: access.operator_roles,
            Role.PRODUCER: access.producer_roles,
        }
        if access.takes_tokens and web.keystone is None:
            raise InvalidInputError(
                "viewer_roles, operator_roles and producer_roles need the setting keystone_url"
            )

    async def identify(self, headers: Headers) -> Caller | None:
        given = basic_credentials(headers)
        user, _, password = given.partition(b":")
        if roles := {role for known, role in self._local if secrets.compare_digest(given, known)}:
            return Caller(user.decode(), frozenset(roles))
        token = password.decode("latin-1") if user == _TOKEN_USER else headers.get("x-auth-token")
        if not (token and self._keystone):
            return None
        found = await self._keystone.token(token)
        roles = {role for role, wanted in self._keystone_roles.items() if found.has_any(wanted)}
        return Caller(found.user, frozenset(roles))


def _local_accounts(access: AccessSettings, web: WebContext) -> Iterator[tuple[bytes, Role]]:
    if access.web_credentials:
        everything = access.web_credentials.get_secret_value().encode()
        yield everything, Role.OPERATOR
        if not web.hook.hook_credentials:
            yield everything, Role.PRODUCER
    for role, listed in (
        (Role.VIEWER, access.viewer_credentials),
        (Role.OPERATOR, access.operator_credentials),
        (Role.PRODUCER, access.producer_credentials),
    ):
        for one in listed.get_secret_value().split() if listed else ():
            yield one.encode(), role


def basic_credentials(headers: Headers) -> bytes:
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    try:
        return base64.b64decode(encoded, validate=True) if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
