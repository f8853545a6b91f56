"""Pipeline files: any mistake refuses the whole of one, and says where it is."""

import json
import re

import pytest

from moorage.engine.pipeline import Registry
from moorage.model.errors import InvalidInputError
from moorage.sources.pipeline_files import all_pipelines
from tests.support.build import pipeline, step

GOOD = """\
kind: Pipeline
metadata: {name: mine}
spec:
  filters:
    - name: filter_correct_az
    - name: filter_has_enough_capacity
      params:
        - {key: lockReserved, boolValue: true}
  weighers:
    - name: kvm_binpack
      multiplier: -1
      params:
        - key: resourceWeights
          floatMapValue: {memory: 1}
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "p.yaml").write_text(text if isinstance(text, str) else json.dumps(text))
        return all_pipelines(tmp_path, Registry())

    return load


def test_own_pipelines_add_to_and_override_the_shipped_ones(load):
    shipped = all_pipelines(None, Registry())
    assert load(GOOD).keys() == shipped.keys() | {"mine"}
    name = "kvm-hana-bin-packing"
    assert len(shipped[name].filters) == 16
    assert len(load(GOOD.replace("mine", name))[name].filters) == 2


@pytest.mark.parametrize(
    ("right", "wrong", "place", "advice"),
    [
        ("filter_correct_az", "filter_corect_az", "5:13", "did you mean 'filter_correct_az'?"),
        ("filter_correct_az", "correct_az", "5:13", "did you mean 'filter_correct_az'?"),
        ("filter_correct_az", "kvm_binpack", "5:13", "list it under weighers"),
        ("filter_correct_az", "filter_has_enough_capacity", "6:13", "is listed twice"),
        ("lockReserved", "lockReserve", "8:17", "did you mean 'lockReserved'?"),
        ("boolValue: true", "stringValue: x", "8:11", "takes a boolValue, not a stringValue"),
        (", boolValue: true", "", "8:11", "needs exactly one of"),
        ("boolValue: true", "boolValue: true, intValue: 1", "8:11", "needs exactly one of"),
        ("memory: 1", "memroy: 1", "13:11", "did you mean 'memory'?"),
        ("memory: 1", "memory: 0", "13:11", "must be above 0"),
        ("multiplier: -1", "multiplier: .nan", "11:19", "multiplier"),
        ("multiplier", "multipler", "10:7", "did you mean 'multiplier'?"),
        ("weighers", "weighters", "4:3", "did you mean 'weighers'?"),
        ("spec:", "spec:\n  type: detector", "6:5", "cannot have filters"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_advice(load, right, wrong, place, advice):
    with pytest.raises(InvalidInputError, match=f"p.yaml:{place}: .*{re.escape(advice)}"):
        load(GOOD.replace(right, wrong))


@pytest.mark.parametrize(
    ("steps", "error"),
    [
        ({"filters": ["filter_external_customer"]}, "domainNamePrefixes needs at least one entry"),
        ({"filters": [step("filter_allowed_projects", strict=True)]}, "takes no parameters"),
        ({"weighers": ["kvm_binpack"]}, "resourceWeights needs a weight"),
        ({"weighers": ["vmware_anti_affinity_noisy_projects"]}, "must differ from"),
        (
            {"weighers": [step("kvm_failover_reservation_consolidation", sameSpecPenalty=1)]},
            "below",
        ),
    ],
)
def test_steps_check_their_own_parameters(load, steps, error):
    with pytest.raises(InvalidInputError, match=error):
        load(pipeline("p", **steps))
