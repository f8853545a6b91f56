"""The body that Cinder's and Manila's external scheduler hooks send."""

from typing import Any, Literal

from pydantic import model_validator

from moorage.model.request import Request
from moorage.wire import limits
from moorage.wire.fields import Json, Label, Many, Weights, validated
from moorage.wire.requests.common import Strict
from moorage.wire.requests.nova import Context, OfferedHost
from moorage.wire.requests.other_domains import Addressed, via_short_form


class _AnyJson(Strict):
    """The spec may be anything. We only look for an id in it."""

    @model_validator(mode="before")
    @classmethod
    def _else_empty(cls, fields: Any) -> Any:
        return fields if isinstance(fields, dict) else {}


class Properties(_AnyJson):
    id: Any = None
    share_id: Any = None


class RequestSpec(_AnyJson):
    volume_id: Any = None
    share_id: Any = None
    volume_properties: Properties = Properties()
    share_properties: Properties = Properties()
    share_instance_properties: Properties = Properties()

    def ids(self) -> list[Any]:
        of_volume = self.volume_id, self.volume_properties.id
        of_share = self.share_id, self.share_properties.id, self.share_instance_properties.share_id
        return [*of_volume, *of_share]


class StorageSpec(RequestSpec):
    request_spec: RequestSpec = RequestSpec()


class StorageRequest(Addressed):
    domain: Literal["cinder", "manila"]
    instance: Label | None = None
    spec: StorageSpec = StorageSpec()
    context: Context | None = None
    hosts: Many[OfferedHost] | None = None
    weights: Weights | None = None


def read_storage_request(fields: Json) -> Request:
    body = validated(StorageRequest, fields)
    context = body.context or Context()
    request_id = context.request_id or context.global_request_id or ""
    ids = [body.instance, *body.spec.ids(), *body.spec.request_spec.ids(), request_id]
    return via_short_form(
        fields,
        instance=next(filter(_is_name, ids), ""),
        project=context.project_id,
        request_id=request_id,
        hosts=[entry["host"] for entry in body.hosts or ()],
        weights=body.weights or {},
    )


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and 0 < len(value) <= limits.NAME_LENGTH and value.isprintable()
