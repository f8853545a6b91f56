"""The commands that need no server, and how settings reach them."""

from pathlib import Path

import pytest

from moorage.cli.main import COMMANDS, build_app
from moorage.model.errors import InvalidInputError
from moorage.settings.base import read_config
from moorage.settings.connection import ServerSettings
from moorage.settings.scheduler import SchedulerSettings
from tests.support.build import host, pipeline, request, write_fleet, write_stream
from tests.support.processes import json_lines, moorage

ROOT = Path(__file__).parents[2]


@pytest.fixture
def place(tmp_path):
    fleet = write_fleet(tmp_path / "fleet.json", [host("a", gib=16), host("b", gib=8)])

    def place(messages, *words, **settings):
        stream = write_stream(tmp_path / "stream.jsonl", messages)
        return moorage("place", "--fleet", fleet, *words, stream, **settings)

    return place


def test_place_evaluates_each_request_against_the_unchanged_fleet(place):
    done = place([request("one"), {"id": "m2", "body": request("two")}], "--json", "--detail")
    first, second = json_lines(done.stdout)
    assert (done.returncode, first["hosts"], second["hosts"], second["message_id"]) == (
        0,
        ["a"],
        ["a"],
        "m2",
    )
    assert first["removed_by"] == {"b": "filter_has_enough_capacity"}


@pytest.mark.parametrize(
    ("worst", "status"),
    [
        (request(gib=99), 1),
        (request(cpu=0), 2),
        (request(intent="live_migration", source_host="x"), 3),
    ],
)
def test_the_exit_status_is_that_of_the_worst_answer(place, worst, status):
    done = place([worst, request()])
    assert (done.returncode, done.stdout.splitlines()[-1].split()[0]) == (status, "placed")


def test_users_text_cannot_drive_the_terminal(place):
    done = place([request("[red]x", specs={"trait:\x1b[2J\u202e": "required"})], "--detail")
    assert "[red]x" in done.stdout
    assert "\\x1b[2J\\u202e" in done.stdout


def test_a_missing_file_is_bad_input():
    done = moorage("place", "--fleet", "nowhere.csv", "-", stdin="")
    assert (done.returncode, done.stderr) == (2, "error: nowhere.csv: No such file or directory\n")


def test_validate_tells_files_apart_and_reports_each(tmp_path):
    bad = write_fleet(tmp_path / "p.json", [pipeline("p", ["filter_corect_az"])])
    stream = write_stream(tmp_path / "s.txt", [request(), request(cpu=0)])
    done = moorage("validate", "--json", ROOT / "examples/cloud", ROOT / "pipelines", bad, stream)
    reports = json_lines(done.stdout)
    assert (done.returncode, [report["valid"] for report in reports]) == (
        2,
        [True, True, False, False],
    )
    assert "did you mean 'filter_correct_az'" in reports[2]["errors"][0]
    assert "s.txt:2: flavor.vcpus" in reports[3]["errors"][0]


def test_flags_beat_variables_which_beat_the_config_file(tmp_path, monkeypatch):
    config = tmp_path / "moorage.toml"
    config.write_text("hold_candidates = 2\nhold_seconds = 2\nevacuation_shuffle_k = 2\n")
    monkeypatch.setenv("MOORAGE_HOLD_SECONDS", "3")
    monkeypatch.setenv("MOORAGE_EVACUATION_SHUFFLE_K", "3")
    monkeypatch.setenv("MOORAGE_HOST_SELECTOR", "a=1, b=2")
    found = SchedulerSettings.load(
        {"evacuation_shuffle_k": "4", "hold_seconds": None}, read_config(config)
    )
    assert (found.hold_candidates, found.hold_seconds, found.evacuation_shuffle_k) == (2, 3, 4)
    assert found.host_selector == {"a": "1", "b": "2"}


def test_a_bad_setting_is_named_and_its_value_is_not_shown(tmp_path):
    config = tmp_path / "moorage.yaml"
    config.write_text("hold_second: 5")
    with pytest.raises(InvalidInputError, match="did you mean 'hold_seconds'"):
        read_config(config)
    with pytest.raises(InvalidInputError, match="broker_url: must start with amqp") as refused:
        ServerSettings.load({"broker_url": "rabbit://user:hunter2@mq"}, {})
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        build_app(name)([name, "--help"], prog_name="moorage")
    assert f"Usage: moorage {name}" in capsys.readouterr().out
