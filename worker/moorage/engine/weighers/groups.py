"""The weigher for the soft policies of server groups."""

from collections import Counter
from typing import ClassVar

import numpy as np

from moorage.engine.arrays import Positions, Vector
from moorage.engine.context import SchedulingContext
from moorage.engine.placement.vetoes import tiers
from moorage.engine.step import Defaults, Weigher

_SIGNS = {"soft-affinity": 1, "soft-anti-affinity": -1}


class SoftAffinity(Weigher):
    name = "kvm_instance_group_soft_affinity"
    defaults: ClassVar[Defaults] = {"relative": False}

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        sign = _SIGNS.get(run.request.policy)
        if sign is None:
            return None
        if self.params["relative"]:
            # tanh hardly tells three members from four, so we count from the best host.
            counts: Vector = sign * run.candidates.spread(_other_members(run))[survivors]
            behind: Vector = np.minimum(counts - _best_eligible(run, survivors, counts), 0)
            return behind
        known = run.world.hosts
        activations = {host: sign * n for host, n in run.member_counts.items() if host in known}
        return run.candidates.spread(activations)[survivors]


def _best_eligible(run: SchedulingContext, survivors: Positions, counts: Vector) -> float:
    """Hosts that are not offered, or that are a last resort, are dropped or demoted later."""
    is_eligible = (run.offered if run.request.limited else run.candidates.all())[survivors]
    if (tier := tiers(run)) is not None:
        is_eligible = is_eligible & (tier[survivors] == 0)
    return float((counts[is_eligible] if is_eligible.any() else counts).max())


def _other_members(run: SchedulingContext) -> Counter[str]:
    """By host. Nova names the members' hosts, which an inventory without VMs does not know."""
    group, instance = run.request.group, run.request.instance
    own = Counter(run.hosts_of(instance))
    counts = run.member_counts - own if instance in run.members else run.member_counts
    return counts | Counter(set(group.hosts or ()) - own.keys() if group else ())
