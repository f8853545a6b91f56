"""Moving VMs off contended hosts: detect, break cycles, record, and have Nova migrate them."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from moorage.clients.openstack.api import GoneError, RefusedError
from moorage.clients.openstack.moves import NovaMoves
from moorage.clients.openstack.replies import ServerInDetail
from moorage.core.decide import evaluate
from moorage.engine.state import State
from moorage.model.decision import Decision, Outcome
from moorage.model.demand.keys import kept_specs
from moorage.model.demand.profile import Profile
from moorage.model.descheduling import Descheduling, Detection, Phase
from moorage.model.errors import UnavailableError
from moorage.model.inventory.flavor import Flavor
from moorage.model.proposals import Deschedule, Proposal
from moorage.model.request import Intent, Options, Request, ServerGroup
from moorage.model.text import duration_text
from moorage.reservations.descheduling import detect, revisited_host
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.settings.controllers import ControllerSettings
from moorage.wire import limits

NAME = "descheduler"
_POLL_SECONDS = 1
# This is longer than any call to Nova, because another controller may still be making the call.
_START_SECONDS = 120
# For this long after a move, a VM's steal time may still come from its old host.
_SETTLING_SECONDS = 1_800


class Descheduler:
    """All progress is in the ledger, so it may be restarted or run twice."""

    def __init__(
        self,
        process: Process,
        settings: ControllerSettings,
        nova: NovaMoves,
        send: Callable[[str, Proposal], Awaitable[bool]],
    ) -> None:
        self._process = process
        self._settings = settings
        self._nova = nova
        self._send = send
        self._next_round = 0.0
        self._cycling: set[str] = set()
        self._warnings: list[str] = []

    async def run(self) -> None:
        await self._process.clock.known.wait()
        try:
            while True:
                for work in (self._watch_migrations, self._round_if_due):
                    await self._guarded(work)
                await asyncio.sleep(min(_POLL_SECONDS, self._settings.descheduler_interval))
        finally:
            self._nova.close()

    async def _guarded(self, work: Callable[[], Awaitable[None]]) -> None:
        """Any exception is caught, because in `up` it would otherwise stop placement."""
        try:
            await work()
        except UnavailableError as error:
            log.warning("the descheduler gives up this round", error=str(error))
            self._process.metrics.faults.labels(NAME).inc()
        except Exception:  # noqa: BLE001
            log.exception("a controller hit a fault of ours", controller=NAME)
            self._process.metrics.faults.labels(NAME).inc()

    async def _round_if_due(self) -> None:
        now = self._process.clock.now()
        if now < self._next_round:
            return
        self._next_round = now + self._settings.descheduler_interval
        async with self._process.replica.current() as state:
            detections, warnings = detect(state, self._settings.descheduler_pipeline, now)
            records = dict(state.deschedulings)
        if warnings and len(warnings) != len(self._warnings):
            log.info("the descheduler lacks data", warnings=warnings)
        self._warnings = warnings
        for record in records.values():
            if record.expired(now):
                await self._change(record, None)
        self._cycling &= detections.keys()
        known = self._cycling | records.keys()
        fresh = [one for one in detections.values() if one.instance not in known]
        # Ask Nova about every VM first, so that nothing is recorded if a call fails.
        for one in [one for one in fresh if await self._may_move(one.instance)]:
            reason = one.reason[: limits.TEXT_LENGTH]
            await self._send(
                NAME, Deschedule(one.instance, None, Phase.PENDING, one.host, "", reason)
            )
        await self._execute(detections)

    async def _may_move(self, instance: str) -> bool:
        moves = await self._nova.past_moves(instance)
        if host := revisited_host(move[:2] for move in moves):
            log.info("VM left alone, as its moves go in a circle", instance=instance, host=host)
            self._cycling.add(instance)
            return False
        return all(self._process.clock.now() - move.at > _SETTLING_SECONDS for move in moves)

    async def _execute(self, detections: dict[str, Detection]) -> None:
        groups = None
        for record in await self._records(Phase.PENDING):
            if record.name not in detections:
                await self._note(record, "NoLongerDetected", "No detector names the VM now.")
            elif server := await self._movable(record):
                groups = await self._nova.groups_by_member() if groups is None else groups
                await self._move(record, server, groups.get(server.id))

    async def _movable(self, record: Descheduling) -> ServerInDetail | None:
        server = await self._nova.server(record.name)
        if server is None:
            await self._change(record, None)
        elif record.host and server.host != record.host:
            await self._fail(record, "VMNotOnExpectedHost", f"It is on {server.host or 'no host'}.")
        elif server.status != "ACTIVE":
            await self._fail(record, "VMNotActive", f"Its status is {server.status}.")
        else:
            return server
        return None

    async def _move(
        self, record: Descheduling, server: ServerInDetail, group: ServerGroup | None
    ) -> None:
        async with self._process.replica.current() as state:
            trial = _try_move(state, server, group, self._process.clock.now())
            running = sum(one.phase == Phase.MIGRATING for one in state.deschedulings.values())
        if trial.outcome != Outcome.PLACED:
            await self._note(record, "NowhereToGo", trial.explanation)
        elif not self._settings.disable_descheduler_dry_run:
            await self._note(record, "DryRun", f"It would be moved, and could go to {trial.host}.")
        elif running >= self._settings.descheduler_max_migrations:
            await self._note(record, "Queued", "As many migrations are running as are allowed.")
        elif await self._change(
            record, Phase.MIGRATING, "Migrating", f"It could go to {trial.host}."
        ):
            log.info("asking Nova to migrate", instance=record.name, reason=record.reason)
            try:
                await self._nova.migrate(record.name)
            except (GoneError, RefusedError) as refused:  # Only these prove that it stays put.
                migrating = replace(record, phase=Phase.MIGRATING)
                await self._fail(migrating, "LiveMigrationFailed", f"Nova refused: {refused}.")

    async def _watch_migrations(self) -> None:
        known = self._process.replica.state.deschedulings.values()
        if any(record.phase == Phase.MIGRATING for record in known):
            for record in await self._records(Phase.MIGRATING):
                if await self._has_ended(record):
                    self._next_round = 0  # The next VM need not wait.

    async def _has_ended(self, record: Descheduling) -> bool:
        age = self._process.clock.now() - record.since
        overdue = age > self._settings.descheduler_migration_deadline
        try:
            server = await self._nova.server(record.name)
        except UnavailableError as error:
            return overdue and await self._fail(record, "GetVMStatusFailed", f"{error}.")
        if server is None:
            return await self._change(record, None)
        if server.status == "ACTIVE" and server.host and server.host != record.host:
            text = f"It moved from {record.host} to {server.host}."
            return await self._change(
                record, Phase.SUCCEEDED, "DeschedulingSucceeded", text, server.host
            )
        stayed = server.status == "ACTIVE" and age > _START_SECONDS
        if server.status == "ERROR" or stayed or overdue:
            text = f"After {duration_text(age)} it is {server.status} on {server.host}."
            return await self._fail(record, "LiveMigrationFailed", text)
        return False

    async def _records(self, phase: Phase) -> list[Descheduling]:
        async with self._process.replica.current() as state:
            records = [one for one in state.deschedulings.values() if one.phase == phase]
        return sorted(records, key=lambda one: (one.created, one.name))

    async def _note(self, record: Descheduling, code: str, message: str) -> None:
        if record.code != code:
            await self._change(record, record.phase, code, message)

    async def _fail(self, record: Descheduling, code: str, message: str) -> bool:
        log.warning("descheduling failed", instance=record.name, code=code, explanation=message)
        return await self._change(record, Phase.FAILED, code, message)

    async def _change(
        self,
        record: Descheduling,
        phase: Phase | None,
        code: str = "",
        message: str = "",
        host: str = "",
    ) -> bool:
        most, message = self._settings.descheduler_max_migrations, message[: limits.TEXT_LENGTH]
        return await self._send(
            NAME, Deschedule(record.name, record.phase, phase, host, code, message, most)
        )


def _try_move(
    state: State, server: ServerInDetail, group: ServerGroup | None, now: float
) -> Decision:
    """The answer that Nova would get for a live migration within the VM's zone."""
    vm = state.vms.get(server.id)
    flavor = Flavor(server.flavor, server.vcpus, server.ram, kept_specs(server.extra_specs or {}))
    source = state.hosts.get(host := server.host or "")
    request = Request.of(
        server.id,
        (vm and vm.profile) or Profile(flavor),
        project=server.tenant_id,
        zone=source.zone if source else "",
        intent=Intent.LIVE_MIGRATION,
        group=group,
        source_host=host,
        domain_name=state.domain_name(server.tenant_id),
        ignore_hosts=(host,),
        options=Options(read_only=True, max_candidates=1),
    )
    return evaluate(state, request, now).decision
