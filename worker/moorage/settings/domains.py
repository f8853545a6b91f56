"""Which domains are scheduled."""

from typing import Annotated

from pydantic import AfterValidator, Field

from moorage.model.domain import DOMAINS, NOVA
from moorage.model.text import unknown_text
from moorage.settings.base import Items, Settings


def _known(written: list[str]) -> list[str]:
    names = [name.lower() for name in written]
    for name in names or [""]:
        if name not in DOMAINS:
            raise ValueError(unknown_text("domain", name, DOMAINS))
    return [name for name in DOMAINS if name in names]


class DomainSettings(Settings):
    domains: Annotated[Items, AfterValidator(_known)] = Field(
        default_factory=lambda: [NOVA.name],
        description=f"What to schedule, of {', '.join(DOMAINS)}. Only nova if unset.",
    )
