"""A project's quota, which covers the whole request and not single hosts."""

import math
from typing import ClassVar

from moorage.engine.arrays import Mask
from moorage.engine.run import Run
from moorage.engine.step import Defaults, Filter
from moorage.model.commitment import Commitment, quota_name
from moorage.model.request import INTERNAL, Intent
from moorage.model.resources import Resources, whole_gib

_UNCHARGED = INTERNAL | {Intent.EVACUATE, Intent.LIVE_MIGRATION, Intent.REBUILD}


class QuotaEnforcement(Filter):
    name = "filter_quota_enforcement"
    defaults: ClassVar[Defaults] = {"enforce": False}

    def keep(self, run: Run) -> Mask | None:
        breach = _breach(run)
        if breach is None:
            return None
        if self.params["enforce"]:
            return run.candidates.none()
        run.warn(f"Over quota, which this pipeline does not enforce: {breach}.")
        return None

    def verdict(self, run: Run, host: str) -> str:
        return _breach(run) or ""

    def refusal(self, run: Run, removed: Mask) -> str:
        return f"Over quota: {_breach(run)}."


def _breach(run: Run) -> str | None:
    request = run.request
    group = request.demand.hardware_version
    if request.intent in _UNCHARGED or not (request.project and request.zone and group):
        return None
    quota = run.world.quotas.get(quota_name(request.project, request.zone))
    if quota is None:
        return None
    charge, commitments = _charge(run), _matching_commitments(run)
    if any(
        whole_gib(commitment.terms.amount) - whole_gib(commitment.used.memory) >= charge["ram"]
        for commitment in commitments
    ):
        return None
    for resource, amount in charge.items():
        name = f"hw_version_{group}_{resource}"
        if amount == 0 or name not in quota.limits:
            continue
        headroom = quota.limits[name] - quota.payg_usage.get(name, 0)
        if resource == "ram":
            headroom -= sum(whole_gib(commitment.terms.amount) for commitment in commitments)
        if headroom < amount:
            unit = " GiB" if resource == "ram" else ""
            return (
                f"project {request.project} has {headroom}{unit} of {name} left in "
                f"{request.zone} and needs {amount}{unit}"
            )
    return None


def _charge(run: Run) -> dict[str, int]:
    request = run.request
    ram, cores = whole_gib(request.demand.size.memory), request.flavor.vcpus
    if request.intent != Intent.RESIZE:
        return {"ram": ram, "cores": cores, "instances": 1}
    if old := _old_size(run):
        ram, cores = max(ram - whole_gib(old.memory), 0), max(cores - math.ceil(old.cpu), 0)
    return {"ram": ram, "cores": cores}


def _old_size(run: Run) -> Resources | None:
    instance = run.request.instance
    for _, slot in sorted(run.world.index.slots_of_vm[instance].items()):
        if slot.is_confirmed(instance):
            return slot.assigned[instance].size
    vm = run.world.vms.get(instance)
    return vm.size if vm and vm.host else None


def _matching_commitments(run: Run) -> list[Commitment]:
    request = run.request
    wanted = (request.zone, request.demand.hardware_version, "memory")
    return [
        commitment
        for commitment in run.world.index.commitments_of[request.project].values()
        if (commitment.terms.zone, commitment.terms.group, commitment.terms.resource_type) == wanted
        and commitment.terms.active(run.now)
    ]
