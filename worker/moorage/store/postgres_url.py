"""Reading a PostgreSQL URL as libpq does.

asyncpg knows some of libpq's options, and sends the others to the server as settings. So each of
those is handled here, dropped because it changes nothing for us, or refused by its name.
"""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from moorage.model.errors import InvalidInputError

_HOST = re.compile(r"(?:\[([^]]+)]|([^:,\[]*))(?::(\d{0,5}))?")
# Each statement has a timeout, only one host takes writes, and we name our own sessions.
_WITHOUT_EFFECT = {
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"),
    *("tcp_user_timeout", "load_balance_hosts", "client_encoding", "sslcompression"),
    *("application_name", "fallback_application_name"),
}
# What asyncpg cannot do, with the values that do not ask for it.
_UNSUPPORTED = {
    "channel_binding": {"prefer", "disable"},
    "gssencmode": {"prefer", "disable"},
    "gssdelegation": {"0"},
    "sslcertmode": {"allow"},
    "sslsni": {"1"},
    "requiressl": {"0"},
    "replication": {"0", "off", "no", "false"},
    "min_protocol_version": {"3.0"},
    "max_protocol_version": {"3.0", "3.2", "latest"},
}
_NEVER_SUPPORTED = {"hostaddr", "require_auth", "requirepeer", "sslcrldir", "sslkeylogfile", "ssl"}
_WRITABLE = {"any", "primary", "read-write"}
_READ_ONLY = {"standby", "prefer-standby", "read-only"}


class Address(NamedTuple):
    """None leaves it to the environment, or to the default."""

    host: str | None
    port: int | None


class PostgresUrl(NamedTuple):
    name: str  # Without its secrets.
    dsn: str  # For asyncpg.
    addresses: tuple[Address, ...]
    connect_timeout: float | None
    target_session_attrs: str | None

    @property
    def read_only(self) -> bool:
        return self.target_session_attrs in _READ_ONLY


def invalid_url(text: str) -> InvalidInputError:
    return InvalidInputError(f"setting database_url: {text}")


def read_url(url: str) -> PostgresUrl:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise invalid_url("is not a valid URL") from None
    if "@" in parts.path + parts.fragment or ("@" in parts.query and not parts.path):
        raise invalid_url("percent-encode the password")
    options, passed_on = {}, []
    for piece in filter(None, parts.query.split("&")):
        name, equals, value = map(unquote, piece.partition("="))
        if not equals:
            raise invalid_url("each option must have the form name=value")
        if value and _is_refused(name, value):
            raise invalid_url(f"the option {name} is not supported as it is set here")
        if name in {"host", "port", "connect_timeout", "target_session_attrs"}:
            options[name] = value
        elif name not in _WITHOUT_EFFECT | _NEVER_SUPPORTED | _UNSUPPORTED.keys():
            passed_on.append(piece)
    hosts = parts.netloc.rpartition("@")[2]
    target = options.get("target_session_attrs") or None
    if target not in {None, *_WRITABLE, *_READ_ONLY}:
        raise invalid_url("the option target_session_attrs has an unknown value")
    return PostgresUrl(
        f"postgresql://{hosts}{parts.path}",
        f"postgresql://{parts.netloc.removesuffix(hosts)}{parts.path}?{'&'.join(passed_on)}",
        _addresses(hosts, options.get("host"), options.get("port")),
        _seconds(options.get("connect_timeout") or "0"),
        target,
    )


def _is_refused(name: str, value: str) -> bool:
    if name in _UNSUPPORTED:
        return value not in _UNSUPPORTED[name]
    return name in _NEVER_SUPPORTED or (name, value) == ("sslrootcert", "system")


def _addresses(authority: str, hosts: str | None, ports: str | None) -> tuple[Address, ...]:
    found = [match for one in authority.split(",") if (match := _HOST.fullmatch(one))]
    names = hosts.split(",") if hosts else [unquote(one[1] or one[2]) for one in found]
    numbers = ports.split(",") if ports else [one[3] or "" for one in found]
    numbers *= len(names) if len(numbers) == 1 else 1
    is_port = [not one or (one.isdecimal() and 0 < int(one) < 2**16) for one in numbers]
    if len(found) <= authority.count(",") or len(names) != len(numbers) or not all(is_port):
        raise invalid_url("the host or port is not valid")
    return tuple(
        Address(name or None, int(number) if number else None)
        for name, number in zip(names, numbers, strict=True)
    )


def _seconds(connect_timeout: str) -> float | None:
    try:
        return max(int(connect_timeout), 0) or None
    except ValueError:
        raise invalid_url("the option connect_timeout must be a whole number") from None
