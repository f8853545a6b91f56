"""The Events that `kubectl describe` shows for a pod or a machine."""

from typing import NamedTuple

from moorage.model.text import rfc3339
from moorage.wire.fields import Json
from moorage.wire.kubernetes.resources import Resource

_MAX_MESSAGE_LENGTH = 1_024


class Identity(NamedTuple):
    namespace: str
    name: str
    uid: str


def scheduling_event(
    resource: Resource, about: Identity, text: str, now: float, *, bound: bool
) -> Json:
    at = rfc3339(int(now))
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": f"{about.name[:200].rstrip('.')}-"},
        "involvedObject": {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            **about._asdict(),
        },
        "type": "Normal" if bound else "Warning",
        "reason": "Scheduled" if bound else "FailedScheduling",
        "message": text[:_MAX_MESSAGE_LENGTH],
        "source": {"component": "moorage"},
        "firstTimestamp": at,
        "lastTimestamp": at,
        "count": 1,
    }
