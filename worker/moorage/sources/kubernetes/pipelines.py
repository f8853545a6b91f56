"""Reading Pipeline objects, and writing to their status whether they are valid."""

import asyncio
import time
from collections.abc import Collection

import structlog

from moorage.clients.kubernetes.api import KubernetesApi, RefusedError, connected
from moorage.engine.pipeline import Registry, compile_pipeline
from moorage.model.domain import MACHINES, NOVA, PODS
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.observation import ObservedObject
from moorage.model.text import rfc3339
from moorage.settings.kubernetes import ClusterSettings
from moorage.sources.kubernetes.reflector import ParsedObject, Reflector
from moorage.wire.fields import Json, validated
from moorage.wire.objects import observed
from moorage.wire.objects.pipeline import Pipeline

log = structlog.get_logger()
_PAUSE_SECONDS = 0.2
_PAUSE_AFTER_FAULT = 5
_MAX_MESSAGE_LENGTH = 4_000


def read_pipeline(registry: Registry, document: Json) -> ObservedObject:
    spec = validated(Pipeline, document).value()
    compile_pipeline(spec, registry)
    return observed(spec)


def read_cortex_pipeline(
    registry: Registry, domains: Collection[str], document: Json
) -> ObservedObject | None:
    """Skip Cortex's pod and machine pipelines. They would replace ours and check no capacity."""
    domain = (document.get("spec") or {}).get("schedulingDomain", NOVA.name)
    if domain not in domains or domain in {PODS.name, MACHINES.name}:
        return None
    return read_pipeline(registry, document)


class StatusWriter:
    """Writes each Pipeline's Ready condition.

    Every worker runs one. It writes once per generation, so that two releases that disagree do not
    overwrite each other for ever.
    """

    def __init__(self, cluster: ClusterSettings, reflector: Reflector[ObservedObject]) -> None:
        self._cluster = cluster
        self._reflector = reflector
        self._told: dict[str, tuple[str, int]] = {}

    async def run(self) -> None:
        last_fault = ""
        while True:
            await asyncio.sleep(_PAUSE_SECONDS)
            if self._reflector.error or not (due := self._due()):
                continue
            try:
                async with connected(self._cluster) as api:
                    for name, seen in due.items():
                        await self._write(api, name, seen)
            except (InvalidInputError, UnavailableError) as error:
                if str(error) != last_fault:
                    log.warning("cannot write the status of a Pipeline", error=str(error))
                last_fault = str(error)
                await asyncio.sleep(_PAUSE_AFTER_FAULT)

    def _due(self) -> dict[str, ParsedObject[ObservedObject]]:
        objects = self._reflector.objects
        self._told = {name: told for name, told in self._told.items() if name in objects}
        return {
            name: seen
            for name, seen in objects.items()
            if self._told.get(name) != (seen.uid, seen.generation)
            and not _verdict(seen).items() <= _written(seen).items()
        }

    async def _write(
        self, api: KubernetesApi, name: str, seen: ParsedObject[ObservedObject]
    ) -> None:
        verdict, written = _verdict(seen), _written(seen)
        since = (
            written.get("lastTransitionTime") if written.get("status") == verdict["status"] else ""
        )
        ready = verdict | {"lastTransitionTime": since or rfc3339(int(time.time()))}
        # The resource version stops a lagging worker from overwriting a newer spec's status.
        metadata = {"name": name, "resourceVersion": seen.version}
        try:
            await api.apply(self._reflector.resource, metadata, status={"conditions": [ready]})
        except RefusedError as refused:
            if refused.status not in {404, 409}:
                raise
        else:
            self._told[name] = (seen.uid, seen.generation)


def _verdict(seen: ParsedObject[ObservedObject]) -> Json:
    message = "Requests can name this pipeline."
    if seen.problem:
        problem = seen.problem[:_MAX_MESSAGE_LENGTH].rstrip(".")
        message = f"{problem} (the last valid pipeline of this name, if any, keeps serving)"
    return {
        "type": "Ready",
        "status": "False" if seen.problem else "True",
        "reason": "Invalid" if seen.problem else "Valid",
        "message": message,
        "observedGeneration": seen.generation,
    }


def _written(seen: ParsedObject[ObservedObject]) -> Json:
    return next((one for one in seen.conditions if one.get("type") == "Ready"), {})
