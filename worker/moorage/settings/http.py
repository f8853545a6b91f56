"""What a long-running process offers over HTTP, and how it logs."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from moorage.settings.base import Items, Settings
from moorage.settings.connection import DEFAULT_PORT

_AnyCase = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)


def _user_and_password(credentials: SecretStr) -> SecretStr:
    user, _, password = credentials.get_secret_value().partition(":")
    if not user or not password:
        raise ValueError("must be user:password")
    return credentials


class ListenSettings(Settings):
    port: int | None = Field(
        None,
        ge=0,
        le=65_535,
        description=f"The HTTP port; 0 takes any free one. If unset, `up` and `web` use "
        f"{DEFAULT_PORT}, and other commands do not listen.",
    )
    bind: str = Field("127.0.0.1", description="The address to listen on.")


class AccessSettings(Settings):
    web_credentials: Annotated[SecretStr, AfterValidator(_user_and_password)] | None = Field(
        None, description="user:password that HTTP callers must send."
    )
    no_auth: bool = Field(
        default=False, description="Allow an address other than loopback without credentials."
    )
    allowed_hosts: Items = Field(
        default_factory=list,
        description="Host names, besides loopback's, that a port without credentials accepts.",
    )


class LogSettings(Settings):
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _AnyCase] = Field(
        "info", description="debug, info, warning or error."
    )
    log_format: Annotated[Literal["auto", "json", "text"], _AnyCase] = Field(
        "auto", description="json or text; auto is text on a terminal."
    )
