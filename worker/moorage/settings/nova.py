"""Nova's hook, and OpenStack as an inventory."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from moorage.settings.base import Seconds, Settings


def _mode(word: object) -> object:
    # Tools that write YAML 1.1, such as Helm, turn an unquoted `off` into false.
    text = str(word).lower()
    return "off" if text in {"false", "no"} else text


def _user_and_password(credentials: SecretStr) -> SecretStr:
    user, _, password = credentials.get_secret_value().partition(":")
    # Nova's HTTP library would send other characters in Latin-1, or not at all.
    if not (user and password and user.isascii() and password.isascii()):
        raise ValueError("must be user:password, in ASCII")
    return credentials


HookMode = Annotated[Literal["enforce", "shadow", "off"], BeforeValidator(_mode)]


class HookSettings(Settings):
    hook_mode: HookMode = Field(
        "enforce",
        description="What Nova's hook does: enforce, shadow (only record) or off (echo Nova).",
    )
    hook_vetted: bool = Field(
        default=False,
        description="Refuse a host that Nova offers the hook only for what Nova cannot know.",
    )
    hook_timeout: Seconds = Field(
        5, description="Seconds until the hook gives up. Keep it well below Nova's own timeout."
    )
    hook_credentials: Annotated[SecretStr, AfterValidator(_user_and_password)] | None = Field(
        None, description="user:password for the hook alone, in place of web_credentials."
    )


class OpenStackSettings(Settings):
    openstack: bool = Field(
        default=False, description="Read the inventory from the cloud that OS_ variables name."
    )
    openstack_cloud: str | None = Field(
        None, description="Read the inventory from this cloud of clouds.yaml."
    )
    openstack_poll_seconds: Seconds = Field(
        10, description="The pause between two polls of OpenStack."
    )
    openstack_refresh_seconds: Seconds = Field(
        900, description="How often everything in OpenStack is read, changed or not."
    )
    openstack_concurrency: int = Field(
        8, ge=1, le=64, description="The most providers or servers that one poll reads at once."
    )
    openstack_cell_databases: SecretStr | None = Field(
        None,
        description="Read NUMA and PCI state from these cell databases: URLs, separated by spaces.",
    )

    @property
    def named(self) -> bool:
        return self.openstack or self.openstack_cloud is not None
