"""Keeping the VMs of the named flavors covered."""

import secrets

from moorage.engine.state import State
from moorage.model.events import ObjectApplied
from moorage.model.inventory.host import Host
from moorage.model.ledger.reservation import Reservation
from moorage.model.ledger.vm import Vm
from moorage.model.proposals import Proposal
from moorage.reservations.failover.cycle import plan_cycle
from moorage.reservations.failover.policy import CoverPolicy, as_knowledge, published_policy
from moorage.services.controllers.base import Controller
from moorage.services.runtime.logs import log
from moorage.services.runtime.metrics import Metrics
from moorage.settings.controllers import ControllerSettings

_IDLE_SECONDS = 300
_BACKLOG_SECONDS = 60
_HOPELESS_FAILURES = 99
_PUBLISH_SECONDS = 30


class FailoverPolicyController(Controller):
    """Puts the requirements into the state, so that the visualiser can tell who lacks cover."""

    name = "failover-policy"

    def __init__(self, settings: ControllerSettings) -> None:
        super().__init__((), _PUBLISH_SECONDS, _PUBLISH_SECONDS)
        wanted = settings.flavor_failover_requirements
        self._policy = CoverPolicy(wanted, bool(wanted) and settings.use_flavor_group_resources)

    def has_work(self, state: State) -> bool:
        return bool(state.hosts) and published_policy(state) != self._policy

    def propose(self, state: State, now: float) -> list[ObjectApplied]:  # noqa: ARG002
        return [ObjectApplied(as_knowledge(self._policy))]


class FailoverController(Controller):
    name = "failover"

    def __init__(self, settings: ControllerSettings, metrics: Metrics) -> None:
        least = settings.failover_min_interval
        most = max(min(_IDLE_SECONDS, settings.failover_revalidation_interval), least)
        super().__init__((Vm.kind, Host.kind, Reservation.kind), least, most)
        self._policy = CoverPolicy(
            settings.flavor_failover_requirements,
            settings.use_flavor_group_resources,
            settings.limit_one_new_reservation_per_hypervisor,
            settings.failover_vms_per_cycle,
            settings.failover_revalidation_interval,
        )
        self._cycles = 0
        self._lacking = 0
        self._vms = metrics.gauge("failover_vms", "VMs that need failover cover.", "cover")

    def has_work(self, state: State) -> bool:
        return bool(self._policy.requirements and state.hosts)

    def propose(self, state: State, now: float) -> list[Proposal]:
        self._cycles += 1
        # Sometimes start at a random VM, so that large VMs that fit nowhere starve no others.
        offset = secrets.randbits(32) if self._cycles % 3 == 0 else 0
        cycle = plan_cycle(state, self._policy, now, offset)
        self._vms.labels("full").set(cycle.required - cycle.lacking)
        self._vms.labels("lacking").set(cycle.lacking)
        if cycle.refusals and cycle.lacking != self._lacking:
            instance, why = next(iter(cycle.refusals.items()))
            log.warning("VMs lack cover", count=cycle.lacking, instance=instance, explanation=why)
        self._lacking = cycle.lacking
        if cycle.unserved and len(cycle.refusals) <= _HOPELESS_FAILURES:
            self.pause = min(max(_BACKLOG_SECONDS, self.least), self.most)
        return cycle.proposals
