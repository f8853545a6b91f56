"""Converts Nova's objects into the body of a placement request.

Only the fields listed here leave Nova. A request spec also carries the cell's database and broker
passwords, and its context carries the caller's token.
"""

from collections.abc import Mapping, Sequence
from typing import Any

# Scheduler hints are left out on purpose. On stock Nova the tenant controls them, and Moorage reads
# the intent from them. A tenant could then use capacity that is reserved for evacuations.
_ALLOWED: Mapping[str, Sequence[str]] = {
    "RequestSpec": (
        "instance_uuid",
        "project_id",
        "availability_zone",
        "num_instances",
        "is_bfv",
        "ignore_hosts",
        "flavor",
        "image",
        "instance_group",
        "requested_destination",
    ),
    "Flavor": ("name", "vcpus", "memory_mb", "root_gb", "ephemeral_gb", "swap", "extra_specs"),
    "ImageMeta": ("properties",),
    "ImageMetaProps": ("img_hv_type",),
    "InstanceGroup": ("uuid", "policy", "_rules", "members", "hosts"),
    "Destination": ("host", "aggregates", "forbidden_aggregates"),
}


def field_of(nova_object: Any, name: str) -> Any:
    """A field's value, or None if it is unset. Reading an unset field makes Nova load it."""
    return getattr(nova_object, name) if nova_object and name in nova_object else None


def request_body(spec: Any, weighed: Sequence[tuple[Any, float]]) -> dict[str, Any]:
    """Copy the request, so that Nova can go on changing it. `weighed` is sorted best first."""
    weights: dict[str, float] = {}
    for state, weight in weighed:
        weights.setdefault(state.host, weight)  # A host with several nodes gets its best weight.
    return {
        "spec": _copy(spec),
        "hosts": [
            {"host": state.host, "hypervisor_hostname": state.nodename} for state, _ in weighed
        ],
        "weights": weights,
        "context": {
            name: value
            for name in ("request_id", "global_request_id")
            if (value := getattr(spec.obj_context, name, None))
        },
    }


def set_hints(body: dict[str, Any], hints: Mapping[str, str]) -> None:
    body["spec"]["nova_object.data"]["scheduler_hints"] = {
        name: [value] for name, value in hints.items()
    }


def _copy(value: Any) -> Any:
    if hasattr(value, "obj_name"):
        kind = value.obj_name()
        fields = {name: _copy(getattr(value, name)) for name in _ALLOWED[kind] if name in value}
        return {"nova_object.name": kind, "nova_object.data": fields}
    if isinstance(value, dict):
        return dict(value)
    if isinstance(value, set):
        return sorted(value)
    return list(value) if isinstance(value, list) else value
