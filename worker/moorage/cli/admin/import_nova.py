"""`moorage import-nova`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.command import command
from moorage.cli.output import complain
from moorage.engine.pipeline import Registry, compile_pipeline
from moorage.model.errors import InvalidInputError
from moorage.model.text import count_text
from moorage.sources.fleet_writer import check_output_name, write_fleet, write_yaml
from moorage.sources.nova_conf.pipeline import import_pipeline
from moorage.sources.nova_conf.reader import NovaConf
from moorage.wire.objects import dump_object


@command
def import_nova(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="NOVA.CONF...", help="Files or folders, in the order that nova-scheduler reads."
        ),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .yaml or .json file to write.")
    ] = None,
) -> None:
    """Write a pipeline named nova that filters and weighs as this configuration does.

    Give the file to --pipelines. It then serves every request for KVM that names no other.
    """
    check_output_name(output)
    pipeline, left_out = import_pipeline(NovaConf(files))
    try:
        compile_pipeline(pipeline, Registry())
    except InvalidInputError as invalid:
        raise InvalidInputError(f"nova.conf: {invalid.problems[0].message}") from None
    if output is None:
        write_yaml([dump_object(pipeline)], sys.stdout.buffer)
    else:
        write_fleet(output, [dump_object(pipeline)])
    for text in left_out:
        complain(f"not carried over: {text}")
    steps = (
        count_text(len(pipeline.filters), "filter"),
        count_text(len(pipeline.weighers), "weigher"),
    )
    complain(f"Wrote pipeline {pipeline.name}, with {' and '.join(steps)}.")
