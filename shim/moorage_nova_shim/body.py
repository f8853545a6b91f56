"""Converts Nova's objects into the body of a placement request.

Only the fields listed here leave Nova. A request spec also carries the cell's database and broker
passwords, and its context carries the caller's token.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

_DATA = "nova_object.data"
# Other scheduler hints are left out on purpose. On stock Nova the tenant controls them, and Moorage
# reads the intent from them. A tenant could then use capacity that is reserved for evacuations.
_HINTS = ("same_host", "different_host")
# The image's properties that choose hosts. Others may be secrets, such as a kernel's command line.
_IMAGE_PROPERTY = re.compile(
    r"hw_(?!.*secret).*|img_hv_.*|os_(type|distro|secure_boot)|traits_required"
)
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
        "requested_resources",
        "pci_requests",
    ),
    "Flavor": ("name", "vcpus", "memory_mb", "root_gb", "ephemeral_gb", "swap", "extra_specs"),
    "ImageMeta": ("id", "disk_format", "properties"),
    "RequestGroup": (),
    "InstancePCIRequests": ("requests",),
    "InstancePCIRequest": ("alias_name",),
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
    copied, hints = _copy(spec), field_of(spec, "scheduler_hints") or {}
    copied[_DATA]["scheduler_hints"] = {name: list(hints[name]) for name in _HINTS if name in hints}
    return {
        "spec": copied,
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
    body["spec"][_DATA]["scheduler_hints"].update((name, [one]) for name, one in hints.items())


def _copy(value: Any) -> Any:
    if hasattr(value, "obj_name"):
        kind = value.obj_name()
        names = _ALLOWED[kind] if kind in _ALLOWED else _image_properties(value)
        fields = {name: _copy(getattr(value, name)) for name in names if name in value}
        return {"nova_object.name": kind, _DATA: fields}
    if isinstance(value, dict):
        return dict(value)
    if isinstance(value, set):
        return sorted(value)
    return list(map(_copy, value)) if isinstance(value, list) else value


def _image_properties(value: Any) -> list[str]:
    names = value.fields if value.obj_name() == "ImageMetaProps" else ()
    return list(filter(_IMAGE_PROPERTY.fullmatch, names))
