"""Nova's hook, and OpenStack as an inventory."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from moorage.settings.base import Seconds, Settings


def _mode(word: object) -> object:
    # YAML reads an unquoted `off` as false.
    return "off" if word is False else word.lower() if isinstance(word, str) else word


HookMode = Annotated[Literal["enforce", "shadow", "off"], BeforeValidator(_mode)]


class Hook(Settings):
    hook_mode: HookMode = Field(
        "enforce",
        description="What Nova's hook does: enforce, shadow (only record) or off (echo Nova).",
    )
    hook_timeout: Seconds = Field(
        5, description="Seconds until the hook gives up. Keep it well below Nova's own timeout."
    )


class OpenStack(Settings):
    pass
