"""Moving VMs off contended hosts: detect, break cycles, record, and submit a plan for each."""

import asyncio
import hashlib

from moorage.clients.openstack.replies import ServerInDetail
from moorage.core.decide import evaluate
from moorage.engine.names import names_of
from moorage.engine.state import State
from moorage.model.analysis.moves import Goal, Question
from moorage.model.decision import Decision, Outcome
from moorage.model.demand.keys import kept_specs
from moorage.model.demand.profile import Profile
from moorage.model.descheduling import Descheduling, Detection, Phase
from moorage.model.inventory.flavor import Flavor
from moorage.model.migration import Limits, Migration, MigrationPlan, MovePhase, Owner, PlannedMove
from moorage.model.proposals import Deschedule, SubmitPlan
from moorage.model.request import Intent, Options, Request, ServerGroup
from moorage.model.resources import MIB, Resources
from moorage.reservations.descheduling import detect, revisited_host
from moorage.services.controllers.moves.base import Tools, cut
from moorage.services.controllers.moves.migrator import GONE, UNREACHABLE, Ending, ending_of
from moorage.services.runtime.logs import log
from moorage.settings.controllers import ControllerSettings

_POLL_SECONDS = 1
# For this long after a move, a VM's steal time may still come from its old host.
_SETTLING_SECONDS = 1_800


class Descheduler:
    """All progress is in the ledger, so it may be restarted or run twice."""

    def __init__(self, tools: Tools, settings: ControllerSettings) -> None:
        self._tools, self._process, self._nova = tools, tools.process, tools.nova
        self._settings = settings
        self._next_round = 0.0
        self._cycling: set[str] = set()
        self._warnings: list[str] = []

    async def run(self) -> None:
        await self._process.clock.known.wait()
        while True:
            for work in (self._watch_migrations, self._round_if_due):
                await self._tools.guarded(work())
            await asyncio.sleep(min(_POLL_SECONDS, self._settings.descheduler_interval))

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
            detected = Deschedule(one.instance, None, Phase.PENDING, one.host, "", cut(one.reason))
            await self._tools.send(detected)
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
            takes_plans = state.policy.format_version > 1
            names = names_of(state, [server.id], [server.tenant_id])
            mark = state.policy.never_move.mark_on(
                server.id, server.tenant_id, server.flavor, names
            )
        if mark:
            await self._note(record, "NeverMoved", f"It is named in never_move_{mark}.")
        elif trial.outcome != Outcome.PLACED:
            await self._note(record, "NowhereToGo", trial.explanation)
        elif not self._settings.disable_descheduler_dry_run:
            await self._note(record, "DryRun", f"It would be moved, and could go to {trial.host}.")
        elif not takes_plans:
            await self._note(record, "Queued", "Nothing is moved while format_version is 1.")
        elif running >= self._settings.descheduler_max_migrations:
            await self._note(record, "Queued", "As many migrations are running as are allowed.")
        elif await self._change(
            record, Phase.MIGRATING, "Migrating", f"It could go to {trial.host}."
        ):
            most = self._settings.descheduler_max_migrations
            limits = Limits(most, most, self._settings.descheduler_migration_deadline)
            question = Question(goal=Goal.DESCHEDULE, max_moves=1)
            plan = MigrationPlan(_plan_name(record), question, limits, Owner.DESCHEDULER)
            hosts, size = (
                (server.host or "", trial.host or ""),
                Resources(server.vcpus, server.ram * MIB),
            )
            move = PlannedMove(server.id, *hosts, size, reason=record.reason)
            await self._tools.send(SubmitPlan(plan, (move,)))

    async def _watch_migrations(self) -> None:
        known = self._process.replica.state.deschedulings.values()
        if any(record.phase == Phase.MIGRATING for record in known):
            for record in await self._records(Phase.MIGRATING):
                if await self._has_ended(record):
                    self._next_round = 0  # The next VM need not wait.

    async def _has_ended(self, record: Descheduling) -> bool:
        async with self._process.replica.current() as state:
            migration = state.migrations.get(Migration.name_of(_plan_name(record), 1))
        ending = Ending(migration.phase, migration.message, migration.host) if migration else None
        if ending is None:  # Its controller died before the plan, or is of a release without plans.
            age = self._process.clock.now() - record.since
            deadline = self._settings.descheduler_migration_deadline
            server = await self._nova.server(record.name)
            ending = ending_of(server, record.host, age, deadline, was_asked=False)
        if ending is None or ending.phase.is_active or ending.phase == MovePhase.PENDING:
            return False
        phase, message, host = ending
        if message == GONE:
            return await self._change(record, None)
        if phase == MovePhase.SUCCEEDED:
            return await self._change(
                record, Phase.SUCCEEDED, "DeschedulingSucceeded", message, host
            )
        code = "GetVMStatusFailed" if message.startswith(UNREACHABLE) else "LiveMigrationFailed"
        return await self._fail(record, code, message)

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
        change = record.phase, phase, host, code, cut(message)
        most = self._settings.descheduler_max_migrations
        return await self._tools.send(Deschedule(record.name, *change, most))


def _plan_name(record: Descheduling) -> str:
    identity = f"{record.name}/{record.created}".encode()
    return f"deschedule-{hashlib.blake2b(identity, digest_size=6).hexdigest()}"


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
