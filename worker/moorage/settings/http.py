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


def _each_user_and_password(listed: SecretStr) -> SecretStr:
    for one in listed.get_secret_value().split() or [""]:
        _user_and_password(SecretStr(one))
    return listed


_Accounts = Annotated[
    SecretStr,
    BeforeValidator(lambda given: " ".join(map(str, given)) if isinstance(given, list) else given),
    AfterValidator(_each_user_and_password),
]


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
        None, description="user:password of an HTTP caller who may do everything."
    )
    viewer_credentials: _Accounts | None = Field(
        None, description="user:password of each caller who may look, separated by spaces."
    )
    operator_credentials: _Accounts | None = Field(
        None, description="The same, for those who may look and make changes."
    )
    producer_credentials: _Accounts | None = Field(
        None, description="The same, for those who may call the hook and submit."
    )
    viewer_roles: Items = Field(
        default_factory=list,
        description="The Keystone roles of viewers: `role`, `role@PROJECT_ID` or `role@system`.",
    )
    operator_roles: Items = Field(default_factory=list, description="The same, for operators.")
    producer_roles: Items = Field(default_factory=list, description="The same, for producers.")
    no_auth: bool = Field(
        default=False, description="Allow an address other than loopback without credentials."
    )
    allowed_hosts: Items = Field(
        default_factory=list,
        description="Host names, besides loopback's, that a port without credentials accepts.",
    )
    visible_scopes: Items = Field(
        default_factory=list,
        description="The other scopes that callers may see and send to. All of them, if unset.",
    )

    @property
    def takes_tokens(self) -> bool:
        return bool(self.viewer_roles or self.operator_roles or self.producer_roles)

    @property
    def is_open(self) -> bool:
        """Whether callers need no credentials."""
        listed = self.viewer_credentials, self.operator_credentials, self.producer_credentials
        return not (self.web_credentials or any(listed) or self.takes_tokens)


class LogSettings(Settings):
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _AnyCase] = Field(
        "info", description="debug, info, warning or error."
    )
    log_format: Annotated[Literal["auto", "json", "text"], _AnyCase] = Field(
        "auto", description="json or text; auto is text on a terminal."
    )
