"""Recording the release's surface, and choosing the Python names that are part of it."""

import importlib
import inspect
import json
import pkgutil
import re

from pydantic import BaseModel

import moorage.client
import moorage.wire
from moorage.engine import step
from moorage.model import errors
from tests.released.surface import describe
from tests.released.surface.declared import schemas

CLIENT_METHODS = "place query send results snapshot close __aenter__ __aexit__"
# The step classes, and the types that their methods' signatures name.
STEP_NAMES = "Step Filter Weigher Detector Blame Run World Detection Defaults Mask Positions Vector"
# Messages that no schema names.
UNTITLED_MODELS = "results:Result results:AnyResult notifications:Notification"


def freeze_surface(release, scratch):
    sections = []
    for section, names in describe(release, python_names(), scratch).items():
        lines = (f"{json.dumps(name)}: {json.dumps(names[name])}" for name in sorted(names))
        sections.append(f'"{section}": {{\n  ' + ",\n  ".join(lines) + "\n}")
    # One name a line keeps the file short and searchable.
    (release / "surface.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")


def python_names():
    yield from (f"moorage.client:{name}" for name in moorage.client.__all__)
    yield from (f"moorage.client:Client.{name}" for name in CLIENT_METHODS.split())
    yield from (f"moorage.engine.step:{name}" for name in STEP_NAMES.split())
    yield "moorage.model.descheduling:Detection"
    for cls in (step.Filter, step.Weigher, step.Detector):
        yield from _members(cls)
    for cls in _classes(errors):
        yield f"{errors.__name__}:{cls.__name__}"
        yield from _members(cls)
    yield from _message_models()
    yield from (f"moorage.wire.{name}" for name in UNTITLED_MODELS.split())


def _classes(module):
    classes = inspect.getmembers(module, inspect.isclass)
    return [cls for _, cls in classes if cls.__module__ == module.__name__]


def _members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("moorage.")]
    names = {name for base in ours for name in vars(base)}
    public = [name for name in names if name == "__init__" or not name.startswith("_")]
    return [f"{cls.__module__}:{cls.__name__}.{name}" for name in public]


def _message_models():
    """The models that a published schema names."""
    titles = set(re.findall(r"'title': '(\w+)', 'type': 'object'", repr(schemas())))
    for found in pkgutil.walk_packages(moorage.wire.__path__, "moorage.wire."):
        for cls in _classes(importlib.import_module(found.name)):
            if issubclass(cls, BaseModel) and cls.__name__ in titles:
                yield f"{found.name}:{cls.__name__}"
