"""Turning a function into a command: flags for its settings, and exit statuses for its errors."""

import functools
import inspect
import io
import os
import sys
import traceback
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any

import typer
import uvloop
from pydantic.fields import FieldInfo
from typer.core import TyperGroup

from moorage.cli.output import complain
from moorage.model.errors import InvalidInputError, MoorageError
from moorage.settings.base import Settings, read_config

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
StreamFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="JSON Lines, plain or gzipped; - for standard input.")
]
_INTERRUPTED = 130


class Exit(IntEnum):
    DONE = 0
    DOES_NOT_FIT = 1
    BAD_INPUT = 2
    BROKEN = 3


class ListsByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = ["list", *args]
        return super().parse_args(ctx, args)


def exit_for(outcome: str) -> Exit:
    return {
        "no_host": Exit.DOES_NOT_FIT,
        "rejected": Exit.BAD_INPUT,
        "failed": Exit.BROKEN,
        "expired": Exit.BROKEN,
    }.get(outcome, Exit.DONE)


def command(function: Callable[..., Any]) -> Callable[..., None]:
    """A parameter whose type is a group of settings becomes one flag for each of its fields.

    The function may be async, and may return an Exit.
    """
    parameters = list(inspect.signature(function).parameters.values())
    groups: dict[str, type[Settings]] = {
        one.name: one.annotation
        for one in parameters
        if isinstance(one.annotation, type) and issubclass(one.annotation, Settings)
    }

    def call(config: Path | None, **given: Any) -> Any:
        from_file = read_config(config)
        for name, group in groups.items():
            given[name] = group.load(
                {key: given.pop(f"_{key}", None) for key in group.model_fields}, from_file
            )
        result = function(**given)
        return uvloop.run(result) if inspect.iscoroutine(result) else result

    @functools.wraps(function)
    def run(**given: Any) -> None:
        raise typer.Exit(_status_of(functools.partial(call, **given)))

    keyword = inspect.Parameter.KEYWORD_ONLY
    own = [one.replace(kind=keyword) for one in parameters if one.name not in groups]
    taken = {one.name for one in own}  # A command may give a setting's flag a meaning of its own.
    fields = (field for group in groups.values() for field in group.model_fields.items())
    flags = [_flag(name, field) for name, field in fields if name not in taken]
    config_flag = typer.Option(envvar="MOORAGE_CONFIG", help="Settings in YAML, JSON or TOML.")
    config = inspect.Parameter(
        "config", keyword, default=None, annotation=Annotated[Path | None, config_flag]
    )
    run.__signature__ = inspect.Signature([*own, *flags, config])  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in (*own, *flags, config)}
    return run


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    is_switch = field.annotation is bool
    has_default = not is_switch and field.default_factory is None and field.default is not None
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        help=f"{field.description} [default: {field.default}]"
        if has_default
        else field.description,
        metavar="" if is_switch else name.rpartition("_")[2].upper(),
        show_default=False,
    )
    annotation = Annotated[bool | None, option] if is_switch else Annotated[str | None, option]
    return inspect.Parameter(
        f"_{name}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _status_of(call: Callable[[], Any]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a character.
    try:
        status = int(call() or Exit.DONE)
        sys.stdout.flush()
    except InvalidInputError as invalid:
        for problem in invalid.problems:
            complain(f"error: {problem}")
        return Exit.BAD_INPUT
    except MoorageError as error:
        complain(f"error: {error}")
        return Exit.BROKEN
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader closed the pipe, as `head` does. Keep Python from complaining on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.DONE
    except Exception:  # noqa: BLE001 - Python's own status, 1, would read as "does not fit".
        traceback.print_exc()
        return Exit.BROKEN
    return status
