"""The shipped pipelines, the operator's own, and the steps that other packages add."""

from importlib import metadata
from pathlib import Path
from typing import Any

from moorage.engine.pipeline import Registry, compile_pipeline
from moorage.engine.step import Detector, Filter, Weigher
from moorage.model.errors import InvalidInputError, Problem
from moorage.model.pipeline import PipelineSpec
from moorage.sources.documents import read_documents
from moorage.sources.fleet_file import DOCUMENT_SUFFIXES
from moorage.sources.text import files_under, read_text
from moorage.wire.fields import validated
from moorage.wire.objects import kind_of
from moorage.wire.objects.pipeline import Pipeline

ENTRY_POINT_GROUP = "moorage.steps"
_PACKAGE = Path(__file__).parent.parent
# The wheel has them inside the package, and a checkout at its top.
SHIPPED = next(
    folder for folder in (_PACKAGE / "pipelines", _PACKAGE.parent.parent / "pipelines")
    if folder.is_dir()
)  # fmt: skip


def load_registry() -> Registry:
    steps = []
    for entry in sorted(metadata.entry_points(group=ENTRY_POINT_GROUP), key=lambda e: e.name):
        try:
            step = entry.load()
        except Exception as error:  # noqa: BLE001 - Importing runs someone else's code.
            raise InvalidInputError(f"cannot load the step {entry.value}: {error!r}") from None
        if not (isinstance(step, type) and issubclass(step, Filter | Weigher | Detector)):
            text = f"the step {entry.value} is no subclass of Filter, Weigher or Detector"
            raise InvalidInputError(text)
        if not isinstance(getattr(step, "name", None), str):
            raise InvalidInputError(f"the step {entry.value} has no `name`")
        steps.append(step)
    return Registry(steps)


def pipeline_files(path: Path | None) -> list[Path]:
    return files_under(path, DOCUMENT_SUFFIXES) if path else []


def read_pipelines(path: Path, registry: Registry) -> dict[str, PipelineSpec]:
    pipelines: dict[str, PipelineSpec] = {}
    problems: list[Problem] = []

    def read(document: Any) -> None:
        kind_of(document, [PipelineSpec.kind])
        spec = validated(Pipeline, document).value()
        compile_pipeline(spec, registry)
        if pipelines.setdefault(spec.name, spec) != spec:
            raise InvalidInputError("another pipeline has this name", "metadata", "name")

    for file in pipeline_files(path):
        try:
            read_documents(file, read_text(file), read)
        except InvalidInputError as invalid:
            problems += invalid.problems
    if problems:
        raise InvalidInputError.of(problems)
    if not pipelines and not path.is_dir():
        raise InvalidInputError(f"{path}: holds no pipelines")
    return pipelines


def all_pipelines(own: Path | None, registry: Registry) -> dict[str, PipelineSpec]:
    return read_pipelines(SHIPPED, registry) | (read_pipelines(own, registry) if own else {})
