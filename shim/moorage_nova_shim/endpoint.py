"""Where a broker listens and how to log in to it."""

from __future__ import annotations

import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from moorage_nova_shim.errors import SetupError

_DEFAULT_PORTS = {"amqp": 5672, "amqps": 5671}
_BAD_URL = (
    "[moorage] broker_urls: each must read amqp(s)://USER:PASSWORD@HOST:PORT/VHOST, "
    "with special characters percent-encoded"
)


@dataclass(frozen=True)
class TlsFiles:
    ca: str | None
    certificate: str | None
    key: str | None


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    vhost: str
    user: str = field(repr=False)
    password: str = field(repr=False)
    tls: TlsFiles | None

    @classmethod
    def parse(cls, url: str, tls: TlsFiles) -> Endpoint:
        try:
            parts = urlsplit(url)
            default_port = _DEFAULT_PORTS[parts.scheme]
            port = parts.port or default_port
        except (KeyError, ValueError):  # Hide these errors, which may quote the password.
            raise SetupError(_BAD_URL) from None
        # An unescaped / ? or # in the password pushes the @ out of the address part.
        if not parts.hostname or "@" in parts.path + parts.query + parts.fragment:
            raise SetupError(_BAD_URL)
        return cls(
            host=parts.hostname,
            port=port,
            vhost=unquote(parts.path[1:]) or "/",
            user=unquote(parts.username or "guest"),
            password=unquote(parts.password or "guest"),
            tls=tls if parts.scheme == "amqps" else None,
        )

    @property
    def address(self) -> str:
        return f"{self._bracketed_host}:{self.port}"

    @property
    def _bracketed_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    def kombu_arguments(self) -> dict[str, Any]:
        return {
            "transport": "pyamqp",
            "hostname": self._bracketed_host,
            "port": self.port,
            "virtual_host": self.vhost,
            "userid": self.user,
            "password": self.password,
            # By default, kombu verifies neither the certificate nor its host name.
            "ssl": self.tls is not None
            and {
                "cert_reqs": ssl.CERT_REQUIRED,
                "server_hostname": self.host,
                "ca_certs": self.tls.ca,
                "certfile": self.tls.certificate,
                "keyfile": self.tls.key,
            },
        }
