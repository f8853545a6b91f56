"""The weigher for the soft policies of server groups."""

from moorage.engine.arrays import Positions, Vector
from moorage.engine.context import SchedulingContext
from moorage.engine.step import Weigher

_SIGNS = {"soft-affinity": 1, "soft-anti-affinity": -1}


class SoftAffinity(Weigher):
    name = "kvm_instance_group_soft_affinity"

    def weigh(self, run: SchedulingContext, survivors: Positions) -> Vector | None:
        sign = _SIGNS.get(run.request.policy)
        if sign is None:
            return None
        counts, known = run.member_counts, run.world.hosts
        activations = {host: sign * count for host, count in counts.items() if host in known}
        return run.candidates.spread(activations)[survivors]
