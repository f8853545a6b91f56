"""`moorage fleet`."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.command import JsonFlag, command
from moorage.cli.live import open_api
from moorage.cli.output import complain
from moorage.core.differences import in_scope
from moorage.engine.state import State
from moorage.model.errors import UnavailableError
from moorage.model.objects import KINDS, Change
from moorage.model.observation import ObservedObject
from moorage.model.text import count_text
from moorage.services.inventory.sources import inventory_sources
from moorage.services.runtime.logs import configure_logs
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.settings.http import LogSettings
from moorage.settings.kubernetes import KubernetesSettings
from moorage.settings.nova import OpenStackSettings
from moorage.settings.scheduler import SchedulerSettings
from moorage.sources.fleet_writer import check_output_name, write_fleet, write_lines, write_yaml
from moorage.sources.openstack import openstack_sources
from moorage.sources.pipeline_files import load_registry
from moorage.sources.source import Source
from moorage.wire.fields import Json
from moorage.wire.objects import FLEET_KINDS, dump_object

fleet = typer.Typer(rich_markup_mode=None)


@fleet.command("export")
@command
async def export(
    scheduler_settings: SchedulerSettings,
    openstack: OpenStackSettings,
    kubernetes: KubernetesSettings,
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .yaml or .json file, replaced in one step."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Read a fleet file, OpenStack or Kubernetes once, and write it as a fleet file.

    With no source named, it writes the inventory and the ledger of the running scope.
    """
    check_output_name(output)
    configure_logs(LogSettings(log_level="warning", log_format="text"))
    clouds = openstack_sources(openstack)
    if sources := inventory_sources(scheduler_settings, clouds, kubernetes, load_registry()):
        documents = _of_scope(await _read_once(sources), scheduler_settings, scope.scope)
    else:
        documents = await _snapshot(servers, api, scope)
    documents = [document for document in documents if document["kind"] in FLEET_KINDS]
    if not documents:
        raise UnavailableError("the source holds no objects, so nothing was written")
    documents.sort(key=lambda one: (KINDS.index(one["kind"]), one["metadata"]["name"]))
    if output is None:
        (write_lines if as_json else write_yaml)(documents, sys.stdout.buffer)
    else:
        write_fleet(output, documents, as_lines=as_json)
    counts = Counter(document["kind"] for document in documents)
    complain(f"Wrote {', '.join(f'{count:,} {kind}' for kind, count in counts.items())}.")


async def _read_once(sources: Sequence[Source]) -> dict[str, ObservedObject]:
    objects: dict[str, ObservedObject] = {}
    try:
        for source in sources:
            observation = await source.poll(time.time())
            if observation is None:
                raise UnavailableError(f"source '{source.identity.name}' gave no answer")
            for key in sorted(observation.unreadable):
                complain(f"warning: {key} cannot be read, and is left out")
            if observation.trouble:
                raise UnavailableError(observation.trouble)
            objects.update(observation.objects)
    finally:
        for source in sources:
            await source.close()
    return objects


def _of_scope(
    objects: dict[str, ObservedObject], scheduler_settings: SchedulerSettings, scope: str
) -> list[Json]:
    """Keep the objects that a worker with the same settings would load."""
    state = State(scope)
    state.apply(Change(None, scheduler_settings.policy()))
    ours = in_scope(state, objects)
    if foreign := len(objects) - len(ours):
        complain(f"Leaving out {count_text(foreign, 'object')} not in scope {scope}.")
    return [dump_object(obj) for obj, _ in ours.values()]


async def _snapshot(servers: ServerSettings, api: ApiSettings, scope: ScopeSettings) -> list[Json]:
    try:
        async with open_api(servers, api, scope, needs_broker=False) as http:
            items: list[Json] = (await http.request("GET", "snapshot"))["items"]
    except UnavailableError as error:
        raise UnavailableError(
            f"{error} To read a source instead, name it: see `moorage fleet export --help`"
        ) from None
    return items
