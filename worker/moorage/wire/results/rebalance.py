"""A rebalancing plan as the API and `--json` give it."""

from moorage.model.analysis.moves import Goal
from moorage.model.analysis.rebalance import Rebalancing
from moorage.model.resources import whole_mib
from moorage.model.text import count_text, memory_text
from moorage.wire import FORMAT_VERSION
from moorage.wire.fields import Json
from moorage.wire.results.drain import dump_host_change, dump_move

_MEASURES = {
    Goal.ROOM_FOR: "Room for {}",
    Goal.EMPTY_HOSTS: "The number of empty hosts",
    Goal.EVEN: "The peak load",
    Goal.REPAIR: "The number of violations",
}


def dump_rebalancing(plan: Rebalancing) -> Json:
    return {
        "version": FORMAT_VERSION,
        "goal": plan.question.goal.value,
        "met": plan.met,
        "explanation": explanation(plan),
        "before": plan.before,
        "after": plan.after,
        "bound": plan.bound,
        "fewest_moves": plan.fewest_moves,
        "moved_memory_mb": whole_mib(sum(move.size.memory for move in plan.moves)),
        "moves": [dump_move(move, "instance") for move in plan.moves],
        "hosts": list(map(dump_host_change, plan.changes)),
        "unmovable": [dump_move(move, "instance") for move in plan.unmovable],
        "unrepaired": plan.unrepaired,
        "warnings": plan.warnings,
        "names": dict(plan.names),
    }


def explanation(plan: Rebalancing) -> str:
    question, moves = plan.question, len(plan.moves)
    unit = "%" * (question.goal == Goal.EVEN)
    before, after, bound = (f"{n:,g}{unit}" for n in (plan.before, plan.after, plan.bound))
    text = _MEASURES[question.goal].format(question.flavor)
    if moves:
        memory = memory_text(sum(move.size.memory for move in plan.moves))
        text += f" goes from {before} to {after}, with {count_text(moves, 'move')} of {memory}."
    else:
        text += f" stays at {before}."
    limit = "While some VMs cannot move, no" if plan.unmovable else "No"
    limit += f" plan of up to {count_text(question.max_moves, 'move')}"
    if question.count and not plan.met:
        text += f" That is short of {question.count:,}."
    if plan.after != plan.bound:
        return f"{text} {limit} does better than {bound}, and that may be out of reach."
    if not (plan.met and (question.count or question.goal == Goal.REPAIR)):
        text += f" {limit} does better."
    if 0 < plan.fewest_moves < moves:
        return f"{text} This result takes at least {count_text(plan.fewest_moves, 'move')}."
    return f"{text} It cannot be done with fewer." if 1 < moves == plan.fewest_moves else text
