"""The entry point. Only the command that is named gets imported, so that --help is quick."""

import gc
import importlib
import os
import sys
from typing import Annotated

import typer

from moorage import __version__

# Each command is the attribute of its name in the module given here.
COMMANDS = {
    "up": ("serve.commands", "Run the whole product in one process."),
    "worker": ("serve.commands", "Serve a scope's queues whenever the lock is free."),
    "web": ("serve.commands", "Serve the visualiser, the HTTP API and the hooks."),
    "controllers": (
        "serve.commands",
        "Keep commitments, failover cover, quota and capacity current.",
    ),
    "mirror": ("serve.mirror", "Mirror the ledger into Kubernetes objects."),
    "submit": ("messages.submit", "Publish a stream of requests and events, and show the answers."),
    "tail": ("messages.tail", "Follow results as they are published."),
    "why": ("messages.why", "Explain a recorded decision."),
    "status": ("admin.status", "Show the lock, queues, inventory, holds and recent refusals."),
    "doctor": ("admin.doctor", "Check Nova, Placement and Moorage before you enforce."),
    "reservations": (
        "ledger.reservations",
        "List, create and cancel reservations, and release holds.",
    ),
    "deschedulings": ("ledger.deschedulings", "List the VMs that the descheduler wants to move."),
    "dead": ("messages.dead", "List, retry or purge dead letters."),
    "capacity": ("what_if.capacity", "Show how many more of each flavor fit."),
    "drain": ("moves.drain", "Say whether hosts can be emptied or lost, and empty them."),
    "undrain": ("moves.drain", "Put drained hosts back into service."),
    "rebalance": ("moves.rebalance", "Plan the fewest migrations for a goal, and carry them out."),
    "plans": ("moves.plans", "List, follow, pause, resume and cancel plans."),
    "shadow": ("admin.shadow", "Report how often and why Nova and Moorage differ."),
    "capture": ("what_if.capture", "Write a stretch of the journal as a stream."),
    "replay": ("what_if.replay", "Run a stream in order on a virtual clock, without servers."),
    "compare": ("what_if.compare", "Replay a stream under several pipelines or fleets."),
    "fleet": ("admin.fleet", "Write an inventory as a fleet file."),
    "import-cortex": (
        "ledger.import_cortex",
        "Take over Cortex's reservations, commitments and quotas.",
    ),
    "import-nova": ("admin.import_nova", "Write a pipeline that schedules as a nova.conf does."),
    "place": (
        "what_if.place",
        "Judge each request of a stream against a fleet file, without servers.",
    ),
    "validate": ("admin.validate", "Check fleet, pipeline and stream files."),
}
_EXIT_STATUSES = "Exit status: 0 done, 1 does not fit, 2 bad input, 3 broken."


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"moorage {__version__}")
        raise typer.Exit


def _root(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Moorage decides which host a VM runs on, holds that room, and says why."""


def build_app(chosen: str | None) -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        epilog=_EXIT_STATUSES,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, (module, summary) in COMMANDS.items():
        if name != chosen:
            app.command(name, short_help=summary)(lambda: None)
            continue
        command = getattr(importlib.import_module(f"moorage.cli.{module}"), name.replace("-", "_"))
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=summary, no_args_is_help=True)
        else:
            app.command(name, help=command.__doc__ or summary)(command)
    return app


def main() -> None:
    # We do no matrix algebra, and an idle BLAS thread pool only costs start-up time and memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # With a standard stream closed, uvloop would take its number and abort when closing it.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    chosen = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    # What imports make lives until the end. Looking for garbage in it takes a third of the start.
    gc.disable()
    app = build_app(chosen)
    gc.freeze()
    gc.enable()
    app(prog_name="moorage")
