"""One migration: asking Nova for it, at most once, and finding out how it ended."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from moorage.clients.openstack.api import GoneError, RefusedError
from moorage.clients.openstack.replies import ServerInDetail
from moorage.model.analysis.moves import Method
from moorage.model.errors import UnavailableError
from moorage.model.ledger.vm import STOPPED
from moorage.model.migration import Migration, MigrationPlan, MovePhase, Owner, PlanPhase
from moorage.model.proposals import ChangeMigration, ChangePlan
from moorage.model.text import duration_text
from moorage.services.controllers.moves.base import Tools, cut
from moorage.services.runtime.logs import log

# This is longer than any call to Nova, because another controller may still be making the call.
START_SECONDS = 120
GONE = "Nova has no such server."
UNREACHABLE = "Nova could not be asked at the deadline"
_BUSY_SECONDS = 120
_BUSY = frozenset({"BUILD", "MIGRATING", "REBUILD", "RESIZE", "REVERT_RESIZE"})
_UNCONFIRMED = "VERIFY_RESIZE"


class Ending(NamedTuple):
    phase: MovePhase
    message: str
    host: str = ""  # Where the VM is, if Nova has finished with it.


def is_busy(server: ServerInDetail) -> bool:
    return bool(server.task_state) or server.status in _BUSY


def ending_of(
    server: ServerInDetail | None, source: str, age: float, deadline: float, *, was_asked: bool
) -> Ending | None:
    """None while the migration may still be under way."""
    if server is None:
        return Ending(MovePhase.SKIPPED, GONE)
    at_rest = not is_busy(server) and server.status != _UNCONFIRMED
    text = f"After {duration_text(age)} it is {server.status} on {server.host}."
    if at_rest and server.status != "ERROR" and server.host not in {None, source}:
        return Ending(
            MovePhase.SUCCEEDED, f"It moved from {source} to {server.host}.", server.host or ""
        )
    if server.status == "ERROR" or (at_rest and (was_asked or age > START_SECONDS)):
        return Ending(MovePhase.FAILED, text, server.host or source)
    return Ending(MovePhase.FAILED, text) if age > deadline else None


class Migrator:
    def __init__(self, tools: Tools) -> None:
        self._tools, self._nova = tools, tools.nova
        self._busy_since: dict[str, float] = {}

    async def start(self, plan: MigrationPlan, migration: Migration) -> bool:
        """False if it must wait."""
        move, now = migration.move, self._tools.now()
        server = await self._nova.server(move.instance)
        busy_since = self._busy_since.pop(migration.name, now)
        if server and is_busy(server) and now - busy_since < _BUSY_SECONDS:
            self._busy_since[migration.name] = busy_since
            return False
        if obstacle := _obstacle(server, migration):
            return await self.change(migration, Ending(MovePhase.SKIPPED, obstacle))
        if not await self.change(migration, Ending(MovePhase.STARTING, "")):
            return False
        starting = replace(migration, phase=MovePhase.STARTING)
        # The descheduler only wants the VM to leave, so Nova's scheduler may choose.
        host = None if plan.owner == Owner.DESCHEDULER else move.destination
        log.info("asking Nova to migrate", instance=move.instance, host=host, plan=plan.name)
        try:
            await self._nova.migrate(move.instance, host, move.method)
        except (GoneError, RefusedError) as refused:  # Only these prove that it stays put.
            ending = Ending(MovePhase.FAILED, f"Nova refused: {refused}.", move.source)
        else:
            ending = Ending(MovePhase.MIGRATING, "Nova has accepted it.")
        await self.change(starting, ending)
        return True

    async def watch(self, plan: MigrationPlan, migration: Migration) -> None:
        move, deadline = migration.move, plan.limits.deadline
        age = self._tools.now() - migration.since
        try:
            server = await self._nova.server(move.instance)
        except UnavailableError as error:
            if age <= deadline:
                raise
            await self.change(migration, Ending(MovePhase.FAILED, f"{UNREACHABLE}: {error}."))
            return
        if server and move.method == Method.COLD and server.status == _UNCONFIRMED:
            with suppress(RefusedError):  # It is being confirmed already.
                await self._nova.confirm(move.instance)
                return
        was_asked = migration.phase == MovePhase.MIGRATING
        if ending := ending_of(server, move.source, age, deadline, was_asked=was_asked):
            if ending.phase == MovePhase.FAILED and plan.owner != Owner.DESCHEDULER:
                ending = ending._replace(
                    message=f"{await self._why(migration, ending)} {ending.message}"
                )
                if server and server.status == "ERROR":  # The next VM might fare no better.
                    text = f"The move of {move.instance} left it in ERROR. {ending.message}"
                    await self._tools.send(ChangePlan(plan.name, PlanPhase.STOPPED, cut(text)))
            await self.change(migration, ending)
        elif server and is_busy(server) and not was_asked:
            await self.change(migration, Ending(MovePhase.MIGRATING, "Nova is migrating it."))

    async def change(self, migration: Migration, ending: Ending) -> bool:
        phase, message, host = ending
        which = migration.plan, migration.number, migration.move.instance
        change = ChangeMigration(*which, migration.phase, phase, cut(message), host)
        if (applied := await self._tools.send(change)) and not phase.is_active:
            self._tools.metrics.ended.labels(phase.lower()).inc()
            say = log.warning if phase == MovePhase.FAILED else log.info
            say(f"migration {phase.lower()}", migration=migration.name, explanation=message)
        return applied

    async def _why(self, migration: Migration, ending: Ending) -> str:
        instance = migration.move.instance
        try:
            if not ending.host:
                if migration.move.method == Method.COLD:
                    return "It missed its deadline. If it still arrives, confirm it in Nova."
                aborted = await self._nova.abort(instance)
                return f"It missed its deadline{', and Nova was told to abort it' * aborted}."
            if migration.phase == MovePhase.STARTING:
                return "Nova may never have been asked, as the call or its controller was cut off."
            return await self._nova.why_it_failed(instance)
        except UnavailableError as error:
            return f"It failed or missed its deadline, and then: {error}."


def _obstacle(server: ServerInDetail | None, migration: Migration) -> str:
    move = migration.move
    if server is None:
        return GONE
    if server.host != move.source:
        return f"It is on {server.host or 'no host'}."
    if is_busy(server):
        return f"Nova is still busy with it: {server.task_state or server.status}."
    movable = {"ACTIVE", STOPPED if move.method == Method.COLD else "PAUSED"}
    return "" if server.status in movable else f"Its status is {server.status}."
