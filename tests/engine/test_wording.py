"""Every reason that the source gives has words, and those words take its values."""

import ast
import inspect
from pathlib import Path
from string import Formatter

import moorage
from moorage.engine.filters import CLUSTER_FILTERS, FILTERS
from moorage.engine.step import Filter
from moorage.engine.wording import WORDING


def reasons_in_the_source():
    for file in Path(moorage.__file__).parent.rglob("*.py"):
        if "Reason(" in (source := file.read_text()):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Reason":
                    yield node.args[0].value, {keyword.arg for keyword in node.keywords}


def values_of(words):
    if isinstance(words, str):
        return {name for _, name, _, _ in Formatter().parse(words) if name}
    return set(inspect.signature(words).parameters)


def test_the_table_has_exactly_the_reasons_that_are_given():
    given = list(reasons_in_the_source())
    assert {code for code, _ in given} == set(WORDING)
    assert [code for code, values in given if values != values_of(WORDING[code])] == []


def test_no_shipped_filter_words_its_own_reasons():
    assert {step.verdict for step in (*FILTERS, *CLUSTER_FILTERS)} == {Filter.verdict}
