"""The sync with Limes' own list, which repairs changes that never reached us."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import quote

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_fixed

from moorage.model.errors import UnavailableError
from moorage.model.ledger.commitment import Commitment
from moorage.model.proposals import ChangeCommitments, Proposal
from moorage.model.text import list_text
from moorage.reservations.capacity.records import zones_of
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.services.runtime.tasks import error_of
from moorage.settings.controllers import ControllerSettings
from moorage.settings.liquid import LiquidSettings
from moorage.wire.liquid.catalog import Catalog
from moorage.wire.liquid.listing import Listed, plan_limes_sync

_RETRY_SECONDS = 60
_CALL_SECONDS = 30
_PARALLEL_CALLS = 4


class LimesSync:
    def __init__(
        self,
        process: Process,
        settings: ControllerSettings,
        liquid: LiquidSettings,
        send: Callable[[str, Proposal], Awaitable[object]],
    ) -> None:
        self._process = process
        self._settings = settings
        self._options = liquid.flavor_group_resource_config
        self._send = send
        self._synced_at = process.metrics.gauge("limes_synced_at_seconds", "The last whole sync.")
        self._found = process.metrics.gauge(
            "limes_sync_commitments", "What the last sync did with commitments.", "result"
        )

    async def run(self) -> None:
        await self._process.clock.known.wait()
        interval = self._settings.limes_sync_interval
        while not self._process.replica.state.index.flavors_in_group.buckets:  # noqa: ASYNC110
            await asyncio.sleep(1)
        # Any exception is retried, because in `up` it would otherwise stop placement.
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Exception),
            wait=wait_fixed(min(interval, _RETRY_SECONDS)),
            before_sleep=self._report_fault,
        )
        while True:
            await retrying(self._sync)
            await asyncio.sleep(interval)

    def _report_fault(self, attempt: RetryCallState) -> None:
        error = error_of(attempt)
        ours = None if isinstance(error, UnavailableError) else error
        log.warning("limes sync failed", error=str(error), exc_info=ours)
        self._process.metrics.faults.labels("limes").inc()

    async def _sync(self) -> None:
        before, _, _ = await self._look()
        url, cloud = self._settings.limes_url or "", self._settings.limes_cloud
        listing = await asyncio.to_thread(read_listing, url, cloud)
        ours, catalog, zones = await self._look()
        plan = plan_limes_sync(listing, ours, catalog, zones, self._process.clock.now())
        # A commitment that changed here while we read Limes' list is newer than the list.
        old, new = ({k: one.requested for k, one in some.items()} for some in (before, ours))
        applied = [terms for terms in plan.applied if old.get(terms.uuid) == new.get(terms.uuid)]
        deleted = [uuid for uuid in plan.deleted if old.get(uuid) == new.get(uuid)]
        for uuid in deleted:
            await self._send("limes", ChangeCommitments(deleted=(uuid,)))
        for terms in applied:
            await self._send("limes", ChangeCommitments((terms,)))
        for reason, times in Counter(plan.skipped.values()).most_common(10):
            uuids = [uuid for uuid, why in plan.skipped.items() if why == reason]
            log.warning("limes entries skipped", reason=reason, count=times, ids=list_text(uuids))
        if plan.unlisted:
            log.warning("commitments that Limes does not list", ids=list_text(plan.unlisted))
        counts = {"applied": len(applied), "deleted": len(deleted)}
        counts |= {"skipped": len(plan.skipped), "unlisted": len(plan.unlisted)}
        for result, count in counts.items():
            self._found.labels(result).set(count)
        self._synced_at.set(self._process.clock.now())
        log.info("limes synced", **counts)

    async def _look(self) -> tuple[dict[str, Commitment], Catalog, set[str]]:
        async with self._process.replica.current() as state:
            ours = {one.uuid: one for one in state.commitments.values()}
            return ours, Catalog(state.flavor_groups(), self._options), set(zones_of(state))


def read_listing(limes_url: str, cloud: str | None) -> list[Listed]:
    """Every project's commitments, or an error. A partial list would look like deletions."""
    import openstack

    base = f"{limes_url.rstrip('/').removesuffix('/v1')}/v1"
    try:
        with openstack.connect(cloud=cloud, api_timeout=_CALL_SECONDS) as connection:
            identity: Any = connection.identity
            domains = {one.id: one.name for one in identity.domains()}
            owners = [
                (p.id, p.domain_id, domains.get(p.domain_id, "")) for p in identity.projects()
            ]
            with ThreadPoolExecutor(_PARALLEL_CALLS) as pool:
                lists = pool.map(partial(_of_project, connection.session, base), owners)
                return [listed for some in lists for listed in some]
    except Exception as error:  # noqa: BLE001 - The SDK's errors have no common base.
        raise UnavailableError(f"{type(error).__name__}: {str(error)[:300]}") from None


def _of_project(session: Any, base: str, owner: tuple[str, str, str]) -> list[Listed]:
    path = f"domains/{quote(owner[1])}/projects/{quote(owner[0])}/commitments"
    response = session.get(f"{base}/{path}", raise_exc=False)
    if response.status_code == 404:
        return []  # Limes does not know the project yet.
    response.raise_for_status()
    return [Listed(*owner, dict(entry)) for entry in response.json()["commitments"] or ()]
