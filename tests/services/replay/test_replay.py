"""`moorage replay` on streams and traces."""

import gzip
import json

import pytest

from moorage.model.policy import DAY
from moorage.services.replay.recent import Recent
from tests.support import build
from tests.support.processes import json_lines, moorage

HEAD = "arrival_s,batch,vcpus,memory_mib,lifetime_min_s,lifetime_max_s\n"
TRACE = HEAD + "0,0,4,1024,0,0\n299,1,4,1024,,\n300,2,4,1024,,\n99999,3,4,1024,0,300\n"


@pytest.fixture
def replay(cli, tmp_path):
    """On one host of 4 vCPUs. A list is written as a stream, and bytes or text as they are."""
    fleet = build.write_fleet(tmp_path / "fleet.json", [build.host("a", 4, 16)])

    def run(content, *flags, name="input"):
        path = tmp_path / name
        if isinstance(content, list):
            build.write_stream(path, content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return cli("replay", "--fleet", fleet, "--json", *flags, path)

    return run


def outcomes(ran):
    return [decision["outcome"] for decision in ran.decisions]


def at(seconds, body, **fields):
    return {"at": seconds, "body": body, **fields}


def test_holds_expire_on_the_virtual_clock_unless_vms_land(replay):
    stream = [at(0, build.request("x")), at(900, build.request("y")), at(901, build.request("z"))]
    assert outcomes(replay(stream)) == ["placed", "no_host", "placed"]
    assert outcomes(replay(stream, "--land")) == ["placed", "no_host", "no_host"]


def test_the_clock_stands_still_without_a_time_and_never_goes_back(replay):
    ran = replay([at("2030-01-01T00:00:00Z", build.request("x")), build.request("y"), at(5, {})])
    assert {decision["at"] for decision in ran.decisions} == {"2030-01-01T00:00:00Z"}


def test_the_same_input_gives_the_same_bytes(replay):
    stream = [build.request(f"vm-{number}", 1, 1) for number in range(6)]
    assert replay(stream).out == replay(stream).out


def test_a_deleted_vm_frees_its_room_and_its_late_landing_is_ignored_for_a_day(replay):
    landing = {"type": "vm.landed", "instance": "x", "host": "a", "vcpus": 4, "memory_mb": 1}
    probe = build.request("y", options={"read_only": True})
    deletion = {"type": "vm.deleted", "instance": "x"}
    stream = [build.request("x"), deletion, at(DAY, landing), probe, at(DAY + 1, landing), probe]
    assert outcomes(replay(stream, "--land")) == ["placed", "placed", "no_host"]


def test_a_repeated_id_is_decided_once_and_a_reused_one_is_rejected(replay):
    ran = replay([at(0, build.request(name, 1), id="m") for name in "xxyx"])
    assert [ran.summary[count] for count in ("placed", "repeated", "rejected")] == [1, 2, 1]


def test_what_is_remembered_is_bounded_by_age_and_by_count():
    recent = Recent(max_names=100)
    for number in range(1_000):
        recent.note(str(number), 0, 0)
    assert (len(recent), recent.get("899", 0), recent.get("900", 0)) == (100, None, 0)
    recent.note("late", DAY + 1, 0)
    assert len(recent) == 1


def test_it_stops_at_the_first_refusal_when_asked(replay):
    stream = [build.request(name, 2, 1) for name in "wxyz"]
    ran = replay(stream, "--stop-on-no-host")
    assert (ran.status, outcomes(ran)) == (1, ["placed", "placed", "no_host"])
    assert ran.summary["stopped_at_line"] == 3
    assert ran.summary["refusals_by_cause"] == {"filter_has_enough_capacity": 1}
    assert replay(stream).status == 0


@pytest.mark.parametrize(
    "bad",
    ['{"instance": ', '{"instance": "x"}', '{"type": "vm.landed"}', '{"at": "soon", "body": {}}'],
)
def test_a_bad_line_is_reported_by_number_and_the_run_goes_on_unless_strict(replay, bad):
    text = "\n".join(
        [json.dumps(build.request("x", 1, 1)), "", bad, json.dumps(build.request("y", 1, 1))]
    )
    ran = replay(text)
    assert (ran.status, ran.summary["placed"], ran.summary["bad_lines"]) == (0, 2, 1)
    assert "input:3: " in ran.err
    strict = replay(text, "--strict")
    assert (strict.status, len(strict.results), "input:3: " in strict.err) == (2, 1, True)


@pytest.mark.parametrize(
    ("content", "flags", "complaint"),
    [
        ("", (), "holds no requests"),
        (TRACE, ("--pipeline", "kvm-dense"), "did you mean 'kvm-dense-packing'"),
        (TRACE, ("--verify",), "is no capture"),
        (TRACE, ("--since", "noon"), "--since: must be a time"),
        ("arival_s,vcpus\n1,1\n", (), "'arival_s' should be 'arrival_s'"),
        ("arrival_s,vcpus\n1,1\n", (), "memory_mib: is required"),
    ],
)
def test_bad_input_names_its_cause(replay, content, flags, complaint):
    ran = replay(content, *flags)
    assert (ran.status, complaint in ran.err) == (2, True), ran.err


def test_a_traces_vms_leave_before_the_arrivals_of_the_same_time(replay):
    ran = replay(TRACE)
    assert outcomes(ran) == ["placed", "no_host", "placed", "no_host"]
    assert [decision["line"] for decision in ran.decisions] == [2, 3, 4, 5]
    assert outcomes(replay(TRACE, "--since", 299)) == ["placed", "no_host", "no_host"]


def test_an_exact_lifetime_is_taken_as_it_is(replay):
    trace = "arrival_s,vcpus,memory_mb,lifetime_s\n0,4,1,1.500\n1.499,4,1,\n1.5,4,1,\n"
    assert outcomes(replay(trace)) == ["placed", "no_host", "placed"]


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress(TRACE.encode(), mtime=0),
        TRACE.replace(",", ";").replace("\n", "\r\n").replace("1024", "1.024").encode("utf-8-sig"),
        TRACE.replace(",", "\t").encode("utf-16"),
        ("VM requests\n\n" + TRACE.upper().replace("\n", "\n,,,,,\n")).encode(),
    ],
)
def test_a_trace_reads_as_people_save_it(replay, saved):
    ran = replay(saved, "--strict")
    assert outcomes(ran) == ["placed", "no_host", "placed", "no_host"]


@pytest.mark.parametrize(
    "row", ["5,0,many,1,,", "5,0,0,1,,", "5,0,1.5,1,,", "5,0,1,1,,,9", "-5,0,1,1", "5"]
)
def test_a_bad_row_costs_only_itself(replay, row):
    ran = replay(f"{HEAD}0,0,1,1,,\n{row}\n9,0,1,1,,\n", name="t.csv")
    assert (ran.summary["placed"], ran.summary["bad_lines"], "t.csv:3: " in ran.err) == (2, 1, True)


def test_packing_is_measured_on_the_hosts_in_use(cli, tmp_path):
    hosts = [build.host("a", 8, 16), build.host("b", 8, 16, used=(2, 4)), build.host("c")]
    fleet = build.write_fleet(tmp_path / "fleet.json", hosts)
    stream = build.write_stream(tmp_path / "s", [build.request("x", 2, 12, force_hosts=["a"])])
    assert cli("replay", "--fleet", fleet, "--json", stream).summary["final"] == {
        "cpu_density": 4 / 16,
        "memory_density": 16 / 32,
        "stranded_vcpus": 6,
        "stranded_memory_gib": 4,
        "empty_hosts": 1,
    }


def test_it_reads_a_pipe_and_shows_a_bar_only_on_a_terminal(tmp_path, monkeypatch):
    fleet = build.write_fleet(tmp_path / "fleet.json", [build.host("a", 4, 16)])
    ran = moorage("replay", "--fleet", fleet, "--json", "-", stdin=TRACE)
    assert (len(json_lines(ran.stdout)), ran.stderr) == (5, "")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TTY_INTERACTIVE", "1")
    monkeypatch.setenv("TERM", "xterm")
    (tmp_path / "t.csv").write_text(TRACE)
    ran = moorage("replay", "--fleet", fleet, "--json", tmp_path / "t.csv")
    assert (len(json_lines(ran.stdout)), "100%" in ran.stderr) == (5, True)


def test_a_bound_with_a_thousands_point_is_no_fraction(replay):
    trace = "arrival_s;vcpus;memory_mib;lifetime_max_s\n0;4;1;1.200\n1199;4;1;\n1200;4;1;\n"
    assert outcomes(replay(trace)) == ["placed", "no_host", "placed"]


@pytest.mark.parametrize(
    "rows",
    [
        "0;4;16.384;7.200\n60;4;1;\n",
        "0,5;4;1;7.200\n60;4;1;\n",
        "0.5;4;1;7,200\n60;4;1;\n",
        "0;4;1;7.200,0\n60;4;1;\n",
        "0;4;1;7 200\n60;4;1;\n",
    ],
)
def test_a_traces_other_numbers_tell_thousands_from_a_fraction(replay, rows):
    ran = replay("arrival_s;vcpus;memory_mib;lifetime_s\n" + rows)
    assert outcomes(ran) == ["placed", "no_host"]


@pytest.mark.parametrize("lifetime", ["7.200", "7,200"])
def test_a_time_that_could_be_either_is_a_bad_line(replay, lifetime):
    ran = replay(f"arrival_s;vcpus;memory_mib;lifetime_s\n0;4;1;{lifetime}\n60;4;1;\n")
    assert (ran.summary["bad_lines"], outcomes(ran)) == (1, ["placed"])
    assert f"'{lifetime}' could be thousands or a fraction" in ran.err
