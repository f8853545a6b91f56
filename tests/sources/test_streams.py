"""Streams as people save them."""

import gzip
import json

import pytest

from moorage.sources.stream import read_stream
from moorage.wire import limits
from tests.support.build import request

BODIES = [request("é"), {"type": "vm.deleted", "instance": "é"}]
CLEAN = "".join(json.dumps(body, ensure_ascii=False) + "\n" for body in BODIES)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "stream.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_stream(path))

    return read


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        gzip.compress(CLEAN.encode("cp1252")),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace("\n", "\r\n\r\n  \r\n").rstrip(),
        "Requests of Monday\n\n# two of them\n" + CLEAN,
        json.dumps(BODIES),
        json.dumps(BODIES, indent=2),
        "\n".join(json.dumps(body, indent=2) for body in BODIES),
    ],
    ids=range(11),
)
def test_other_ways_of_saving_it_read_the_same(read, saved):
    assert [(line.kind, line.body) for line in read(saved)] == [
        ("request", BODIES[0]),
        ("event", BODIES[1]),
    ]


def test_a_line_may_carry_a_time_and_an_id(read):
    lines = [
        {"at": "1970-01-01T01:00:00+01:00", "id": "m", "body": BODIES[0]},
        {"at": 7.5, "body": {}},
    ]
    assert [(line.at, line.id) for line in read("\n".join(map(json.dumps, lines)))] == [
        (0, "m"),
        (7.5, ""),
    ]


@pytest.mark.parametrize(
    "bad",
    ['{"instance": ', '{"at": "noon", "body": {}}', "{" + "x" * limits.MESSAGE_BYTES],
    ids=range(3),
)
def test_a_bad_line_keeps_its_number_and_costs_no_other(read, bad):
    lines = read(f"{bad}\n{CLEAN}\n{bad}\n{CLEAN}")
    assert [line.number for line in lines if line.error] == [1, 5]
    assert [line.body for line in lines if not line.error] == BODIES * 2


@pytest.mark.parametrize("others", ["", CLEAN], ids=["alone", "among others"])
@pytest.mark.parametrize("name", ["vm-日", "vm-é", "vm-🙂"])
def test_an_id_with_a_cut_off_character_is_a_bad_line(read, name, others):
    line = json.dumps(request(name), ensure_ascii=False).encode()
    first, *rest = read(line.replace(name.encode(), name.encode()[:-1]) + f"\n{others}".encode())
    assert "a character is cut off" in str(first.error)
    assert [line.body for line in rest] == (BODIES if others else [])


def test_control_characters_in_one_line_do_not_change_how_the_others_are_decoded(read):
    lines = read(CLEAN + "\0" * 500 + "\n" + CLEAN)
    assert [line.body for line in lines if not line.error] == BODIES * 2
