"""What a plugin's author sees: `moorage.plugins`, and the example in the manual."""

import ast
import re
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import pytest

from moorage.engine import step as released
from moorage.plugins import (
    Filter,
    InvalidInputError,
    Reason,
    RefusalOrder,
    StepError,
    Weigher,
    host,
    try_filter,
    try_weigher,
)
from tests.support import build
from tests.support.core import Core

GUIDE = Path(__file__).parents[2] / "docs/guides/pipelines.md"
EXAMPLE = re.search(r"(?s)## Writing your own step.*?```python\n(.*?)```", GUIDE.read_text())[1]


def test_the_manuals_filter_is_short_imports_one_module_and_passes_its_test(tmp_path):
    nodes = ast.walk(ast.parse(EXAMPLE))
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [node.module for node in imports] == ["moorage.plugins"]
    assert len(EXAMPLE.splitlines()) <= 40
    (tmp_path / "certified.py").write_text(EXAMPLE)
    command = [sys.executable, "-m", "pytest", "certified.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "1 passed" in done.stdout, done.stdout


def test_the_manuals_filter_explains_a_refusal():
    module = {}
    exec(EXAMPLE, module)
    fleet = build.host("a"), build.pipeline("p", ["filter_has_trait"])
    answer = Core(*fleet, steps=[module["HasTrait"]]).send(build.request(pipeline="p"))
    assert answer["explanation"].endswith("The only candidate is a: it lacks CUSTOM_CERTIFIED.")


class Nobody(Filter):
    name = "nobody"

    def keep(self, run):
        return run.candidates.none()


@pytest.mark.parametrize(
    ("reasons", "wording", "verdict"),
    [
        ([Reason("missing_trait", traits={"B", "A"})], {}, "it lacks trait A, B"),
        ([Reason("too_hot"), Reason("cordoned")], {}, "too hot and it is cordoned"),
        ([Reason("hot", c=20)], {"hot": lambda c: f"it is at {c + 273} K"}, "it is at 293 K"),
        ([Reason("cordoned", by="{x}")], {"cordoned": "{by} closed it"}, "{x} closed it"),
    ],
)
def test_a_reason_takes_the_plugins_words_then_ours_then_its_code(reasons, wording, verdict):
    step = type("Step", (Nobody,), {"wording": wording, "reasons": lambda *_: reasons})
    assert try_filter(step, [host("a")]).verdicts == {"a": verdict}


def test_a_filter_without_reasons_is_named():
    assert try_filter(Nobody, [host("a")]).verdicts == {"a": "nobody removes it"}


def test_the_released_name_of_the_refusal_order_still_sets_it():
    class Old(Nobody):
        blame = released.Blame.ROOM

    class Older(Old):
        pass

    assert (Old.refusal_order, Older.refusal_order) == (RefusalOrder.ROOM, RefusalOrder.ROOM)
    assert Nobody.refusal_order == RefusalOrder.WHAT


class FreeCores(Weigher):
    name = "free_cores"
    defaults: ClassVar = {"except": ()}

    def weigh(self, run, survivors):
        if run.request.project in self.params["except"]:
            return None
        return (run.capacity()[0] - run.load()[0])[survivors]


def test_a_weigher_is_tried_with_parameters_and_a_request():
    hosts = [host("b", vcpus=8, used_vcpus=3), host("a", vcpus=4)]
    assert try_weigher(FreeCores, hosts) == {"a": 4, "b": 5}
    excepted = {"params": {"except": ["p1"]}, "request": {"project": "p1"}}
    assert try_weigher(FreeCores, hosts, **excepted) is None
    with pytest.raises(InvalidInputError, match="did you mean 'except'"):
        try_weigher(FreeCores, hosts, params={"excpt": ["p1"]})


@pytest.mark.parametrize("column", ["capacity", "load"])
def test_a_step_cannot_write_to_the_columns(column):
    class Scribbler(Weigher):
        name = "scribbler"

        def weigh(self, run, survivors):
            getattr(run, column)()[0] *= 2

    with pytest.raises(StepError, match="read-only"):
        try_weigher(Scribbler, [host("a")])
