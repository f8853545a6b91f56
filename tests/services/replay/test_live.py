"""Capture, drain and paced submission against real processes."""

import gzip
import json
import signal
import subprocess
from datetime import datetime

import pytest

from tests.servers.polling import until
from tests.support import build
from tests.support.processes import MOORAGE, Daemon, environment, json_lines, moorage

GROUP = {"id": "web", "policy": "anti-affinity"}


def essence(decision):
    return [decision[field] for field in ("outcome", "hosts", "held", "explanation", "warnings")]


def test_a_capture_across_a_failover_replays_to_identical_decisions(stack, cli):
    hosts = [build.host(f"h{n}", 16, 64) for n in range(4)]
    stack.fleet(*hosts)
    settings = {"hold_seconds": 2, "lease_seconds": 1.5, "checkpoint_entries": 1}
    first, client = stack.worker(**settings).ready(), stack.client()
    second = stack.worker(**settings)
    for name in ("gone", "early"):
        host = client.call(build.request(name))["host"]
        client.event({"type": "vm.landed", "instance": name, "host": host})
    before = client.event({"type": "vm.deleted", "instance": "gone"})["at"]
    first.wait_for_log("checkpoint written")
    second.ready()

    def boot(names):
        for number, name in enumerate(names):
            body = build.nova_request(name) if number % 2 else build.request(name, group=GROUP)
            decisions.append(client.call(body, message_id=name))
            if number % 3 and (host := decisions[-1]["host"]):
                client.event({"type": "vm.landed", "instance": name, "host": host})

    decisions = []
    boot(f"a{n}" for n in range(8))
    first.kill()
    size = {"vcpus": 8, "memory_mb": 1024}
    client.event({"type": "vm.landed", "instance": "gone", "host": "h0", **size})
    boot(f"b{n}" for n in range(8))
    stack.fleet(*hosts[1:], build.host("h9", 16, 64))
    until(lambda: [line for line in second.logged("source applied") if line["source"] == "fleet"])
    second.wait_for_log("hold dropped")
    boot(f"c{n}" for n in range(14))
    assert len({decision["epoch"] for decision in decisions}) > 1
    assert {decision["outcome"] for decision in decisions} == {"placed", "no_host"}

    path, since = stack.folder / "capture.jsonl.gz", datetime.fromisoformat(before).timestamp()
    url = stack.settings["database_url"]
    assert cli("capture", "--database-url", url, "--since", since + 0.0005, "-o", path).status == 0
    assert build.SECRET.encode() not in gzip.decompress(path.read_bytes())
    ran = cli("replay", path, "--verify", "--strict", "--json")
    assert ran.status == 0
    assert list(map(essence, ran.decisions)) == list(map(essence, decisions))

    # What pruning leaves: a checkpoint, and the entries from its own on.
    floor = stack.sql("SELECT max(seq) FROM moorage_checkpoint")[0][0]
    stack.sql("DELETE FROM moorage_checkpoint WHERE seq < $1", floor)
    stack.sql("DELETE FROM moorage_journal WHERE seq < $1", floor)
    ran = cli("capture", "--database-url", url, "--since", "2d", "--anonymise", "-o", path)
    assert (ran.status, "only reaches back to" in ran.err) == (0, True)
    assert json.loads(gzip.decompress(path.read_bytes()).split(b"\n")[0])["body"]["seq"] == floor


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("up")
    hosts = [build.host("a", traits=["CUSTOM_GPU"]), build.host("b"), build.host("<c>")]
    with Daemon(folder, "up", "--fleet", build.write_fleet(folder / "fleet.json", hosts)) as daemon:
        yield daemon.ready()


def test_following_captures_a_paced_stream_and_ends_cleanly(up, cli, tmp_path):
    path = tmp_path / "capture.jsonl"
    words = [*MOORAGE, "capture", "--follow", "--url", up.url, "-o", str(path)]
    lines = [
        {"at": at, "body": build.request(f"paced-{at}", 1, 1, force_hosts=["b"])}
        for at in (1_000, 1_050, 1_100)
    ]
    stream = build.write_stream(tmp_path / "stream.jsonl", lines)
    with subprocess.Popen(words, env=environment({})) as following:
        try:
            until(lambda: path.exists() and path.read_text())
            started = datetime.now().timestamp()  # noqa: DTZ005
            sent = cli("submit", stream, "--speed", 100, "--url", up.url, "--json").results
            until(lambda: "paced-1100" in path.read_text())
        finally:
            following.send_signal(signal.SIGINT)
    assert following.returncode == 0
    assert datetime.fromisoformat(sent[-1]["at"]).timestamp() - started >= 0.99
    ran = cli("replay", path, "--verify", "--json")
    assert list(map(essence, ran.decisions)) == list(map(essence, sent))

    ran = moorage("capture", "--url", up.url, "--until", sent[0]["at"])
    assert [line["body"]["instance"] for line in json_lines(ran.stdout) if "decision" in line][
        -1
    ] == "paced-1000"


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (("capture", "--since", "yesterday"), "since: must be now, a time ago"),
        (("capture", "--since", "1h", "--until", "2h"), "since: lies after"),
        (("capture", "-o", "/missing/capture"), "No such file"),
        (("submit", "-", "--speed", 0), "--speed: must be above 0"),
        (("drain", "z"), "unknown host 'z'"),
    ],
)
def test_bad_input_is_refused(up, cli, words, complaint):
    ran = cli(*words, "--url", up.url)
    assert (ran.status, complaint in ran.err) == (2, True), ran.err


def test_a_live_drain_knows_what_each_vm_asked_for_and_changes_nothing(up, cli, tmp_path):
    messages = [
        build.request("trainer", specs={"trait:CUSTOM_GPU": "required"}),
        {"type": "vm.landed", "instance": "trainer", "host": "a"},
        build.request("web-1", group=GROUP, force_hosts=["a"]),
        build.request("web-2", group=GROUP, force_hosts=["b"]),
    ]
    cli("submit", build.write_stream(tmp_path / "stream.jsonl", messages), "--url", up.url)

    def ledger():
        kinds = {"Hypervisor", "Reservation", "VirtualMachine"}
        return [one for one in up.get("/api/v1/snapshot").json()["items"] if one["kind"] in kinds]

    before = ledger()
    ran = cli("drain", "a", "--url", up.url, "--json")
    plan = ran.results[0]
    assert (ran.status, [one["instance"] for one in plan["blockers"]]) == (1, ["trainer"])
    assert [(one["instance"], one["destination"]) for one in plan["moves"]] == [("web-1", "<c>")]
    assert 'action="/drain"' in up.get("/hosts/a").text
    page = up.get("/drain", host="a", lost="true").text
    assert "a cannot be lost" in page
    assert ("&lt;c&gt;" in page, "<c>" in page) == (True, False)
    assert up.get("/drain", host="z").status_code == 400
    assert ledger() == before
