"""What a project uses: which VMs its commitments pay for, and what counts against its quota."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from moorage.engine.state import State
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.flavor_group import billed_gib, resource_name
from moorage.model.ledger.commitment import Commitment, Quota, quota_name
from moorage.model.ledger.vm import Vm
from moorage.model.objects import Change
from moorage.model.proposals import ReplaceQuota
from moorage.model.resources import NOTHING, Resources
from moorage.model.text import count_text
from moorage.reservations.running import Running, as_running, running_in
from moorage.reservations.transaction import Transaction

# A sum must stay within the limit that a replica accepts when it reads the journal.
_MAX_NAME_LENGTH = 255
_LARGEST_SUM = 2**60


class _ProjectUsage:
    """One project's figures while VMs are added and removed."""

    def __init__(self, state: State, project: str, now: float, *, blank: bool) -> None:
        self._now = now
        self._commitments = sorted(state.index.commitments_of[project].values(), key=_billing_order)
        self._quotas = [quota for _, quota in sorted(state.index.quotas_of[project].items())]
        self._payers: dict[tuple[str, str], list[Commitment]] = {}
        self._assigned: dict[str, dict[str, None]] = {}
        self._used: dict[str, Resources] = {}
        for one in self._commitments:
            self._assigned[one.name] = dict.fromkeys(() if blank else one.assigned_instances)
            self._used[one.name] = NOTHING if blank else one.used
            if (terms := one.accepted) and terms.active(now) and terms.resource_type == "memory":
                self._payers.setdefault((terms.group, terms.zone), []).append(one)
        self._total = {q.zone: Counter({} if blank else q.total_usage) for q in self._quotas}
        self._payg = {q.zone: Counter({} if blank else q.payg_usage) for q in self._quotas}

    def add(self, vm: Running) -> None:
        for one in self._payers.get((vm.group, vm.zone), ()):
            if vm.name in self._assigned[one.name]:
                return  # An imported status already counts this VM.
            if self._used[one.name].memory + vm.size.memory <= one.terms.amount:
                self._assigned[one.name][vm.name] = None
                self._used[one.name] = self._used[one.name].plus(vm.size)
                self._charge(vm, 1, committed=True)
                return
        self._charge(vm, 1, committed=False)

    def remove(self, vm: Running) -> None:
        payer = next((name for name, vms in self._assigned.items() if vm.name in vms), None)
        if payer:
            del self._assigned[payer][vm.name]
            self._used[payer] = self._used[payer].beyond(vm.size)
        self._charge(vm, -1, committed=payer is not None)

    def changed(self) -> list[Commitment | Quota]:
        objects: list[Commitment | Quota] = []
        for one in self._commitments:
            vms, used = tuple(self._assigned[one.name]), self._used[one.name]
            used = used._replace(cpu=min(used.cpu, _LARGEST_SUM))
            if (vms, used) != (one.assigned_instances, one.used):
                objects.append(
                    replace(one, assigned_instances=vms, used=used, counted_at=self._now)
                )
        for quota in self._quotas:
            total, payg = (
                dict.fromkeys(quota.limits, 0)
                | {name: min(n, _LARGEST_SUM) for name, n in sorted((+counts[quota.zone]).items())}
                for counts in (self._total, self._payg)
            )
            if (total, payg) != (quota.total_usage, quota.payg_usage):
                counted = replace(quota, total_usage=total, payg_usage=payg, counted_at=self._now)
                objects.append(counted)
        return objects

    def _charge(self, vm: Running, sign: int, *, committed: bool) -> None:
        if vm.zone not in self._total:
            return
        amounts = {"ram": billed_gib(vm.size.memory), "cores": math.ceil(vm.size.cpu)}
        for resource, amount in (*amounts.items(), ("instances", 1)):
            name = resource_name(vm.group, resource)
            self._total[vm.zone][name] += sign * amount
            if resource != "ram" or not committed:
                self._payg[vm.zone][name] += sign * amount


def is_billed(state: State, project: str) -> bool:
    return bool(state.index.commitments_of[project] or state.index.quotas_of[project])


def miscounted(state: State, project: str, now: float) -> list[Commitment | Quota]:
    """The project's commitments and quotas whose figures are out of date, corrected."""
    if not is_billed(state, project):
        return []
    project_usage = _ProjectUsage(state, project, now, blank=True)
    for vm in sorted(running_in(state, project), key=lambda v: (v.created, -v.size.memory, v.name)):
        project_usage.add(vm)
    return project_usage.changed()


def recount(tx: Transaction, project: str) -> None:
    for obj in miscounted(tx.state, project, tx.now):
        tx.put(obj, "counted")


def count_changes(tx: Transaction, changes: Sequence[Change]) -> None:
    """Update usage for the VMs that came, went or changed size in this step.

    A later recount is not enough. From the end of its hold until then, the VM would not count.
    """
    state = tx.state
    project_usage: dict[str, _ProjectUsage] = {}

    def usage_of(vm: Running) -> _ProjectUsage:
        if vm.project not in project_usage:
            project_usage[vm.project] = _ProjectUsage(state, vm.project, tx.now, blank=False)
        return project_usage[vm.project]

    for change in changes:
        old, new = (_billed(state, vm) for vm in (change.before, change.after))
        if _bill(old) != _bill(new):
            if old:
                usage_of(old).remove(old)
            if new:
                usage_of(new).add(new)
    # An object that came in the same step brought its own figures.
    given = {
        change.subject.name for change in changes if isinstance(change.subject, Commitment | Quota)
    }
    for obj in (obj for one in project_usage.values() for obj in one.changed()):
        if obj.name not in given:
            tx.put(obj, "counted")


def replace_quota(tx: Transaction, event: ReplaceQuota) -> str:
    for number, quota in enumerate(event.quotas):
        if quota.project != event.project:
            raise InvalidInputError(
                f"must be {event.project}", "items", number, "spec", "projectID"
            )
        name = quota_name(quota.project, quota.zone)
        if len(name) > _MAX_NAME_LENGTH or not name.isprintable():
            text = "is too long, or has characters that are not allowed"
            raise InvalidInputError(text, "items", number, "spec", "availabilityZone")
    old = dict(tx.state.index.quotas_of[event.project])
    new = {quota_name(quota.project, quota.zone): quota for quota in event.quotas}
    for name in sorted(old.keys() - new.keys()):
        tx.delete(old[name], "replaced")
    for name, quota in new.items():
        tx.put(_with_usage(replace(quota, name=name), old.get(name)), "replaced")
    recount(tx, event.project)
    return f"Project {event.project} has quota in {count_text(len(new), 'zone')}."


def projects_billed(state: State) -> Iterable[str]:
    return sorted({*state.index.commitments_of.buckets, *state.index.quotas_of.buckets})


def _with_usage(quota: Quota, old: Quota | None) -> Quota:
    if old is None:
        return quota
    return replace(
        quota, total_usage=old.total_usage, payg_usage=old.payg_usage, counted_at=old.counted_at
    )


def _billed(state: State, vm: object) -> Running | None:
    running = as_running(state, vm) if isinstance(vm, Vm) and is_billed(state, vm.project) else None
    return running if running and running.group else None


def _bill(vm: Running | None) -> object:
    return vm and (vm.project, vm.zone, vm.group, vm.size)


def _billing_order(commitment: Commitment) -> tuple[object, ...]:
    terms = commitment.terms
    return terms.start is not None, terms.start or 0, -terms.amount, commitment.uuid
