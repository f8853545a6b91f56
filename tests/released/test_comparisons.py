"""The comparisons of the other tests here let additions pass, and nothing else."""

import pytest

from tests.released.releases import differences, object_differences
from tests.released.surface import breaks
from tests.released.surface.python import facts_of
from tests.support import build


@pytest.mark.parametrize(
    ("today", "count"),
    [
        ({"hosts": ["a"], "held": {"a": 1.0}, "cause": "new"}, 0),
        ({"hosts": ["a"], "held": {"a": 1.0 + 1e-12, "new": None}}, 0),
        ({"hosts": ["a"]}, 1),
        ({"hosts": ["a", "b"], "held": {"a": 1.0}}, 1),
        ({"hosts": ["b"], "held": {"a": 1.001}}, 2),
        ({"hosts": None, "held": {}}, 2),
    ],
)
def test_a_result_may_only_gain_fields(today, count):
    assert len(differences({"hosts": ["a"], "held": {"a": 1.0}}, today)) == count


def test_a_ledger_may_neither_gain_nor_lose_an_object():
    found = object_differences([build.host("a")], [build.host("b")])
    assert found == [".Hypervisor/a is gone", "Hypervisor/b is new"]


@pytest.mark.parametrize(
    ("today", "compatible"),
    [
        (lambda url, scope="default", timeout=1: None, True),
        (lambda url=None, scope="default": None, True),
        (lambda address, scope="default": None, False),
        (lambda url, timeout=1, scope="default": None, False),
        (lambda url, *, scope="default": None, False),
        (lambda url, scope="other": None, False),
        (lambda url, scope="default", *, timeout: None, False),
        (lambda url: None, False),
    ],
)
def test_a_function_may_only_gain_optional_arguments(today, compatible):
    released = {"connect": facts_of(lambda url, scope="default": None)}
    assert (breaks(released, {"connect": facts_of(today)}) == []) == compatible


def test_a_name_may_be_added_but_not_removed():
    assert breaks({"old": [], "kept": []}, {"kept": [], "new": ["requires x"]}) == ["old is gone"]


@pytest.mark.parametrize(
    ("today", "compatible"),
    [({"a": {"b": 1, "c": 2}}, True), ({"a": {"b": 2}}, False), ({"a": {"c": 2}}, False)],
)
def test_the_default_of_an_object_may_only_gain_fields(today, compatible):
    released = {"spec": ["defaults to {'a': {'b': 1}}"]}
    assert (breaks(released, {"spec": [f"defaults to {today}"]}) == []) == compatible
