"""Turning scores into the answer's list of hosts."""

import hashlib
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from moorage.engine.arrays import Positions, Vector
from moorage.engine.placement.evaluation import Evaluation
from moorage.engine.placement.vetoes import tiers
from moorage.model.decision import Ordering
from moorage.model.request import Intent

_MIN_HOSTS_FOR_PACKED_SORT = 128


class Ranking(NamedTuple):
    order: Positions  # Indexes into the evaluation's survivors, best first.
    offered: int  # How many survivors the limit to the request's hosts left.
    ordered_by: Ordering
    vetoed: int | None = None  # The survivor that would have been first without Nova's veto.


def rank(evaluation: Evaluation, held_hosts: Collection[str], seed: str) -> Ranking:
    """Limit to the offered hosts, shuffle an evacuation, obey vetoes and holds, and cut."""
    run, scores = evaluation.run, evaluation.scores
    request = run.request
    shuffled = run.world.policy.evacuation_shuffle_k if request.intent == Intent.EVACUATE else 0
    cut = request.options.max_candidates if request.options.max_candidates > 0 else len(scores)
    tier = tiers(run)
    needed = len(scores) if held_hosts or tier is not None else max(cut, shuffled)

    ordered_by = Ordering.SCORE
    if request.limited and run.candidates.weights is None:
        offered = np.flatnonzero(run.offered[evaluation.survivors])
        order, count = offered[best_first(scores[offered], needed)], len(offered)
        if count and order[0] != scores.argmax():
            ordered_by = Ordering.LIMIT
    else:
        order, count = best_first(scores, needed), len(scores)

    if shuffled > 1 and count:
        first = order[0]
        order[:shuffled] = sorted(order[:shuffled], key=lambda index: _shuffle_key(seed, index))
        if order[0] != first:
            ordered_by = Ordering.SHUFFLE
    vetoed = None
    if tier is not None and count:
        first, order = order[0], order[tier[evaluation.survivors[order]].argsort(kind="stable")]
        if order[0] != first:
            ordered_by, vetoed = Ordering.NOVA, int(first)
    if held_hosts and count:
        is_held = run.candidates.named(held_hosts)[evaluation.survivors[order]]
        if is_held.any() and not is_held[0]:
            ordered_by, vetoed = Ordering.HOLD, None
        order = np.concatenate((order[is_held], order[~is_held]))
    return Ranking(order[:cut], count, ordered_by, vetoed)


def best_first(scores: Vector, needed: int) -> Positions:
    """At least the `needed` best, by descending score; equal scores stay in name order."""
    if 0 < 4 * needed < len(scores):
        threshold = np.partition(scores, -needed)[-needed]
        contenders = np.flatnonzero(scores >= threshold)
        return contenders[np.argsort(-scores[contenders], kind="stable")]
    return _in_order(scores)


def _in_order(scores: Vector) -> Positions:
    """The same order as a stable sort, in a third of the time.

    Non-negative floats sort like their bit patterns. We replace each key's last bits with its
    position, so every key is unique and an unstable sort is enough. Scores that differ only in
    those bits fall back to a stable sort.
    """
    if len(scores) < _MIN_HOSTS_FOR_PACKED_SORT:
        return (-scores).argsort(kind="stable")
    last_bits = 2 ** len(scores).bit_length() - 1
    best = scores.item(scores.argmax()) + 0.0  # Not -0.0, whose sign would pass to the keys.
    order = (best - scores).view(np.int64)
    order &= ~last_bits
    order |= np.arange(len(scores))
    order.sort()
    order &= last_bits
    ordered = scores[order]
    if np.count_nonzero(ordered[1:] > ordered[:-1]):
        return order[(-ordered).argsort(kind="stable")]  # Quick, as it is nearly sorted.
    return order


def _shuffle_key(seed: str, index: int) -> bytes:
    """A hash gives the same order in every release of Python. A random generator may not."""
    return hashlib.blake2b(f"{seed}/{index}".encode(), digest_size=8).digest()
