"""For goals that add up over hosts: what each host could gain if its VMs could go anywhere."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from moorage.core.moves.problem import Amounts, Item, Problem, fit_counts
from moorage.engine.arrays import Vector

Curve = tuple[tuple[int, int], ...]  # Moves, and the most that they gain. Both rise.


def best_gains(curves: Iterable[Curve], max_moves: int) -> NDArray[np.int64]:
    """The most that all hosts gain together, for each number of moves. It is a knapsack."""
    best = np.zeros(max_moves + 1, dtype=np.int64)
    for curve, hosts in Counter(filter(None, curves)).items():
        for _ in range(min(hosts, max_moves // curve[0][0])):
            before = best.copy()
            for moves, gain in curve:
                if moves <= max_moves:
                    np.maximum(best[moves:], before[:-moves] + gain, out=best[moves:])
            if (best == before).all():
                break
    return best


def lower_hull(curve: Curve) -> Iterator[tuple[float, float]]:
    """Lines below the curve, as (a, b): a gain takes at least a * gain - b moves."""
    moves, gain = 0, 0
    while later := [((m - moves) / (g - gain), m, g) for m, g in curve if g > gain]:
        rate, moves, gain = min(later, key=lambda one: (one[0], -one[2]))
        yield rate, rate * gain - moves


def easy_items(problem: Problem, spare: Vector) -> list[list[Item]]:
    """By host, the items for which some host has room already."""
    fits: dict[Amounts, bool] = {}
    items = list(map(problem.items, range(len(problem.hosts))))
    for amounts in {item.takes for of_host in items for item in of_host}:
        fits[amounts] = bool((fit_counts(spare, amounts) >= 1).any())
    return [[item for item in of_host if fits[item.takes]] for of_host in items]


def ranked(easy: Sequence[Curve], hoped: Sequence[Curve], effort: Sequence[float]) -> list[int]:
    """Hosts by the moves that a gain takes: three that are easy for each that may be."""

    def order(curves: Sequence[Curve]) -> list[int]:
        rates = ((min(m / g for m, g in c), effort[at], at) for at, c in enumerate(curves) if c)
        return [at for *_, at in sorted(rates)]

    sure = iter(order(easy))
    turns = zip_longest(sure, sure, sure, order(hoped))
    return list(dict.fromkeys(host for turn in turns for host in turn if host is not None))
