"""The flags that `drain`, `undrain` and `rebalance` share."""

from typing import Annotated

import typer

from moorage.model.analysis.moves import MAX_TIME_LIMIT, NeverMove, Question
from moorage.settings.scheduler import SchedulerSettings
from moorage.wire.fields import Json

Hosts = Annotated[list[str] | None, typer.Argument(metavar="[HOST]...")]
Zone = Annotated[str, typer.Option("--zone", help="The hosts in this zone.")]
Labels = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="The hosts with this label. May be repeated."),
]
AnyZone = Annotated[bool, typer.Option("--any-zone", help="VMs may change zone.")]
Pipeline = Annotated[str, typer.Option(metavar="NAME", help="Use this pipeline for every move.")]
Cold = Annotated[
    bool, typer.Option("--cold", help="Allow cold migrations where Nova cannot migrate live.")
]
TimeLimit = Annotated[
    float,
    typer.Option(min=0.1, max=MAX_TIME_LIMIT, metavar="SECONDS", help="CPU time for the search."),
]


def marks_of(settings: SchedulerSettings) -> NeverMove:
    """These count for a running system too, besides those of its workers."""
    return settings.policy().never_move


def query_of(question: Question) -> Json:
    """The parameters that the routes for both commands take."""
    return {
        "zone": question.zone,
        "label": [f"{key}={value}" for key, value in question.labels.items()],
        "any_zone": question.any_zone,
        "pipeline": question.pipeline,
        "cold": question.cold,
        "time_limit": question.time_limit,
        "never_move_vm": question.never_move.vms,
        "never_move_project": question.never_move.projects,
        "never_move_flavor": question.never_move.flavors,
    }
