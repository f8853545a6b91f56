"""Runs the controllers that call Nova."""

from collections.abc import Awaitable, Callable

from moorage.clients.openstack.moves import NovaMoves
from moorage.model.proposals import Proposal
from moorage.services.controllers.moves.base import Tools
from moorage.services.controllers.moves.descheduler import Descheduler
from moorage.services.controllers.moves.executor import Executor
from moorage.services.controllers.moves.metrics import PlanMetrics
from moorage.services.controllers.moves.schedule import Schedule
from moorage.services.process import Process
from moorage.services.runtime.tasks import race
from moorage.settings.controllers import ControllerSettings


async def run_moves(
    process: Process,
    settings: ControllerSettings,
    nova: NovaMoves,
    metrics: PlanMetrics,
    send: Callable[[str, Proposal], Awaitable[bool]],
) -> None:
    tools = Tools("executor", process, nova, metrics, send)
    runs = [Executor(tools).run(), Descheduler(tools.named("descheduler"), settings).run()]
    if question := settings.scheduled_question():
        runs.append(Schedule(tools.named("schedule"), settings, question).run())
    try:
        await race(*runs)
    finally:
        nova.close()
