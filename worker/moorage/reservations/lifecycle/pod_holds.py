"""A pod's hold: taken with its decision, and gone once the pod is seen bound."""

from collections.abc import Iterable
from fractions import Fraction

from moorage.engine.domains.cluster import BOUND_PODS
from moorage.engine.state import State
from moorage.model.decision import Check, Decision, Outcome
from moorage.model.inventory.cluster import Pod, PodHold, pod_hold_name
from moorage.model.ledger.reservation import HoldEnd
from moorage.model.request import Request
from moorage.model.resources import Resources
from moorage.reservations.transaction import Transaction


def hold_of_pod(state: State, pod: str) -> PodHold | None:
    hold = state.reservations.get(pod_hold_name(pod))
    return hold if isinstance(hold, PodHold) else None


def take_pod_hold(tx: Transaction, request: Request, decision: Decision) -> None:
    """A refusal leaves an earlier hold alone, as a Binding may be on its way."""
    if not (request.touches_holds and decision.outcome == Outcome.PLACED):
        return
    needs = request.needs
    cpu = Fraction(needs.requests.get("cpu", 0), 1000)
    hold = PodHold(
        name=pod_hold_name(needs.key),
        size=Resources(cpu, needs.requests.get("memory", 0)),
        target_host=decision.hosts[0],
        start=tx.now,
        end=round(tx.now + tx.state.policy.hold_seconds, 3),
        instance=request.instance,
        namespace=needs.namespace,
        pod=needs.name,
        uid=needs.uid,
        requests=needs.requests,
        request_id=request.request_id,
    )
    if Check.CAPACITY in decision.exempt:
        tx.put_unchecked(hold, "placed")
    else:
        tx.put(hold, "placed")


def end_pod_holds(tx: Transaction, holds: Iterable[PodHold], end: HoldEnd) -> None:
    for hold in holds:
        tx.delete(hold, end)


def confirm_pod(tx: Transaction, pod: Pod) -> None:
    """End the hold of a bound pod. A pod with another uid is an earlier one of that name."""
    if pod.node and (hold := hold_of_pod(tx.state, pod.name)) and hold.uid in {"", pod.uid}:
        end_pod_holds(tx, [hold], HoldEnd.CONFIRMED)


def expired_pod_holds(state: State, now: float) -> list[PodHold]:
    """No hold expires while we cannot see whether its pod was bound."""
    source = state.sources.get(BOUND_PODS.name)
    return [] if source and source.failing_since is not None else state.index.pod_expiries.due(now)
