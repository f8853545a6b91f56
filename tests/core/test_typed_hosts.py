"""A host's name works in any letter case, and short where that is unambiguous."""

import pytest

from moorage.model.errors import InvalidInputError
from moorage.model.inventory.host_names import HostNames
from moorage.wire.capture.anonymise import Anonymiser
from moorage.wire.capture.lines import journal_line, start_lines
from tests.support import build
from tests.support.build import host, request
from tests.support.core import Core

ONE, TWO = "cmp-01.Example.test", "cmp-02.Example.test"
NAMES = HostNames({ONE, TWO, "edge.east.test", "edge.west.test", "plain", "A", "a", "10.0.0.1"})
each_spelling = pytest.mark.parametrize("typed", [ONE, ONE.upper(), "cmp-01", "CMP-01.example"])


def fleet():
    return host(ONE), host(TWO, used=(32, 128))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" Cmp-01.example.TEST. ", ONE),
        ("EDGE.east", "edge.east.test"),
        ("plain.example.test", "plain"),
        ("A", "A"),
        ("a", "a"),
    ],
)
def test_a_name_is_found(typed, meant):
    assert NAMES.require(typed) == meant


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ("edge", "could be any of edge.east.test, edge.west.test"),
        ("cpm-02", f"did you mean '{TWO}'"),
        ("cmp-01.other.test", f"did you mean '{ONE}'"),
        ("cmp-0", "unknown host"),
        ("10", "unknown host"),
        ("plain.50000", "unknown host"),
    ],
)
def test_a_name_is_never_guessed(typed, error):
    with pytest.raises(InvalidInputError, match=error):
        NAMES.require(typed)


@each_spelling
def test_in_a_request(typed):
    core = Core(*fleet())

    def hosts(**fields):
        answer = core.ask(request(**fields))
        assert not [text for text in answer["warnings"] if "unknown host" in text]
        return answer["hosts"]

    assert hosts(ignore_hosts=[typed]) == [TWO]
    assert hosts(force_hosts=[typed]) == hosts(destination={"host": typed}) == [ONE]
    assert hosts(group={"id": "g", "policy": "affinity", "hosts": [typed]}) == [ONE]


def test_a_request_is_told_of_a_host_that_does_not_exist():
    answer = Core(*fleet()).ask(request(ignore_hosts=["cpm-01"]))
    assert f"In `ignore_hosts`: unknown host 'cpm-01'; did you mean '{ONE}'?" in answer["warnings"]


@each_spelling
def test_in_an_event_a_pipeline_and_a_fleet(typed, tmp_path, cli):
    own = build.pipeline("own", [build.step("filter_exclude_hosts", excludedHosts=[typed])])
    core = Core(own, *fleet())
    core.event("vm.landed", "vm", host=typed, vcpus=1, memory_mb=6 * 1024)
    assert core.free_gib() == {ONE: 250, TWO: 128}
    assert core.ask(request("other", pipeline="own"))["hosts"] == [TWO]

    objects = [*fleet(), build.flavor("f", 1, 1), build.vm("vm", typed, "f")]
    path = build.write_fleet(tmp_path / "fleet.json", objects)
    [plan] = cli("drain", typed, "--fleet", path, "--json").results
    assert [(move["source"], move["destination"]) for move in plan["moves"]] == [(ONE, TWO)]


def test_an_event_from_another_domain_is_not_about_our_host():
    core = Core(host("cmp-01"))
    core.event("vm.landed", "vm", host="cmp-01.other.test", vcpus=1, memory_mb=1024)
    assert core.free_gib() == {"cmp-01": 256}


def test_a_host_that_comes_later_makes_a_short_name_ambiguous():
    core = Core(*fleet())
    assert core.ask(request(force_hosts=["cmp-01"]))["hosts"] == [ONE]
    core.observe(*fleet(), host("cmp-01.other.test"))
    answer = core.ask(request(force_hosts=["cmp-01"]))
    assert (answer["outcome"], "could be any of" in str(answer["warnings"])) == ("no_host", True)


@each_spelling
def test_an_anonymised_capture_keeps_what_was_meant(typed, tmp_path, cli):
    own = build.pipeline("own", [build.step("filter_exclude_hosts", excludedHosts=[typed])])
    core = Core(own, *fleet())
    lines, core.records = list(start_lines(core.state, (), core.now)), []
    core.send(request("ignoring", ignore_hosts=[typed]))
    core.send(request("excluding", pipeline="own"))
    core.event("vm.landed", "large", host=typed, vcpus=64, memory_mb=1024)
    core.send(request("after"))
    lines += filter(None, map(journal_line, core.records))
    capture = build.write_stream(tmp_path / "capture.jsonl", map(Anonymiser().line, lines))

    ran = cli("replay", capture, "--verify", "--json")

    assert (ran.status, [len(one["hosts"]) for one in ran.decisions]) == (0, [1, 1, 1]), ran
