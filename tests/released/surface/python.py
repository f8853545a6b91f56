"""Python names, with their arguments and attributes."""

import inspect
import json
import pkgutil
from enum import Enum
from pathlib import Path

from pydantic import BaseModel

from tests.released.releases import install_plugin, run_with
from tests.support import build

OBSERVER = '[project.entry-points."moorage.steps"]\nobserver = "observer:Observer"\n'


def describe_names(names):
    described = {}
    for name in names:
        try:
            described[name] = facts_of(pkgutil.resolve_name(name))
        except (ImportError, AttributeError):
            continue  # `breaks` reports the name as gone.
    return described


def describe_run(release, scratch):
    """What a step from another package finds in the `run` that it is given."""
    env = install_plugin(Path(__file__).with_name("observer.py"), OBSERVER, scratch)
    pipeline = build.write_fleet(scratch / "observe.json", [build.pipeline("see", ["observer"])])
    request = build.request(pipeline="see", group={"id": "web", "policy": "affinity"})
    files = ("--fleet", release / "fleet.yaml", "--pipelines", pipeline)
    done = run_with(env, "place", *files, "-", stdin=json.dumps(request))
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[0])


def facts_of(value):
    if inspect.isclass(value):
        return sorted(_class_facts(value))
    return sorted(_call_facts(value)) if inspect.isroutine(value) else []


def _class_facts(cls):
    if issubclass(cls, BaseModel):
        yield from (f"has {name}" for name in cls.model_fields)
    elif issubclass(cls, Enum):
        yield from (f"has {one.name} = {one.value!r}" for one in cls)
    elif issubclass(cls, tuple):
        yield from _call_facts(cls)
    elif issubclass(cls, Exception):
        yield from (f"is caught as {base.__name__}" for base in cls.__mro__)
    yield from (f"requires the method {name}" for name in getattr(cls, "__abstractmethods__", ()))


def _call_facts(function):
    if inspect.iscoroutinefunction(function):
        yield "is awaited"
    elif not inspect.isasyncgenfunction(function):
        yield "returns at once"
    for position, one in enumerate(inspect.signature(function).parameters.values()):
        if one.kind in {one.VAR_POSITIONAL, one.VAR_KEYWORD}:
            yield f"takes {one.kind.description} arguments"
            continue
        if one.kind is not one.KEYWORD_ONLY:
            yield f"takes {one.name} at position {position}"
        if one.kind is not one.POSITIONAL_ONLY:
            yield f"takes {one.name} by name"
        if one.default is one.empty:
            yield f"requires {one.name}"
        else:
            yield f"{one.name} defaults to {one.default!r}"
