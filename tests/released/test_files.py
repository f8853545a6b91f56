"""Today's commands on the captures, fleet files and pipeline files of a release."""

import pytest

from tests.released.corrections import corrected_decision
from tests.released.releases import (
    FLEETS,
    differences,
    object_differences,
    place_the_example,
    read_fleet,
    read_json,
    replay,
)
from tests.support.processes import moorage


@pytest.mark.parametrize("name", ["whole", "since-checkpoint", "anonymised"])
def test_a_capture_replays_to_the_same_decisions(release, name):
    capture = release / f"capture-{name}.jsonl.gz"
    expected = read_json(release / "expected/replays.json.gz")[capture.name]
    assert expected[-1]["summary"]["recorded"] == len(expected) - 1 > 0
    assert differences(list(map(corrected_decision, expected)), replay(capture)) == []


@pytest.mark.parametrize("name", FLEETS)
def test_a_fleet_file_gives_the_same_objects(release, name, tmp_path):
    expected = read_json(release / "expected/fleets.json.gz")[name]
    today = read_fleet(release / name, tmp_path)
    assert object_differences(expected.values(), today.values()) == []


def test_the_example_is_placed_alike_by_the_released_pipelines(release):
    expected = read_json(release / "expected/placed.json.gz")["example"]
    today = place_the_example(release)
    for one in today:  # A decision may admit more of what it did not check.
        one["warnings"] = [text for text in one["warnings"] if not text.startswith("Not checked: ")]
    assert differences(expected, today, ignore={"at", "id"}) == []


def test_the_other_example_files_are_valid(release):
    files = ("plugins/my_package.yaml", "examples/tuning/baselines.yaml")
    done = moorage("validate", *files, "examples/tuning/hosts.csv", cwd=release)
    assert done.returncode == 0, done.stdout + done.stderr
