"""The file that --config names."""

import os
from pathlib import Path

import pytest

from moorage.model.errors import InvalidInputError
from moorage.settings.base import read_config
from moorage.settings.connection import ScopeSettings
from moorage.settings.http import AccessSettings
from moorage.settings.liquid import LiquidSettings
from moorage.settings.nova import HookSettings
from moorage.settings.scheduler import SchedulerSettings


@pytest.fixture
def load(tmp_path):
    def load(group, text, name="moorage.yaml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return group.load({}, read_config(tmp_path / name))

    return load


@pytest.mark.parametrize("name", ["no", "on", "010", "10"])
def test_a_name_stays_as_it_was_written(load, name):
    assert load(ScopeSettings, f"scope: {name}").scope == name
    assert load(SchedulerSettings, f"host_selector: {{a: {name}}}").host_selector == {"a": name}


@pytest.mark.parametrize(("text", "number"), [("010", 10), ("1_000", 1_000), ("1.5", 1.5)])
def test_numbers_are_decimal(load, text, number):
    assert load(SchedulerSettings, f"hold_seconds: {text}").hold_seconds == number


@pytest.mark.parametrize(
    ("word", "value"), [("yes", True), ("On", True), ("true", True), ("NO", False), ("off", False)]
)
def test_a_switch_takes_the_words_of_yaml_1_1(load, word, value):
    assert load(AccessSettings, f"no_auth: {word}").no_auth is value
    text = f"flavor_group_resource_config: {{v1: {{ram: {{handles_commitments: {word}}}}}}}"
    options = load(LiquidSettings, text).flavor_group_resource_config["v1"]
    assert options.ram.handles_commitments is value


@pytest.mark.parametrize("word", ["off", "Off", "no", "false"])
def test_the_hook_can_be_switched_off_with_any_of_them(load, word):
    assert load(HookSettings, f"hook_mode: {word}").hook_mode == "off"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.yaml", "---\nHold-Seconds: 7\n"),
        ("c.json", '{\n\t"hold_seconds": 7\n}'),
        ("c.json", '# ours\n{"hold_seconds": 7}'),
        ("c.toml", "\ufeffhold_seconds = 7"),
    ],
)
def test_every_format_reads_the_same(load, name, text):
    assert load(SchedulerSettings, text, name).hold_seconds == 7


@pytest.mark.parametrize(
    ("name", "text", "error"),
    [
        ("c.json", '// ours\n{"scope": "a"}', "c.json:1:1: malformed JSON: JSON has no comments"),
        ("c.yaml", "scope: a\nbroker_url: [amqp://u:hunter2@mq", "malformed YAML"),
        ("c.yaml", "scope: a\n---\nscope: b", "must map the names of settings"),
        ("c.yaml", "- scope", "must map the names of settings"),
        ("c.toml", "broker_url = amqp://u:hunter2@mq", "at line 1"),
    ],
)
def test_a_bad_file_is_refused_without_quoting_it(load, name, text, error):
    with pytest.raises(InvalidInputError, match=error) as refused:
        load(ScopeSettings, text, name)
    assert "hunter2" not in str(refused.value)


def test_a_missing_file_is_an_error_and_a_pipe_is_read(tmp_path):
    with pytest.raises(InvalidInputError, match="No such file"):
        read_config(tmp_path / "missing.yaml")
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb"):
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(b"scope: piped")
        assert read_config(Path(f"/dev/fd/{reading}")) == {"scope": "piped"}
