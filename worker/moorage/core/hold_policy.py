"""What a decision changes in the ledger, which depends on its domain."""

from moorage.engine.state import State
from moorage.model.decision import Decision, Outcome
from moorage.model.domain import DOMAINS, NOVA, PODS
from moorage.model.events import Event, Landed, ObjectApplied
from moorage.model.inventory.cluster import Pod
from moorage.model.request import Request
from moorage.model.text import rfc3339
from moorage.reservations.commitments.occupancy import classify, enter_slot
from moorage.reservations.lifecycle.holds import check_unheld, holds_of, kept_holds, take_holds
from moorage.reservations.lifecycle.phases import deleted_at
from moorage.reservations.lifecycle.pod_holds import hold_of_pod, take_pod_hold
from moorage.reservations.transaction import Transaction


class HoldPolicy:
    """The base class serves the domains that hold nothing."""

    def held_hosts(self, state: State, request: Request, now: float) -> tuple[str, ...]:
        """Where a repeated request holds room already. Those hosts go first."""
        return ()

    def record(
        self, tx: Transaction, request: Request, decision: Decision, held_hosts: tuple[str, ...]
    ) -> Decision:
        """Make the decision's changes, and return it with `held`. Raises OverbookingError."""
        return decision

    def arrival(self, request: Request, host: str) -> Event | None:
        """The event that would report the request's subject as running on its held host."""
        return None


class VmHoldPolicy(HoldPolicy):
    def held_hosts(self, state: State, request: Request, now: float) -> tuple[str, ...]:
        return tuple([hold.target_host for hold in kept_holds(state, request, now)])

    def record(
        self, tx: Transaction, request: Request, decision: Decision, held_hosts: tuple[str, ...]
    ) -> Decision:
        group = request.demand.hardware_version
        cr_slot = classify(tx.state, request, decision, tx.now) if group else ""
        take_holds(tx, request, decision, held_hosts)
        if decision.outcome != Outcome.PLACED:
            return decision._replace(cr_slot=cr_slot) if cr_slot else decision
        if request.options.skip_inflight:
            check_unheld(tx, request, decision)
        if group and (request.project, group) in tx.state.index.slot_room:
            enter_slot(tx, request, decision.hosts[0])
        warnings = decision.warnings
        if request.options.loosens_capacity:
            warnings += (
                "Nothing is held, because the request's options loosen the capacity check.",
            )
        if (at := deleted_at(tx, request.instance)) is not None:
            warnings += (
                (
                    f"{request.instance} was deleted at {rfc3339(at)}. For a day, its holds are "
                    "dropped and its landings ignored; give a new VM a new id."
                ),
            )
        holds = holds_of(tx.state, request.instance) if request.touches_holds else []
        held = tuple([hold.target_host for hold in holds])
        return decision._replace(warnings=warnings, held=held, cr_slot=cr_slot)

    def arrival(self, request: Request, host: str) -> Event:
        return Landed(request.instance, host)


class PodHoldPolicy(HoldPolicy):
    def held_hosts(self, state: State, request: Request, now: float) -> tuple[str, ...]:
        hold = hold_of_pod(state, request.needs.key)
        return (hold.target_host,) if hold and hold.uid == request.needs.uid else ()

    def record(
        self, tx: Transaction, request: Request, decision: Decision, held_hosts: tuple[str, ...]
    ) -> Decision:
        take_pod_hold(tx, request, decision)
        held = self.held_hosts(tx.state, request, tx.now) if request.touches_holds else ()
        return decision._replace(held=held)

    def arrival(self, request: Request, host: str) -> Event:
        needs = request.needs
        return ObjectApplied(Pod(needs.key, needs.uid, host, needs.requests))


HOLD_POLICIES = dict.fromkeys(DOMAINS, HoldPolicy()) | {
    NOVA.name: VmHoldPolicy(),
    PODS.name: PodHoldPolicy(),
}
