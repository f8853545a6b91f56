"""Printing. Text from a request or a file is never treated as markup or as a control code."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import orjson
from rich.console import Console
from rich.table import Table
from rich.text import Text

from moorage.model.text import list_text
from moorage.wire.fields import Json

console = Console(highlight=False, markup=False, emoji=False)
_errors = Console(stderr=True, highlight=False, markup=False, emoji=False)
_STYLES = {"placed": "green", "applied": "green", "passed": "cyan", "no_host": "yellow"}
_INDENT = " " * 9
_MAX_DETAILED = 20


def safe(value: object) -> str:
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(*parts: str | tuple[str, str]) -> None:
    """Print one line. Each part is a text, or a text and its style."""
    pieces = [
        (safe(part), "") if isinstance(part, str) else (safe(part[0]), part[1]) for part in parts
    ]
    if console.is_terminal:
        console.print(Text.assemble(*pieces), soft_wrap=True)
    else:
        sys.stdout.write("".join(text for text, _ in pieces) + "\n")


def complain(text: str) -> None:
    sys.stdout.flush()
    _errors.print(safe(text), soft_wrap=True, style="red" if text.startswith("error") else "")


def warn(text: str) -> None:
    complain(f"warning: {text}")


def print_json(value: Any) -> None:
    sys.stdout.buffer.write(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE))
    if console.is_terminal:
        sys.stdout.flush()


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text("-" if cell in (None, "") else safe(cell)) for cell in row))
    # Do not wrap lines in a pipe, because grep cannot find a wrapped name.
    (console if console.is_terminal else Console(width=10_000)).print(table)


def print_result(result: Json, *, as_json: bool, prefix: str = "", says_who: bool = False) -> None:
    if as_json:
        print_json(result)
    elif "outcome" in result:
        _print_answer(result, prefix, says_who=says_who)
    elif "object" in result:
        obj, verb = result["object"], result["type"].rpartition(".")[2]
        say(
            prefix,
            (f"{verb:<8} {obj['kind']} {obj['metadata']['name']} ({result['reason']})", "dim"),
        )
    else:
        source = result["source"]
        say(prefix, (f"source   {source['name']}: {source.get('error') or 'read'}", "dim"))


def _print_answer(answer: Json, prefix: str, *, says_who: bool) -> None:
    outcome = answer["outcome"]
    instance = answer.get("request", {}).get("instance")
    subject = f"{instance}: " if instance and outcome != "placed" else ""
    say(
        prefix,
        (f"{outcome:<8} ", f"bold {_STYLES.get(outcome, 'red')}"),
        subject + answer["explanation"],
        (f" (by {answer['by']})" if says_who and answer.get("by") else "", "dim"),
    )
    indent = " " * len(prefix) + _INDENT
    for warning in answer.get("warnings", ()):
        say(indent, ("warning: ", "yellow"), warning)
    if "scores" in answer:
        _print_detail(answer, indent)


def _print_detail(decision: Json, indent: str) -> None:
    removed: dict[str, list[str]] = {}
    for host, step in decision["removed_by"].items():
        removed.setdefault(step, []).append(host)
    for step, hosts in removed.items():
        say(indent, (f"{step} removed {list_text(hosts)}", "dim"))
    for host, score in list(decision["scores"].items())[:_MAX_DETAILED]:
        activations = decision["activations"].items()
        parts = ", ".join(
            f"{name} {by_host[host]:.3f}" for name, by_host in activations if by_host[host]
        )
        say(indent, f"{score:+.4f} {host}", (f"  {parts}", "dim"))
    if len(decision["scores"]) > _MAX_DETAILED:
        say(indent, ("The rest are in --json.", "dim"))
