"""Moves VMs and reservations on a copy of the state, so that each move sees the earlier ones."""

from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from moorage.core.decide import evaluate
from moorage.core.drain.occupants import Occupant
from moorage.engine.context import NOT_CHECKED
from moorage.engine.filters.health import StatusConditions
from moorage.engine.objects.free import fits
from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.state import State
from moorage.model.analysis.drain import Move, Question
from moorage.model.decision import Check, Outcome
from moorage.model.ledger.claim import Claim
from moorage.model.ledger.reservation import Failover, Reservation, Slot
from moorage.model.ledger.vm import Vm
from moorage.model.objects import AnyChange, Change, Object
from moorage.model.request import Destination, Intent, Options, Request
from moorage.model.resources import Resources
from moorage.model.text import size_text
from moorage.reservations.running import profile_of
from moorage.reservations.trials import claim_on

FORCED = "It is in an affinity group, so its move must be forced."
_MAX_HOSTS_FOR_GROUP = 20


class _Answer(NamedTuple):
    hosts: Collection[str]
    explanation: str
    unchecked: tuple[str, ...] = ()
    evaluation: Evaluation | None = None

    @property
    def host(self) -> str | None:
        return next(iter(self.hosts), None)

    @property
    def claim(self) -> Claim | None:
        return claim_on(self.evaluation, self.host) if self.evaluation and self.host else None


def put(state: State, obj: Object) -> Change:
    state.apply(change := Change(state.get(obj.kind, obj.name), obj))
    return change


def delete(state: State, obj: Object) -> Change:
    state.apply(change := Change(obj, None))
    return change


def total_size(occupants: Collection[Occupant]) -> Resources:
    return Resources(*map(sum, zip(*(one.request.demand.size for one in occupants), strict=True)))


class Mover:
    def __init__(self, state: State, question: Question, hosts: frozenset[str], now: float) -> None:
        self._state = state
        self._question = question
        self._hosts = hosts
        self._now = now

    def move_vms(self, affinity_set: list[Occupant]) -> list[Move]:
        if len(affinity_set) > 1:
            answers = self._move_together(affinity_set)
        else:
            answers = [self._decide(affinity_set[0].request)]
            self._land(affinity_set[0].request, answers[0])
        moves = []
        for (request, assumed), answer in zip(affinity_set, answers, strict=True):
            forced = [FORCED] * bool(answer.host and request.policy == Check.AFFINITY)
            moves.append(
                Move(
                    request.instance,
                    request.source_host,
                    answer.host,
                    request.demand.size,
                    request.project,
                    answer.explanation,
                    (*assumed, *forced, *answer.unchecked),
                )
            )
        return moves

    def move_reservation(self, reservation: Slot | Failover, size: Resources) -> Move:
        """Move a reservation. `size` is what it still blocks, as a slot's VMs have moved."""
        state = self._state
        source = next(host for host in reservation.hosts if host in self._hosts)
        slot = reservation if isinstance(reservation, Slot) else None
        protected = reservation.protected if isinstance(reservation, Failover) else ()
        # A failover reservation needs what its largest VM does.
        members = [state.vms[name] for name in sorted(protected) if name in state.vms]
        like = max(members, key=lambda vm: vm.size.memory if vm.size else 0, default=Vm(""))
        profile = profile_of(state, Vm("", flavor=slot.flavor) if slot else like, size)
        request = Request.of(
            reservation.name,
            replace(profile, hints=()),
            project=slot.project if slot else "",
            # A commitment stays in its zone, even if VMs may leave it.
            zone=reservation.zone or state.hosts[source].zone,
            intent=Intent.RESERVE_FOR_COMMITTED_RESOURCE if slot else Intent.RESERVE_FOR_FAILOVER,
            ignore_hosts=tuple(host for vm in protected for host in state.hosts_running(vm)),
            pipeline=self._question.pipeline
            or (state.pipeline_for(state.policy.slot_pipeline(slot.group)) if slot else ""),
            options=Options(max_candidates=1),
        )
        answer, name = self._decide(request), reservation.name
        if host := answer.host:
            put(
                state,
                Reservation(name=name, type="Moved", size=size, host=host, claim=answer.claim),
            )
        commitment = slot.commitment if slot else ""
        explained = answer.explanation, answer.unchecked
        return Move(name, source, host, size, request.project, *explained, commitment)

    def _move_together(self, affinity_set: list[Occupant]) -> list[_Answer]:
        """Find hosts with room for their total size, and then one that takes each of them."""
        state, total = self._state, total_size(affinity_set)
        first = self._decide(replace(affinity_set[0].request, options=Options()))
        lead = f"The {len(affinity_set)} VMs of its affinity group move as one."
        refusal = (
            f"No suitable host has {size_text(total)} free." if first.hosts else first.explanation
        )
        # Evacuations may use failover reservations, so only a migration must fit what is free.
        roomy = (
            host
            for host in first.hosts
            if self._question.lost or fits(state, state.hosts[host], total)
        )
        for host in islice(roomy, _MAX_HOSTS_FOR_GROUP):
            answers, changes = [], list[AnyChange]()
            for request, _ in affinity_set:
                there = replace(request.destination or Destination(), host=host)
                answer = self._decide(replace(request, destination=there, force_hosts=(host,)))
                if answer.host != host:
                    refusal = answer.explanation
                    self._state.undo(changes)
                    break
                changes += self._land(request, answer)
                answers.append(answer._replace(explanation=f"{lead} {answer.explanation}"))
            else:
                return answers
        return [_Answer((), f"{lead} {refusal}")] * len(affinity_set)

    def _decide(self, request: Request) -> _Answer:
        decision, evaluation, _ = evaluate(self._state, request, self._now)
        if decision.cause == StatusConditions.name:
            # The filter's own reason would cite the condition that took the hosts out of service.
            where = f" in {request.zone}" if request.zone else ""
            return _Answer((), f"No other host{where} is ready and enabled.")
        if decision.outcome != Outcome.PLACED:
            return _Answer((), decision.explanation)
        if decision.exempt:
            unchecked = ", ".join(decision.exempt)
            text = f"Pipeline {decision.pipeline} does not check {unchecked}; name another."
            return _Answer((), text)
        warnings = tuple(text for text in decision.warnings if text.startswith(NOT_CHECKED))
        return _Answer(decision.hosts, decision.explanation, warnings, evaluation)

    def _land(self, request: Request, answer: _Answer) -> list[Change]:
        if (host := answer.host) is None:
            return []
        state, instance, claim = self._state, request.instance, answer.claim
        changes = [delete(state, hold) for hold in list(state.index.holds_of[instance].values())]
        if instance in state.vms and state.vms[instance].host:
            instance = f"{instance} (moving)"  # The VM keeps its room on its current host too.
        vm = Vm(
            instance,
            host,
            request.demand.size,
            request.flavor.name,
            request.project,
            request.group.id if request.group else "",
            profile=request.profile,
            claim=claim,
        )
        changes.append(put(state, vm))
        if self._question.lost:
            covers = state.index.failovers_of_vm[instance].values()
            spent = [one for one in covers if one.ready and host in one.hosts][:1]
            changes += [delete(state, one) for one in spent]
        return changes
