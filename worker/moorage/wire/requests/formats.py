"""The formats that a request can come in, and which one a message is in."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from pydantic import BaseModel

from moorage.model.domain import CINDER, DOMAINS, MACHINES, MANILA, NOVA, PODS
from moorage.model.errors import InvalidInputError
from moorage.model.request import Request
from moorage.model.text import unknown_text
from moorage.wire.fields import Json
from moorage.wire.requests import cluster, storage
from moorage.wire.requests.nova import (
    QUICK_NOVA_BODY,
    NovaRequest,
    nova_request_of,
    read_nova_request,
)
from moorage.wire.requests.other_domains import DomainRequest, read_domain_request
from moorage.wire.requests.short import (
    QUICK_SHORT_FORM,
    ShortRequest,
    read_short_request,
    short_request_of,
)


class Adapter(NamedTuple):
    model: type[BaseModel]
    read: Callable[[Json], Request]
    foreign: bool = True  # Another system's format, whose other fields may hold secrets.


SHORT = Adapter(ShortRequest, read_short_request, foreign=False)
SHORT_OTHER = Adapter(DomainRequest, read_domain_request, foreign=False)
NOVA_BODY = Adapter(NovaRequest, read_nova_request)
STORAGE_BODY = Adapter(storage.StorageRequest, storage.read_storage_request)
POD = Adapter(cluster.PodRequest, cluster.read_pod_request)
MACHINE = Adapter(cluster.MachineRequest, cluster.read_machine_request)


def adapter_for(fields: Json) -> Adapter:
    """Goes by the message's shape first, so that a wrong `domain` cannot skip redaction."""
    domain, hosts = fields.get("domain") or NOVA.name, fields.get("hosts")
    if "pod" in fields or "machine" in fields:
        return POD if "pod" in fields else MACHINE
    from_hook = "spec" in fields or "context" in fields
    if domain in (CINDER.name, MANILA.name):
        lists_objects = isinstance(hosts, list) and any(isinstance(one, dict) for one in hosts[:1])
        return STORAGE_BODY if from_hook or lists_objects else SHORT_OTHER
    if "spec" in fields:
        return NOVA_BODY
    return SHORT_OTHER if domain in (PODS.name, MACHINES.name) else SHORT


def read_quickly(data: bytes) -> Request | None:
    """A well-formed request for a VM, in either form. None leaves it to `read_any_request`."""
    with suppress(InvalidInputError):
        if b'"spec"' in data:
            return nova_request_of(body) if (body := QUICK_NOVA_BODY.from_json(data)) else None
        return short_request_of(short) if (short := QUICK_SHORT_FORM.from_json(data)) else None
    return None


def read_any_request(fields: Json) -> Request:
    domain = fields.get("domain")
    if isinstance(domain, str) and domain and domain not in DOMAINS:
        raise InvalidInputError(unknown_text("domain", domain, DOMAINS), "domain")
    return adapter_for(fields).read(fields)
