"""Settings for the servers, the API and the scope."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from moorage.settings.base import Pairs, Seconds, Settings

DEFAULT_PORT = 8080
EMBEDDED_DATABASE = "sqlite:///.moorage/moorage.db"


def _scope_name(name: str) -> str:
    # A dot would split the scope's routing keys.
    if not re.fullmatch(r"[\w-]{1,63}", name, re.ASCII):
        raise ValueError("a scope's name is 1 to 63 letters, digits, hyphens or underscores")
    return name


def _scope_names(by_zone: dict[str, str]) -> dict[str, str]:
    return {zone: _scope_name(scope) for zone, scope in by_zone.items()}


def url_starting(*prefixes: str) -> AfterValidator:
    def check(url: SecretStr) -> SecretStr:
        if not url.get_secret_value().startswith(prefixes):
            raise ValueError(f"must start with {' or '.join(prefixes)}")
        return url

    return AfterValidator(check)


BrokerUrl = Annotated[SecretStr, url_starting("amqp://", "amqps://")]
DatabaseUrl = Annotated[SecretStr, url_starting("postgresql://", "postgres://", "sqlite:///")]


class ScopeSettings(Settings):
    scope: Annotated[str, AfterValidator(_scope_name)] = Field(
        "default", description="The set of hosts that has its own queues, leader and journal."
    )


class ServerSettings(Settings):
    broker_url: BrokerUrl | None = Field(
        None, description="RabbitMQ. For a cluster, one URL for each node, separated by commas."
    )
    database_url: DatabaseUrl | None = Field(
        None, description=f"PostgreSQL or SQLite; {EMBEDDED_DATABASE} if not set."
    )

    @property
    def broker(self) -> str | None:
        return self.broker_url.get_secret_value() if self.broker_url else None

    @property
    def database(self) -> str:
        return self.database_url.get_secret_value() if self.database_url else EMBEDDED_DATABASE


class ProducerSettings(Settings):
    scope_by_zone: Annotated[Pairs, AfterValidator(_scope_names)] = Field(
        default_factory=dict, description="Sends a zone's requests to a scope: az-a=east,az-b=west."
    )
    timeout: Seconds = Field(30, description="How many seconds to wait for an answer.")


class ApiSettings(Settings):
    url: Annotated[SecretStr, url_starting("http://", "https://")] | None = Field(
        None,
        description="The HTTP API of `up` or `web`, with user:password@ if it needs them. "
        f"With neither this nor a broker URL, http://127.0.0.1:{DEFAULT_PORT}.",
    )

    @property
    def address(self) -> str:
        return self.url.get_secret_value() if self.url else f"http://127.0.0.1:{DEFAULT_PORT}"
