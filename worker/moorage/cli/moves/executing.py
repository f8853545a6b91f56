"""Asking the running system for a plan, and handing that to its controllers."""

import secrets
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from moorage.cli.command import Exit
from moorage.cli.live import open_api, say_freshness
from moorage.cli.moves.following import follow, send_event
from moorage.cli.output import complain, print_json, say
from moorage.model.analysis.moves import UNNAMED_LOAD, Goal, Method, Question
from moorage.model.errors import InvalidInputError
from moorage.model.migration import MigrationPlan, PlannedMove, PlanPhase, check_reason
from moorage.model.proposals import SubmitPlan
from moorage.model.resources import MIB, Resources
from moorage.model.text import count_text, list_text
from moorage.settings.connection import ApiSettings, ScopeSettings, ServerSettings
from moorage.settings.moves import MoveSettings
from moorage.wire.fields import Json

Execute = Annotated[bool, typer.Option("--execute", help="Show the plan, ask, and carry it out.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="With --execute: do not ask.")]
Wait = Annotated[bool, typer.Option("--wait", help="With --execute: follow it until it ends.")]
Reason = Annotated[str, typer.Option(help="With --execute: why. Nova shows it for drained hosts.")]
_DEADLINE_SECONDS = 60


@dataclass(frozen=True)
class Execution:
    servers: ServerSettings
    api: ApiSettings
    scope: ScopeSettings
    execute: bool
    yes: bool
    wait: bool
    as_json: bool

    def check(self, fleet: Path | None, reason: str) -> None:
        check_reason(reason, "--reason")
        if self.execute and fleet:
            raise InvalidInputError(f"--execute is for a running system, and not for {fleet}")
        if not self.execute and (self.yes or self.wait):
            raise InvalidInputError("--yes and --wait need --execute")
        if self.execute and self.as_json and not self.yes:
            raise InvalidInputError("--execute with --json needs --yes, as it shows no plan first")
        if fleet and not self.as_json:
            # The file may come from MOORAGE_FLEET, while the user meant the running system.
            say((f"Going by {fleet} alone, and not by a running system.", "dim"))

    async def ask(self, route: str, **query: Any) -> Json:
        async with open_api(
            self.servers, self.api, self.scope, needs_broker=False, is_slow=True, quiet=True
        ) as web:
            answer: Json = await web.request("GET", route, **query)
            # A plan that is printed has these warnings among its own.
            await say_freshness(web, warns=self.as_json or "warnings" not in answer)
        return answer

    def leave(self, answer: Json, status: Exit) -> Exit:
        if self.as_json:
            print_json(answer)
        return status

    def refuse(self, answer: Json, advice: str) -> Exit:
        complain(f"error: nothing was changed; {advice}")
        return self.leave(answer, Exit.DOES_NOT_FIT)

    async def carry_out(
        self,
        answer: Json,
        moves: list[Json],
        question: Question,
        settings: MoveSettings,
        reason: str = "",
    ) -> Exit:
        planned = tuple(_planned(m) for m in moves if not m["instance"].startswith(UNNAMED_LOAD))
        if not (self.yes or _is_confirmed(question, planned)):
            return self.refuse(answer, "answer y, or give --yes")
        name = f"{question.goal}-{secrets.token_hex(3)}"
        plan = MigrationPlan(name, question, settings.limits(), reason=reason)
        async with open_api(self.servers, self.api, self.scope, quiet=True) as web:
            now = (await web.request("GET", "plans"))["now"]
            text = await send_event(
                web, SubmitPlan(plan, planned, deadline=now + _DEADLINE_SECONDS)
            )
            if not self.as_json:
                say(text)
            shown = await follow(web, name, to_the_end=self.wait, quiet=self.as_json)
        phase = PlanPhase(shown["plan"]["status"]["phase"])
        status = (
            Exit.DONE if phase in {PlanPhase.SUCCEEDED, PlanPhase.RUNNING} else Exit.DOES_NOT_FIT
        )
        own = {"plan": shown["plan"], "migrations": shown["migrations"]}
        return self.leave(answer | own, Exit.BROKEN if phase == PlanPhase.PENDING else status)


def _planned(move: Json) -> PlannedMove:
    size = Resources(move["vcpus"], move["memory_mb"] * MIB)
    hosts = move["source"], move["destination"]
    method, reason = Method(move.get("method", Method.LIVE)), move.get("reason", "")
    return PlannedMove(move["instance"], *hosts, size, method, reason, move.get("staying_mb"))


def _is_confirmed(question: Question, moves: tuple[PlannedMove, ...]) -> bool:
    text = f"igrate {count_text(len(moves), 'VM')}"
    if cold := sum(move.method == Method.COLD for move in moves):
        text += f", {cold:,} of them cold"
    lead = f"Disable {list_text(question.hosts, 3)} and m" if question.goal == Goal.DRAIN else "M"
    say((f"{lead}{text}? [y/N]", "bold"))
    sys.stdout.flush()
    return sys.stdin.readline().strip().lower() in {"y", "yes"}
