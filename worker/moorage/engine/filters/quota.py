"""A project's quota, which covers the whole request and not single hosts."""

import math
from collections import Counter
from typing import ClassVar

from moorage.engine.arrays import Mask
from moorage.engine.context import SchedulingContext
from moorage.engine.objects.tallies import Account, account_of
from moorage.engine.step import Defaults, Filter
from moorage.engine.wording import worded
from moorage.model.inventory.flavor_group import resource_name
from moorage.model.ledger.commitment import Commitment, quota_name
from moorage.model.ledger.reservation import Hold
from moorage.model.reason import Reason
from moorage.model.request import INTERNAL, Intent
from moorage.model.resources import Resources, whole_gib

_UNCHARGED = INTERNAL | {Intent.EVACUATE, Intent.LIVE_MIGRATION, Intent.REBUILD}
Charge = tuple[int, int, int]  # GiB, cores and instances.
_RESOURCES = ("ram", "cores", "instances")


class QuotaEnforcement(Filter):
    name = "filter_quota_enforcement"
    topic = "quota"
    defaults: ClassVar[Defaults] = {"enforce": False}

    def keep(self, run: SchedulingContext) -> Mask | None:
        breach = _breach(run)
        if breach is None:
            return None
        if self.params["enforce"]:
            return run.candidates.none()
        run.warn(f"Over quota, which this pipeline does not enforce: {worded([breach])}.")
        return None

    def reasons(self, run: SchedulingContext, host: str) -> list[Reason]:
        breach = _breach(run)
        return [breach] if breach else []

    def refusal(self, run: SchedulingContext, removed: Mask) -> str:
        return f"Over quota: {worded(self.reasons(run, ''))}."


def _breach(run: SchedulingContext) -> Reason | None:
    request = run.request
    group = request.demand.hardware_version
    if request.intent in _UNCHARGED or not (request.project and request.zone and group):
        return None
    quota = run.world.quotas.get(quota_name(request.project, request.zone))
    if quota is None:
        return None
    charge = _charge(run, request.instance, request.demand.size, request.intent)
    commitments = _matching_commitments(run)
    unused = [whole_gib(one.terms.amount) - whole_gib(one.used.memory) for one in commitments]
    held = _charge_to_commitments(_held(run, (request.project, request.zone, group)), unused)
    if any(left >= charge[0] for left in unused):
        return None
    for resource, amount, on_the_way in zip(_RESOURCES, charge, held, strict=True):
        name = resource_name(group, resource)
        if amount == 0 or name not in quota.limits:
            continue
        headroom = quota.limits[name] - quota.payg_usage.get(name, 0) - on_the_way
        if resource == "ram":
            headroom -= sum(whole_gib(commitment.terms.amount) for commitment in commitments)
        if headroom < amount:
            return Reason(
                "over_quota",
                project=request.project,
                zone=request.zone,
                resource=name,
                unit="GiB" if resource == "ram" else "",
                left=headroom,
                held=on_the_way,
                needed=amount,
            )
    return None


def _charge(run: SchedulingContext, instance: str, size: Resources, intent: str) -> Charge:
    ram, cores = whole_gib(size.memory), math.ceil(size.cpu)
    if intent != Intent.RESIZE:
        return ram, cores, 1
    if old := _old_size(run, instance):
        ram, cores = max(ram - whole_gib(old.memory), 0), max(cores - math.ceil(old.cpu), 0)
    return ram, cores, 0


def _held(run: SchedulingContext, account: Account) -> Counter[Charge]:
    """What the account's VMs that are held but not yet running will be charged."""
    usage = run.world.index.held_usage
    sizes = Counter(usage.new.get(account))
    hidden = (run.world.reservations[name] for name in run.hidden_holds)
    unheld = {hold.instance for hold in hidden if isinstance(hold, Hold)}
    for hold in filter(None, map(usage.counted.get, unheld)):
        if account_of(hold) == account and hold.intent == Intent.CREATE:
            sizes[hold.size] -= 1
    charges: Counter[Charge] = Counter()
    for size, times in sizes.items():
        charges[_charge(run, "", size, Intent.CREATE)] += times
    for instance, hold in usage.resizing.get(account, {}).items():
        if instance not in unheld:
            charges[_charge(run, instance, hold.size, Intent.RESIZE)] += 1
    return charges


def _charge_to_commitments(charges: Counter[Charge], unused: list[int]) -> Charge:
    """Take held VMs out of the commitments' `unused` GiB. Returns what falls to the quota."""
    all_ram = all_cores = all_instances = 0
    for (ram, cores, instances), times in sorted(charges.items(), reverse=True):
        unpaid = times
        for number, left in enumerate(unused):
            paid = min(unpaid, max(left, 0) // ram) if ram else 0
            unused[number] -= paid * ram
            unpaid -= paid
        all_ram += unpaid * ram
        all_cores += times * cores
        all_instances += times * instances
    return all_ram, all_cores, all_instances


def _old_size(run: SchedulingContext, instance: str) -> Resources | None:
    for _, slot in sorted(run.world.index.slots_of_vm[instance].items()):
        if slot.is_confirmed(instance):
            return slot.assigned[instance].size
    vm = run.world.vms.get(instance)
    return vm.size if vm and vm.host else None


def _matching_commitments(run: SchedulingContext) -> list[Commitment]:
    request = run.request
    wanted = (request.zone, request.demand.hardware_version, "memory")
    return [
        commitment
        for _, commitment in sorted(run.world.index.commitments_of[request.project].items())
        if (commitment.terms.zone, commitment.terms.group, commitment.terms.resource_type) == wanted
        and commitment.terms.active(run.now)
        and not commitment.void
    ]
