"""The LIQUID API for Limes."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from pydantic_settings import NoDecode

from moorage.model.errors import InvalidInputError
from moorage.settings.base import Items, Settings
from moorage.wire.fields import parse_json
from moorage.wire.liquid.catalog import GroupOptions

Endpoint = Literal["info", "change-commitments", "report-capacity", "report-usage", "quota"]


def _parsed(value: Any) -> Any:
    try:
        return parse_json(value) if isinstance(value, str) else value
    except InvalidInputError as invalid:
        raise ValueError(str(invalid)) from None


def _listed(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class LiquidSettings(Settings):
    flavor_group_resource_config: Annotated[
        dict[str, GroupOptions], NoDecode, BeforeValidator(_parsed)
    ] = Field(
        default_factory=dict,
        description="What Limes may do with each flavor group, by group or `*`, as JSON: "
        '`{"*": {"ram": {"handles_commitments": true}}}`.',
    )
    keystone_url: str | None = Field(
        None,
        pattern=r"^https?://\S+$",
        description="The Keystone that checks callers' tokens. LIQUID then takes tokens only.",
    )
    liquid_roles: Items = Field(
        default_factory=lambda: ["admin", "service"],
        description="A LIQUID caller's token needs one of these roles; admin or service if unset.",
    )
    liquid_disabled_endpoints: Annotated[list[Endpoint], NoDecode, BeforeValidator(_listed)] = (
        Field(
            default_factory=list,
            description="LIQUID endpoints that answer 503, named by the last word of their path.",
        )
    )
