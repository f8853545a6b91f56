"""No list or map in a message is checked past its first error, or past a limit."""

import json

import pytest

from moorage.wire import limits
from moorage.wire.events.lifecycle import EVENTS
from moorage.wire.events.nova_notifications import Notification
from moorage.wire.inbound import decode
from moorage.wire.liquid.changes import ChangeRequest, QuotaRequest
from moorage.wire.liquid.reports import ReportRequest
from moorage.wire.objects import CODECS
from moorage.wire.requests.cluster import MachineRequest, PodRequest
from moorage.wire.requests.nova import NovaRequest
from moorage.wire.requests.other_domains import DomainRequest
from moorage.wire.requests.short import ShortRequest
from moorage.wire.requests.storage import StorageRequest
from tests.support.build import host

# A Policy comes from the workers' own settings only.
MODELS = {
    *(codec.document for kind, codec in CODECS.items() if kind != "Policy"),
    *EVENTS.values(),
    *(Notification, ChangeRequest, QuotaRequest, ReportRequest),
    *(NovaRequest, ShortRequest, StorageRequest, DomainRequest, PodRequest, MachineRequest),
}


def unbounded(schema, path):
    if isinstance(schema, list | tuple):
        for one in schema:
            yield from unbounded(one, path)
    elif isinstance(schema, dict):
        kind = schema.get("type")
        is_checked = kind == "list" or "variadic_item_index" in schema
        is_checked |= kind == "dict" and schema["values_schema"]["type"] != "any"
        if is_checked and not (schema.get("fail_fast") and "max_length" in schema):
            yield path
        for key, inner in schema.items():
            if key == "fields" and kind in ("model-fields", "typed-dict"):
                for name, field in inner.items():
                    yield from unbounded(field, f"{path}.{name}")
            elif key not in {"metadata", "default", "serialization"}:
                yield from unbounded(inner, path)


def test_every_list_and_map_has_a_limit_and_stops_at_its_first_error():
    found = set()
    for model in MODELS:
        model.model_rebuild()
        found.update(unbounded(model.__pydantic_core_schema__, model.__name__))
    assert sorted(found) == []


@pytest.mark.parametrize(
    ("instances", "error"),
    [
        ([""] * 800_000, "object.status.instances[0]: must be an object"),
        ([{}] * (limits.LIST_LENGTH + 1), "object.status.instances: "),
        ([""] * 2_600_000, "commas and opening brackets, and the limit is 1,000,000"),
    ],
    ids=["bad", "long", "huge"],
)
def test_a_hypervisor_with_too_much_is_rejected_with_one_problem(instances, error):
    event = {"type": "object.applied", "object": host("a", instances=instances)}
    (problem,) = decode("event", json.dumps(event, separators=",:").encode()).body.error.problems
    assert error in str(problem)
