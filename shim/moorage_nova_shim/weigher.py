"""The weigher: imposes the order that the filter got, or in shadow mode reports Nova's."""

from collections.abc import Sequence
from typing import Any

from nova.scheduler import weights

from moorage_nova_shim.progress import progress_of
from moorage_nova_shim.settings import load_settings


class MoorageWeigher(weights.BaseHostWeigher):  # type: ignore[misc]
    # Nova scales by these bounds without clamping, so neighbours in the order stay
    # one multiplier apart however many hosts there are.
    minval = 0
    maxval = 1

    def __init__(self) -> None:
        super().__init__()
        settings = load_settings()
        self._weight_per_rank = settings.weight_per_rank if settings else 0.0

    def weight_multiplier(self, _host_state: Any) -> float:
        return self._weight_per_rank

    def weigh_objects(self, weighed_obj_list: Sequence[Any], weight_properties: Any) -> list[int]:
        progress = progress_of(weight_properties)
        report, progress.report = progress.report, None
        if report:
            # This is the last weigher, so the sums are final. Sort them as Nova is about to.
            best_first = sorted(weighed_obj_list, key=lambda entry: entry.weight, reverse=True)
            report([(entry.obj, entry.weight) for entry in best_first])
        points = {host: rank for rank, host in enumerate(reversed(progress.order))}
        return [points.get(entry.obj.host, 0) for entry in weighed_obj_list]

    def _weigh_object(self, _host_state: Any, _weight_properties: Any) -> int:
        """Unused. Nova requires this method, but calls it only from its own `weigh_objects`."""
        return 0
