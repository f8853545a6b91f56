"""Results that are too large for the broker, which would close the channel on every attempt."""

import orjson

from moorage.wire import limits
from moorage.wire.fields import to_json

_MAX_HOSTS = 10_000
_MAX_CHARACTERS = 10_000


def publishable(body: bytes) -> bytes:
    """The result or, past the limit, a shorter one that is marked `truncated`."""
    if len(body) <= limits.RESULT_BYTES:
        return body
    fields = orjson.loads(body) | {"truncated": True}
    for detail in ("scores", "removed_by", "activations"):
        fields.pop(detail, None)
    if "hosts" in fields:
        fields["hosts"], fields["warnings"] = fields["hosts"][:_MAX_HOSTS], fields["warnings"][:10]
    if "outcome" in fields:
        fields["explanation"] = fields["explanation"][:_MAX_CHARACTERS]
    if "event" in fields:
        fields["event"] = None
    if obj := fields.get("object"):
        fields["object"] = {"kind": obj["kind"], "metadata": {"name": obj["metadata"]["name"]}}
    return to_json(fields)
