"""Printing moves."""

from collections.abc import Iterable

from moorage.cli.output import print_table, say
from moorage.engine.context import NOT_CHECKED
from moorage.model.resources import MIB
from moorage.model.text import cpu_text, list_text, memory_text, named
from moorage.wire.fields import Json


def size_of(move: Json) -> str:
    return f"{cpu_text(move['vcpus'])}, {memory_text(move['memory_mb'] * MIB)}"


def vm_of(move: Json, plan: Json) -> str:
    return named(move["instance"], plan.get("names", {}))


def print_moves(plan: Json) -> None:
    if moves := plan["moves"]:
        # An older server gives no method, reason or names.
        keys = "source", "destination", "method", "reason"
        rows = ((vm_of(move, plan), size_of(move), *map(move.get, keys)) for move in moves)
        print_table(("VM", "SIZE", "FROM", "TO", "HOW", "WHY"), rows)
        say("")


def print_grouped(label: str, pairs: Iterable[tuple[str, str]]) -> None:
    """Each text once, with the VMs that it is about."""
    by_text: dict[str, list[str]] = {}
    for instance, text in pairs:
        by_text.setdefault(text, []).append(instance)
    for text, instances in by_text.items():
        say((f"{label:<9}", "yellow"), f"{list_text(instances, 3)}: {text}")


def print_ending(moves: list[Json], plan: Json, *, good: bool) -> None:
    assumed = ((vm_of(move, plan), text) for move in moves for text in move["assumptions"])
    # What was not checked is among the warnings.
    print_grouped("assumed", (one for one in assumed if not one[1].startswith(NOT_CHECKED)))
    for warning in plan["warnings"]:
        say(("warning  ", "yellow"), warning)
    say((plan["explanation"], "bold green" if good else "bold red"))
