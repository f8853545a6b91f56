"""`moorage import-cortex`."""

import time
from collections import Counter
from typing import Annotated

import typer

from moorage.cli.command import Exit, JsonFlag, command
from moorage.cli.live import open_api, open_client
from moorage.cli.output import print_json, say
from moorage.client.client import Client
from moorage.clients.kubernetes.api import RefusedError, connected
from moorage.clients.kubernetes.login import check_cluster
from moorage.model.errors import InvalidInputError
from moorage.services.admin.cortex_import import Destination, Item, plan_import
from moorage.settings.connection import ApiSettings, ProducerSettings, ScopeSettings, ServerSettings
from moorage.settings.kubernetes import ClusterSettings
from moorage.wire.fields import Json
from moorage.wire.kubernetes.resources import CORTEX_COMMITMENTS, CORTEX_QUOTAS, CORTEX_RESERVATIONS
from moorage.wire.objects import dump_object

_RESOURCES = (CORTEX_RESERVATIONS, CORTEX_COMMITMENTS, CORTEX_QUOTAS)
_STYLES = {"imported": "green", "would_import": "cyan", "rejected": "bold red"}


@command
async def import_cortex(
    cluster: ClusterSettings,
    servers: ServerSettings,
    api: ApiSettings,
    scope: ScopeSettings,
    producer_settings: ProducerSettings,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would happen.")] = False,
    as_json: JsonFlag = False,
) -> Exit:
    """Take over Cortex's reservations, commitments and quotas from its cluster.

    Nothing in the cluster changes. What the ledger already has is left alone, so an interrupted
    import can be run again. Exits 2 if an object is rejected; the others are still imported.
    """
    check_cluster(cluster)
    documents = await _read_cortex(cluster)
    async with open_api(servers, api, scope) as http:
        snapshot = await http.request("GET", "snapshot")
    keys = {f"{one['kind']}/{one['metadata']['name']}" for one in snapshot["items"]}
    to = Destination(snapshot["scope"], producer_settings.scope_by_zone, keys, time.time())
    counts = Counter[str]()
    async with open_client(
        servers, api, ScopeSettings(scope=to.scope), producer_settings
    ) as client:
        for planned in plan_import(documents, to):
            item = planned if dry_run else await _send(client, planned)
            counts[item.outcome] += 1
            _show(item, as_json=as_json)
    if as_json:
        print_json({"summary": counts})
    else:
        said = (f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in counts.items())
        say((", ".join(said) or "Cortex has nothing to take over", "bold"), ".")
    return Exit.BAD_INPUT if counts["rejected"] else Exit.DONE


async def _read_cortex(cluster: ClusterSettings) -> list[Json]:
    """Read everything before sending anything, so a missing permission causes no partial import."""
    documents: list[Json] = []
    undefined = []
    async with connected(cluster) as api:
        for resource in _RESOURCES:
            try:
                async for page in api.pages(resource):
                    documents += page.items
            except RefusedError as refused:
                if refused.status != 404:
                    raise
                undefined.append(resource.name)  # An older Cortex lacks some kinds.
    if len(undefined) == len(_RESOURCES):
        raise InvalidInputError(f"this cluster defines none of {', '.join(undefined)}")
    return documents


async def _send(client: Client, item: Item) -> Item:
    if item.obj is None:
        return item
    receipt = await client.send({"type": "object.applied", "object": dump_object(item.obj)})
    outcome = "imported" if receipt.outcome == "applied" else "rejected"
    # Any remaining text warns that a host is now oversubscribed.
    explanation = receipt.explanation.removeprefix(f"Applied {item.kind} {item.name}.").strip()
    return Item(item.kind, item.name, outcome, explanation)


def _show(item: Item, *, as_json: bool) -> None:
    if as_json:
        print_json({field: value for field, value in item._asdict().items() if field != "obj"})
        return
    outcome = (f"{item.outcome.replace('_', ' '):<13}", _STYLES.get(item.outcome, "dim"))
    say(outcome, f"{item.kind} {item.name}", f": {item.explanation}" if item.explanation else "")
