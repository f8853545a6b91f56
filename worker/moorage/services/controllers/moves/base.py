"""What these controllers share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from moorage.clients.openstack.moves import NovaMoves
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.proposals import Proposal
from moorage.services.controllers.moves.metrics import PlanMetrics
from moorage.services.process import Process
from moorage.services.runtime.logs import log
from moorage.wire import limits


@dataclass(frozen=True)
class Tools:
    name: str  # Of the controller.
    process: Process
    nova: NovaMoves
    metrics: PlanMetrics
    sender: Callable[[str, Proposal], Awaitable[bool]]

    def named(self, name: str) -> "Tools":
        return replace(self, name=name)

    def now(self) -> float:
        return self.process.clock.now()

    async def send(self, proposal: Proposal) -> bool:
        """Whether the leader applied it."""
        return await self.sender(self.name, proposal)

    async def guarded(self, work: Awaitable[object]) -> None:
        """Any exception is caught, because in `up` it would otherwise stop placement."""
        try:
            await work
        except (UnavailableError, InvalidInputError) as error:
            log.warning("a controller gives up this round", controller=self.name, error=str(error))
            self.process.metrics.faults.labels(self.name).inc()
        except Exception:  # noqa: BLE001
            log.exception("a controller hit a fault of ours", controller=self.name)
            self.process.metrics.faults.labels(self.name).inc()


def cut(message: str) -> str:
    return message[: limits.TEXT_LENGTH]
