"""Whatever a file says, and wherever its first accent stands, it reads as it was written."""

import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.sources.stream import read_stream
from moorage.sources.tables.separated import read_separated
from moorage.sources.text import open_text, read_text

LINE = '{"instance": "vm-1", "host": "node-7", "explanation": "It is the only host with room."}\n'
ASCII = st.text(st.characters(max_codepoint=127, exclude_characters="\r"))
ANY = st.text(st.characters(codec="utf-8", exclude_characters="\r"))


@pytest.fixture(scope="module")
def both_ways(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "file"

    def read(data):
        path.write_bytes(gzip.compress(data))  # Its first buffer is the smallest.
        with open_text(path) as text:
            return {text.read(), read_text(path)}

    return read


@settings(max_examples=60)
@given(ASCII, st.sampled_from([0, 200]), ANY, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_is_never_taken_for_another_encoding(both_ways, start, lines, rest, encoding):
    text = f"#{start}{LINE * lines}{rest}"
    assert both_ways(text.encode(encoding)) == {text}


@pytest.mark.parametrize("character", "ø日🙂")
def test_the_first_buffer_may_end_before_or_inside_the_first_accent(both_ways, tmp_path, character):
    (tmp_path / "probe").write_bytes(gzip.compress(LINE.encode() * 5_000))
    with open_text(tmp_path / "probe") as probe:
        edge = len(probe.buffer.peek(2**22))
    for length in range(edge - 4, edge + 2):
        text = f"{(LINE * 5_000)[:length]}{character}\n"
        assert both_ways(text.encode()) == {text}


@pytest.mark.parametrize("text", ['"xü:a\n', "cä~\n#", "name\nzürich\n"])
def test_even_a_few_bytes_of_windows_1252_are_recognised(both_ways, text):
    assert both_ways(text.encode("cp1252")) == {text}


def test_windows_1252_may_begin_after_the_first_buffer(tmp_path):
    path = tmp_path / "file.gz"
    path.write_bytes(gzip.compress(f'{LINE * 5_000}{{"instance": "zürich"}}\n'.encode("cp1252")))
    assert [*read_stream(path)][-1].body == {"instance": "zürich"}
    path.write_bytes(gzip.compress(("name\n" + "basel\n" * 50_000 + "zürich\n").encode("cp1252")))
    with open_text(path) as text:
        assert [*read_separated(path, text, ["name"]).rows][-1][1] == {"name": "zürich"}
