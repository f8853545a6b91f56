"""Hosts that come later whatever they score: those that Nova vetoes, and those that we dispute.

A veto is a weight so large that Nova takes any other host first. Its weighers for failed builds
and for staying in a cell have multipliers of a million. The others add up to less than ten, and a
pipeline is free to overrule those.
"""

import numpy as np

from moorage.engine.arrays import Positions
from moorage.engine.context import SchedulingContext
from moorage.model.domain import NOVA

# Nova divides a host's failed builds by the highest count, so one failure weighs less than it all.
VETO_WEIGHT = 10_000


def tiers(run: SchedulingContext) -> Positions | None:
    """Per candidate: a host goes before all in a higher tier. None if there is only one tier."""
    request, candidates = run.request, run.candidates
    if not request.limited:
        return None if run.unverified is None else run.unverified.astype(np.intp)
    if request.domain != NOVA.name:
        return None
    tier = np.zeros(candidates.size + 1, dtype=np.intp)
    values = request.weights.values()
    if max(values) - min(values) >= VETO_WEIGHT:
        weights = np.fromiter(values, np.float64, len(values))
        order = (-weights).argsort()
        drops = np.diff(weights[order], prepend=weights[order[0]]) <= -VETO_WEIGHT
        tier[candidates.positions(request.weights)[order]] = 2 * drops.cumsum()
    if request.vetted:
        # A host that stays only on Nova's word is a last resort.
        tier[:-1] += ~candidates.known() | run.disputed()
    return tier[:-1] if tier.any() else None


def veto_text(run: SchedulingContext, host: str, winner: str) -> str:
    """Why a host is in a later tier than the winner."""
    if not run.request.limited:
        return f"{host} is a last resort, because the inventory cannot tell whether the VM fits."
    behind = run.request.weights[winner] - run.request.weights[host]
    if behind < VETO_WEIGHT:
        return f"{host} is a last resort, because by our inventory {run.objections(host)}."
    return (
        f"Nova weighs {host} down by {behind:,.0f}, as it does after failed builds or to keep a "
        "VM in its cell, so that host comes later."
    )
