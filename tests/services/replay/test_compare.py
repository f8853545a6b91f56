"""`moorage compare`."""

import re

import pytest

from tests.services.replay.day import Day
from tests.support import build

SPREAD, DENSE = "kvm-general-purpose-load-balancing", "kvm-dense-packing"
MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def compare(cli, tmp_path):
    """Two small VMs and a large one, which only fits if the small ones share a host."""
    fleet = build.write_fleet(tmp_path / "two.json", [build.host(name, 8, 32) for name in "ab"])
    requests = [build.request("x", 2, 8), build.request("y", 2, 8), build.request(MARKUP, 8, 32)]
    stream = build.write_stream(tmp_path / "stream.jsonl", requests)
    return lambda *flags: cli("compare", stream, "--fleet", fleet, *flags)


def test_each_changed_decision_has_its_reason(compare):
    ran = compare("--pipeline", DENSE, "--pipeline", SPREAD, "--json")
    moved, refused = (result["change"] for result in ran.decisions)
    assert (moved["kind"], moved["instance"], moved["line"]) == ("other_host", "y", 2)
    assert re.match(r"The baseline chose a, which trails b .* through kvm_binpack", moved["reason"])
    assert (refused["kind"], refused["baseline"]["host"]) == ("newly_refused", "b")
    assert "The baseline chose b, but it is 2 vCPUs and 8 GiB short" in refused["reason"]
    dense, spread = ran.summary["variants"]
    assert (dense["name"], dense["no_host"], spread["no_host"], spread["changed"]) == (
        DENSE,
        0,
        1,
        2,
    )
    assert dense["mean"]["empty_hosts"] > spread["mean"]["empty_hosts"]
    assert ran.status == 0


@pytest.mark.parametrize(
    ("order", "gate", "status"),
    [
        ((DENSE, SPREAD), "refusals", 1),
        ((DENSE, SPREAD), "refusals=1", 0),
        ((SPREAD, DENSE), "refusals,cpu-density,memory-density,empty-hosts", 0),
        ((SPREAD, DENSE), "refusals=-2", 1),
        ((DENSE, SPREAD), "cpu-density=5", 1),
        ((DENSE, SPREAD), "empty-hosts", 1),
        ((SPREAD, DENSE), "changes", 1),
        ((DENSE, DENSE), "changes", 0),
        ((DENSE, SPREAD), "refusal", 2),
        ((DENSE, SPREAD), "refusals=nan", 2),
    ],
)
def test_a_gate_sets_the_exit_status(compare, order, gate, status):
    ran = compare("--pipeline", order[0], "--pipeline", order[1], "--fail-on", gate)
    assert (ran.status, " fails on " in ran.out) == (status, status == 1)


@pytest.mark.parametrize(
    ("gate", "size"), [("stranded-cpu", (9, 32)), ("stranded-memory", (8, 33))]
)
def test_a_gate_sees_room_that_no_vm_can_use(compare, tmp_path, gate, size):
    odd = build.write_fleet(tmp_path / "odd.json", [build.host(name, *size) for name in "ab"])
    ran = compare(
        "--fleet", odd, "--pipeline", DENSE, "--fail-on", "stranded-cpu,stranded-memory", "--json"
    )
    assert [failure.split()[3] for failure in ran.summary["failures"]] == [f"{gate}:"]


def test_fleets_are_compared_too(compare, tmp_path):
    more = build.write_fleet(tmp_path / "three.json", [build.host(name, 8, 32) for name in "abc"])
    ran = compare("--fleet", more, "--json")
    assert [(one["hosts"], one["no_host"]) for one in ran.summary["variants"]] == [(2, 1), (3, 0)]
    assert "This variant chose c, but it is not in the inventory" in ran.out


def test_one_variant_is_set_against_the_input_as_it_stands(cli, compare, tmp_path):
    assert "nothing to compare" in compare().err
    variants = compare("--pipeline", DENSE, "--json").summary["variants"]
    assert [(one["name"], one["no_host"]) for one in variants] == [("as it stands", 1), (DENSE, 0)]
    capture = build.write_stream(tmp_path / "capture.jsonl", Day(1).capture(30)[0])
    captured, dense = cli("compare", capture, "--pipeline", DENSE, "--json").summary["variants"]
    assert (captured["name"], captured["different"]) == ("as captured", 0)
    assert dense["changed"] > 0


def test_the_page_stands_alone_and_keeps_names_as_text(compare, tmp_path):
    path = tmp_path / "report.html"
    compare("--pipeline", DENSE, "--pipeline", SPREAD, "--html", path, "--fail-on", "refusals")
    page = path.read_text()
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|<link|src=|href=|url\(", page)
    assert page.count("<figure>") == 6
    assert len(re.findall(r'<polyline class="v\d" points="[\d.]+,[\d.]+( [\d.,]+){2}"', page)) == 12
    assert "fails on refusals: 1 more" in page


def test_a_page_that_cannot_be_written_is_refused_before_the_work(compare, tmp_path):
    for path in (tmp_path / "missing" / "report.html", tmp_path / "stream.jsonl"):
        ran = compare("--pipeline", DENSE, "--html", path)
        assert (ran.status, ran.out) == (2, "")
