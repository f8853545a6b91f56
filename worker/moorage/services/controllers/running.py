"""Running the controllers: look at the replica, and send what they propose to the leader."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from moorage.client.client import Client, NoAnswerError
from moorage.client.over_broker import BrokerTransport
from moorage.clients.kubernetes.login import check_cluster
from moorage.engine.state import State
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.model.proposals import Proposal
from moorage.services.controllers.base import Controller, Proposed
from moorage.services.controllers.capacity import CapacityCollector, CapacityController
from moorage.services.controllers.commitments import (
    CommitmentController,
    OversubscriptionController,
    UsageController,
)
from moorage.services.controllers.failover import FailoverController, FailoverPolicyController
from moorage.services.controllers.limes import LimesSync
from moorage.services.controllers.moves.expiry import PlanExpiryController
from moorage.services.controllers.moves.metrics import PlanMetrics
from moorage.services.controllers.relocation import RelocationController
from moorage.services.probing import keep_probing
from moorage.services.process import Process
from moorage.services.replica.working_copy import copy_of
from moorage.services.runtime.logs import log
from moorage.services.runtime.tasks import race
from moorage.settings.controllers import ControllerSettings
from moorage.settings.kubernetes import ClusterSettings
from moorage.settings.liquid import LiquidSettings
from moorage.settings.nova import OpenStackSettings
from moorage.wire.events.lifecycle import dump_event

PART = "controllers"
_TICK_SECONDS = 0.25
_DEADLINE_SECONDS = 20


class Controllers:
    def __init__(
        self,
        process: Process,
        settings: ControllerSettings,
        liquid: LiquidSettings,
        cluster: ClusterSettings,
        openstack: OpenStackSettings,
    ) -> None:
        self._process = process
        self._copy = copy_of(process.replica)
        transport = BrokerTransport(process.broker)
        self._client = Client(transport, scope=process.scope, timeout=_DEADLINE_SECONDS)
        metrics = process.metrics
        metrics.registry.register(
            CapacityCollector(lambda: process.replica.state, process.clock.now)
        )
        self._proposed = metrics.counter(
            "controller_proposals", "Changes that a controller asked for.", "controller", "outcome"
        )
        self._controllers: list[Controller] = [
            CommitmentController(),
            UsageController(),
            CapacityController(settings),
            OversubscriptionController(settings, metrics),
            RelocationController(),
            PlanExpiryController(process.clock.now),
            FailoverPolicyController(settings),
            FailoverController(settings, metrics),
        ]
        self._plan_metrics = PlanMetrics(process)
        self._seen = dict.fromkeys(self._controllers, -1)
        self._beside = list(self._with_other_systems(settings, liquid, cluster, openstack))
        if process.broker.shared:
            self._beside.append(partial(keep_probing, process, transport, "proposals"))

    def _with_other_systems(
        self,
        settings: ControllerSettings,
        liquid: LiquidSettings,
        cluster: ClusterSettings,
        openstack: OpenStackSettings,
    ) -> Iterator[Callable[[], Coroutine[Any, Any, None]]]:
        """The controllers that call other systems, each imported only if that is configured."""
        process = self._process
        if settings.limes_url:
            yield LimesSync(process, settings, liquid, self._send).run
        if cluster.named:
            from moorage.services.controllers.binder import Binder
            from moorage.services.controllers.workloads import Machines, Pods

            check_cluster(cluster)
            for workload in (Pods(settings.scheduler_names), Machines()):
                yield Binder(process, self._client, cluster, workload).run
        if openstack.named:
            from moorage.clients.openstack.moves import NovaMoves
            from moorage.services.controllers.moves.running import run_moves

            nova = NovaMoves(openstack.openstack_cloud)
            yield partial(run_moves, process, settings, nova, self._plan_metrics, self._send)
        elif settings.disable_descheduler_dry_run or settings.rebalance_goal:
            who = "rebalance_goal" if settings.rebalance_goal else "the descheduler"
            raise InvalidInputError(f"{who} needs Nova; give --openstack or --openstack-cloud")

    async def run(self) -> None:
        async with self._client:
            await race(
                self._process.keep_running(PART, self._loop), *(run() for run in self._beside)
            )

    async def _loop(self) -> None:
        await self._process.clock.known.wait()
        replica, seen = self._process.replica, -1
        while True:
            self._process.health.recover(PART)
            moved, seen = replica.state.seq != seen, replica.state.seq
            for controller in self._controllers:
                await self._turn(controller)
            # The first change after a quiet spell is acted on at once. Later ones are gathered
            # for a tick, because each turn copies the state.
            if moved:
                await asyncio.sleep(_TICK_SECONDS)
            else:
                await replica.wait_for_change(seen, _TICK_SECONDS)

    async def _turn(self, controller: Controller) -> None:
        live, now = self._process.replica.state, round(self._process.clock.now(), 3)
        moved = live.seq != self._seen[controller] and controller.may_run(now)
        if not (moved or controller.must_run(now)) or not controller.has_work(live):
            return
        self._seen[controller] = live.seq
        try:
            for proposal in await self._copy.use(partial(self._propose, controller)):
                await self._send(controller.name, proposal)
        except NoAnswerError as error:  # The workers are at fault, so we stay ready.
            log.warning("a proposal got no answer", controller=controller.name, error=str(error))
            controller.start_over()
        except UnavailableError:
            controller.start_over()
            raise
        except Exception:  # noqa: BLE001 - In `up`, it would otherwise stop placement.
            log.exception("a controller hit a fault of ours", controller=controller.name)
            self._process.metrics.faults.labels(PART).inc()

    def _propose(self, controller: Controller, state: State) -> Sequence[Proposed]:
        # A partly loaded inventory would look as if hosts and VMs had gone.
        inventories = [source for source in state.sources.values() if source.inventory]
        if any(source.observed_at is None for source in inventories):
            return []
        return controller.turn(state, self._copy.revisions, round(self._process.clock.now(), 3))

    async def _send(self, sender: str, proposal: Proposed) -> bool:
        """Whether it was applied."""
        if isinstance(proposal, Proposal):
            deadline = round(self._process.clock.now() + _DEADLINE_SECONDS, 3)
            proposal = replace(proposal, deadline=deadline)
        receipt = await self._client.send(dump_event(proposal))
        self._proposed.labels(sender, receipt.outcome).inc()
        return receipt.outcome == "applied"
