"""VMs joining and leaving failover reservations. The leader and the controller both use this."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.state import State
from moorage.model.decision import Cause, DeclinedError, UndecidedError
from moorage.model.ledger.reservation import Condition, Failover, Hold
from moorage.model.policy import GENERAL_PIPELINE
from moorage.model.proposals import AcknowledgeFailover, JoinFailover
from moorage.model.request import Intent, Options, Request
from moorage.model.resources import Resources
from moorage.model.text import count_text, list_text
from moorage.reservations.failover.sharing import Sharing
from moorage.reservations.overbooking import MakeView
from moorage.reservations.running import Running, as_running, location, profile_of, running_vms
from moorage.reservations.transaction import Transaction
from moorage.reservations.trials import claim_on, commit_view, trial, warnings_of, why_no_host

HANA_PIPELINE = "kvm-hana-bin-packing"
LOCKED = Options(read_only=True, lock_reservations=True)


def request_for(
    state: State,
    vm: Running,
    intent: Intent,
    size: Resources | None = None,
    group: str = "",
    options: Options = LOCKED,
) -> Request:
    """The request for any run about a VM's cover, with the VM's flavor and project."""
    profile = profile_of(state, state.vms[vm.name], size or vm.size)
    shipped = HANA_PIPELINE if profile.demand.hana else GENERAL_PIPELINE
    return Request.of(
        vm.name,
        profile,
        project=vm.project,
        zone=vm.zone,
        intent=intent,
        domain_name=state.domain_name(vm.project),
        resource_group=group,
        source_host=vm.host,
        ignore_hosts=(vm.host,),
        pipeline=state.default_pipeline or shipped,
        options=options,
    )


def cover_of(state: State, instance: str) -> int:
    return sum(one.ready for one in state.index.failovers_of_vm[instance].values())


def join(tx: Transaction, event: JoinFailover, sharing: Sharing) -> str:
    """Raises DeclinedError, after which the caller must roll back."""
    state = tx.state
    vm = as_running(state, state.vms.get(event.instance))
    if vm is None or cover_of(state, vm.name) >= event.needed:
        raise DeclinedError(Cause.OUTDATED, f"{event.instance} is gone, or has its cover.")
    failover, view = state.reservations.get(event.reservation), None
    if failover is None:
        failover, view = _new(tx, event, vm)
    if not isinstance(failover, Failover) or not can_take(failover, vm):
        raise DeclinedError(Cause.OUTDATED, f"{event.reservation} cannot take {vm.name}.")
    if breach := sharing.breach_on_joining(failover, vm.name, vm.host):
        raise DeclinedError(Cause.OUTDATED, f"{vm.name} may not join {failover.name}: {breach}.")
    _store(tx, failover, {**failover.protected, vm.name: vm.host}, "vm_joined", view)
    evaluation = _evacuation(tx, vm, failover.host)
    if not len(evaluation.survivors):
        refusal = why_no_host(evaluation)[1]
        raise DeclinedError(Cause.NO_ROOM, f"{vm.name} could not be evacuated there. {refusal}")
    if not _has_the_rest(tx, failover, evaluation):
        text = f"{failover.name} lacks the disk, devices or pinned CPUs that {vm.name} needs."
        raise DeclinedError(Cause.NO_ROOM, text)
    warnings = _complete(tx, failover.name, evaluation)
    return " ".join([f"{vm.name} is covered by {failover.name} on {failover.host}.", *warnings])


def can_take(failover: Failover, vm: Running) -> bool:
    usable = failover.ready and failover.host != "" and vm.name not in failover.protected
    return usable and failover.size.covers(vm.size)


def prune(tx: Transaction, names: Iterable[str], sharing: Sharing) -> None:
    """Remove members that moved, grew or went, then unsafe ones, and delete what is left empty."""
    state = tx.state
    names = [name for name in names if isinstance(state.reservations.get(name), Failover)]
    for failover in _stored(state, names):
        staying = {vm: on for vm, on in failover.protected.items() if _stays(state, failover, vm)}
        _store(tx, failover, staying, "vm_gone")
    for failover in _stored(state, names):
        trimmed, breach = failover, sharing.breach(failover)
        for instance in sorted(failover.protected) if breach else ():
            trimmed = replace(trimmed, protected=_without(trimmed, {instance}))
            # The last offender is the likeliest, and checking it first keeps this linear.
            suspects = [breach.instance] if breach and breach.instance != instance else []
            if not (breach := sharing.breach(trimmed, suspects) or sharing.breach(trimmed)):
                break
        _store(tx, failover, trimmed.protected, "unsafe")


def follow_member(tx: Transaction, instance: str, ended: Collection[Hold]) -> None:
    """Remove the VM if it moved, grew or was deleted. `ended` has its holds that just ended."""
    state = tx.state
    here = location(state, instance)
    evacuated = all(hold.intent == Intent.EVACUATE for hold in ended)
    for _, failover in sorted(state.index.failovers_of_vm[instance].items()):
        if _stays(state, failover, instance):
            continue
        if here == failover.host and evacuated:
            tx.delete(failover, "spent")
        else:
            _store(tx, failover, _without(failover, {instance}), "vm_moved" if here else "vm_gone")


def failing_members(tx: Transaction, failover: Failover, members: Iterable[str]) -> list[str]:
    """The members that could not be evacuated into the reservation. Raises UndecidedError."""
    state, failing = tx.state, []
    if failover.host in state.absent_hosts:
        raise UndecidedError(f"Host {failover.host} is missing from the inventory.")
    can_evacuate: dict[object, bool] = {}
    for instance in sorted(members):
        if vm := as_running(state, state.vms.get(instance)):
            held = instance if state.index.holds_of[instance] else None
            needs = request_for(state, vm, Intent.EVACUATE).demand.resources
            alike = (vm.flavor, vm.size, needs, vm.project, vm.zone, vm.host == failover.host, held)
            if alike not in can_evacuate:
                # Spare room on the host may be taken at any time, so it proves nothing.
                fits = failover.size.covers(vm.size) and failover.host != ""
                evaluation = _evacuation(tx, vm, failover.host) if fits else None
                can_evacuate[alike] = (
                    evaluation is not None
                    and len(evaluation.survivors) > 0
                    and _has_the_rest(tx, failover, evaluation)
                )
            if not can_evacuate[alike]:
                failing.append(instance)
    return failing


def acknowledge(tx: Transaction, event: AcknowledgeFailover) -> str:
    failover = tx.state.reservations.get(event.reservation)
    if not isinstance(failover, Failover) or failover.last_changed != event.last_changed:
        raise DeclinedError(Cause.OUTDATED, f"{event.reservation} has changed since the check.")
    if failing := failing_members(tx, failover, failover.protected.keys() & event.failing):
        _store(tx, failover, _without(failover, set(failing)), "cannot_evacuate")
        return f"{list_text(failing)} could not be evacuated into {failover.name}, and left it."
    tx.put(replace(failover, acknowledged_at=tx.now), "revalidated")
    members = list(running_vms(tx.state, filter(None, map(tx.state.vms.get, failover.protected))))
    if members and failover.claim is None and tx.state.is_described(failover.host):
        largest = max(members, key=lambda vm: (vm.size.memory, vm.name))
        _complete(tx, failover.name, _evacuation(tx, largest, failover.host))
    return f"{failover.name} is valid for its {count_text(len(failover.protected), 'VM')}."


def _new(tx: Transaction, event: JoinFailover, vm: Running) -> tuple[Failover, MakeView]:
    """The new reservation, and the view in which it must fit."""
    # The run below hides the VM's own holds, but the reservation must not take their room.
    if any(event.host in hold.hosts for hold in tx.state.index.holds_of[vm.name].values()):
        raise DeclinedError(Cause.OUTDATED, f"{vm.name} is on its way to {event.host}.")
    request = request_for(tx.state, vm, Intent.RESERVE_FOR_FAILOVER, event.size, event.group)
    evaluation = trial(tx.state, request, tx.now, weigh=False, only=event.host)
    if not len(evaluation.survivors):
        raise DeclinedError(Cause.NO_ROOM, why_no_host(evaluation)[1])
    failover = Failover(
        name=event.reservation,
        size=event.size,
        target_host=event.host,
        host=event.host,
        zone=vm.zone,
        start=tx.now,
        condition=Condition("True", "ReservationActive", since=tx.now),
        group=event.group,
        claim=claim_on(evaluation, event.host),
    )
    return failover, commit_view(evaluation)


def _evacuation(tx: Transaction, vm: Running, host: str) -> Evaluation:
    request = request_for(tx.state, vm, Intent.EVACUATE)
    return trial(tx.state, request, tx.now, weigh=False, only=host)


def _has_the_rest(tx: Transaction, failover: Failover, evacuation: Evaluation) -> bool:
    """Whether the reservation's own claim is enough for the VM. One without a claim gets it."""
    if failover.claim is None or not tx.state.is_described(failover.host):
        return True
    needed = claim_on(evacuation, failover.host)
    return needed is None or failover.claim.covers(needed)


def _complete(tx: Transaction, name: str, evacuation: Evaluation) -> list[str]:
    """Give a reservation that predates its host's providers a claim. Returns what is unchecked."""
    failover = tx.state.reservations[name]
    claim, condition = failover.claim, failover.condition
    warnings = warnings_of(evacuation, [failover.host])
    if claim is None and len(evacuation.survivors):
        claim = claim_on(evacuation, failover.host)
    if condition and (warnings or claim != failover.claim):
        condition = condition._replace(message=" ".join(warnings))
    # The evacuation's run has just found this room, with the reservation itself left out.
    tx.put_unchecked(replace(failover, claim=claim, condition=condition), "claimed")
    return warnings


def _stays(state: State, failover: Failover, instance: str) -> bool:
    vm, host = state.vms.get(instance), failover.protected[instance]
    if vm and vm.size and not failover.size.covers(vm.size):
        return False
    if here := location(state, instance):
        return here == host
    # The VM is on no host. It keeps its cover while it moves, or if its host has disappeared.
    is_lost = host in state.absent_hosts or (instance in state.vms and host not in state.hosts)
    return bool(state.index.holds_of[instance]) or is_lost


def _stored(state: State, names: Iterable[str]) -> list[Failover]:
    return [one for one in map(state.reservations.get, names) if isinstance(one, Failover)]


def _without(failover: Failover, instances: Collection[str]) -> dict[str, str]:
    return {vm: host for vm, host in failover.protected.items() if vm not in instances}


def _store(
    tx: Transaction,
    failover: Failover,
    members: Mapping[str, str],
    reason: str,
    view: MakeView | None = None,
) -> None:
    if not members:
        tx.delete(failover, reason)
    elif members != failover.protected:
        changed = replace(failover, protected=members, last_changed=tx.now, acknowledged_at=None)
        tx.put(changed, reason, view)
