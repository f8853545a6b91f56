"""Pods and machines that wait for a host: how to find them, and how to bind them."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import ClassVar, NamedTuple

from moorage.clients.kubernetes.api import KubernetesApi
from moorage.model.domain import MACHINES, PODS, Domain
from moorage.model.errors import InvalidInputError
from moorage.model.request import Request
from moorage.wire.fields import Json
from moorage.wire.kubernetes import resources
from moorage.wire.kubernetes.event import Identity
from moorage.wire.kubernetes.resources import Resource
from moorage.wire.requests.formats import read_any_request


class Waiting(NamedTuple):
    turn: tuple[int, str]  # The highest priority first, then the oldest.
    identity: Identity
    version: str
    request: Request | None
    problem: str = ""  # Why there is no request.


class Workload(ABC):
    domain: ClassVar[Domain]
    resource: ClassVar[Resource]

    @abstractmethod
    def is_ours(self, spec: Json) -> bool: ...

    @abstractmethod
    async def bind(self, api: KubernetesApi, waiting: Waiting, place: str) -> None:
        """Fails if the object has been replaced, or is already bound."""

    def read(self, document: Json) -> Waiting | None:
        metadata, spec = document["metadata"], document.get("spec") or {}
        if metadata.get("deletionTimestamp") or not self.is_ours(spec):
            return None
        turn = -(spec.get("priority") or 0), metadata["creationTimestamp"]
        identity = Identity(metadata.get("namespace", ""), metadata["name"], metadata["uid"])
        waiting = Waiting(turn, identity, metadata["resourceVersion"], None)
        try:
            fields = {"domain": self.domain.name, self.domain.subject: document}
            return waiting._replace(request=read_any_request(fields))
        except InvalidInputError as invalid:
            return waiting._replace(problem=str(invalid))


class Pods(Workload):
    domain = PODS
    resource = resources.WAITING_PODS

    def __init__(self, scheduler_names: Collection[str]) -> None:
        self._names = scheduler_names

    def is_ours(self, spec: Json) -> bool:
        return spec.get("schedulerName") in self._names and not spec.get("schedulingGates")

    async def bind(self, api: KubernetesApi, waiting: Waiting, place: str) -> None:
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": waiting.identity._asdict(),
            "target": {"kind": "Node", "name": place},
        }
        namespace, name, _ = waiting.identity
        await api.create(self.resource, namespace, binding, f"/{name}/binding")


class Machines(Workload):
    domain = MACHINES
    resource = resources.MACHINES

    def is_ours(self, spec: Json) -> bool:
        return not spec.get("machinePoolRef") and not spec.get("scheduler")

    async def bind(self, api: KubernetesApi, waiting: Waiting, place: str) -> None:
        patch = {
            "metadata": {"resourceVersion": waiting.version},
            "spec": {"machinePoolRef": {"name": place}},
        }
        await api.merge(self.resource, waiting.identity.namespace, waiting.identity.name, patch)
