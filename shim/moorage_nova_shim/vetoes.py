"""The weights with which Nova would overrule any order of ours."""

from collections.abc import Sequence
from typing import Any

from nova.scheduler.weights import compute, cross_cell

from moorage_nova_shim.weigher import MoorageWeigher

_VETO_MULTIPLIER = 10_000  # As in the worker.
_USUAL = (compute.BuildFailureWeigher, cross_cell.CrossCellWeigher)


def veto_weights(host_manager: Any, hosts: Sequence[Any], spec: Any) -> list[tuple[Any, float]]:
    """Nova weighs after it filters, so we run its few huge weighers ahead of time. Best first."""
    if host_manager is None:
        return [(state, 0.0) for state in hosts]
    # An aggregate may set a multiplier, so one host cannot tell whether the usual two are off.
    vetoes = [
        weigher
        for weigher in host_manager.weighers
        if not isinstance(weigher, MoorageWeigher)
        and (
            isinstance(weigher, _USUAL)
            or abs(weigher.weight_multiplier(hosts[0])) >= _VETO_MULTIPLIER
        )
    ]
    handler = host_manager.weight_handler
    entries = [handler.object_class(state, 0.0) for state in hosts]
    # Nearly always they treat all hosts alike, and this check costs a fraction of a full run.
    vetoes = [one for one in vetoes if len(set(one.weigh_objects(entries, spec))) > 1]
    return [(one.obj, one.weight) for one in handler.get_weighed_objects(vetoes, hosts, spec)]
