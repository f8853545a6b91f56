"""Which VMs a plan may move by choice, and the items that stand for VMs in the problem."""

import math
from collections.abc import Iterator, Mapping, Sequence

from moorage.core.moves.goals.base import Objective
from moorage.core.moves.occupants import Occupant, group_key
from moorage.core.moves.problem import Item, Problem
from moorage.core.moves.search import Found
from moorage.engine.context import NOT_CHECKED
from moorage.model.analysis.moves import Method, Move
from moorage.model.decision import Check
from moorage.model.text import list_text, named_list_text

_SOFT_AFFINITY, _SOFT_ANTI_AFFINITY = "soft-affinity", "soft-anti-affinity"


def why_it_stays(problem: Problem, occupant: Occupant, *, repairing: bool = False) -> str:
    """For a VM that need not move. Empty if the plan may move it."""
    state, request = problem.state, occupant.request
    vm = state.vms.get(request.instance)
    if occupant.obstacle:
        return occupant.obstacle
    if occupant.is_estimated:
        return "Its size is unknown, because the inventory has no record of it."
    if state.index.holds_of[request.instance] or (vm and vm.source):
        return "It is being built, moved or resized."
    if request.policy == Check.AFFINITY and (occupant.method == Method.FORCED or not repairing):
        return "Nova keeps it on the host of its affinity group."
    if request.policy == _SOFT_AFFINITY and not repairing:
        members = problem.members(group_key(request), request)
        if members[problem.number[request.source_host]] > 1:
            return "It shares its host with its soft-affinity group."
    if state.index.slots_of_vm[request.instance] and not repairing:
        return "It runs in a commitment's slot, which would keep its room here."
    return ""


def item_of(problem: Problem, together: Sequence[Occupant], *, keep_soft: bool = False) -> Item:
    request = together[0].request
    amounts = [problem.amounts(one.request) for one in together]
    takes = amounts[0] if len(amounts) == 1 else tuple(map(sum, zip(*amounts, strict=True)))
    frees = problem.freed_by(request) if len(together) == 1 else takes
    host, policy = problem.number[request.source_host], request.policy
    if request.group and policy == Check.ANTI_AFFINITY:
        return Item(host, together, takes, frees, group_key(request), request.group.limit)
    if policy == Check.AFFINITY or (keep_soft and policy == _SOFT_ANTI_AFFINITY):
        limit = math.inf if policy == Check.AFFINITY else 1
        return Item(host, together, takes, frees, group_key(request), limit)
    return Item(host, together, takes, frees)


def with_reasons(goal: Objective, found: Found) -> Iterator[Move]:
    draft = found.draft
    for (item, _), moves, own in zip(draft.steps, found.moves, goal.reasons(draft), strict=True):
        names = list_text([one.request.instance for one in draft.arrivals[item.host]], 3)
        reason = own or f"Makes room on {item.request.source_host} for {names}."
        yield from (move._replace(reason=reason) for move in moves)


def unchecked_warnings(moves: Sequence[Move], names: Mapping[str, str]) -> list[str]:
    by_warning: dict[str, list[str]] = {}
    for move in moves:
        for text in move.assumptions:
            if text.startswith(NOT_CHECKED):
                by_warning.setdefault(text, []).append(move.name)
    return [f"{named_list_text(vms, names)}: {text}" for text, vms in by_warning.items()]
