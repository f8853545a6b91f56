"""`moorage up` with no server set, used through its commands, its HTTP API and the client."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from moorage.client import Decision, UnavailableError, connect
from tests.servers.polling import until
from tests.support.build import SECRET, host, nova_request, request, write_fleet, write_stream
from tests.support.processes import MOORAGE, Daemon, environment, json_lines, moorage

ROOT = Path(__file__).parents[2]


def start(folder, *words, **settings):
    fleet = folder / "fleet.json"
    if not fleet.exists():
        write_fleet(fleet, [host("a", gib=32), host("b", gib=16, zone="az-b")])
    return Daemon(folder, "up", "--fleet", fleet, *words, **settings)


@pytest.fixture
def up(tmp_path):
    with start(tmp_path) as daemon:
        yield daemon.ready()


def test_submit_keeps_the_streams_order_and_state_survives_a_crash(up, tmp_path):
    messages = [
        {"id": "first", "body": request("one", gib=32)},
        request("two", gib=32),
        {"type": "vm.deleted", "instance": "one"},
        request("three", gib=32),
    ]
    stream = write_stream(tmp_path / "s.jsonl", messages)
    stream.write_text(stream.read_text() + "{broken\n")
    done = moorage("submit", stream, "--json", url=up.url)
    answers = json_lines(done.stdout)
    assert [one["outcome"] for one in answers] == [
        "placed",
        "no_host",
        "applied",
        "placed",
        "rejected",
    ]
    assert (done.returncode, answers[-1]["explanation"][:7]) == (2, "Line 5:")

    up.kill()
    with start(tmp_path) as again:
        place = f"{again.ready().url}/api/v1/requests"
        assert httpx.post(place, json=request("four", gib=32)).json()["outcome"] == "no_host"
        repeat = httpx.post(place, json=request("one", gib=32), params={"message_id": "first"})
        assert repeat.json() == answers[0]
        assert again.terminate() == 0


def test_capacity_says_that_it_asks_the_server_when_it_also_has_a_fleet(up):
    done = moorage("capacity", "--fleet", "other.csv", "--vcpus", 1, "--memory-mb", 1, url=up.url)
    assert (done.returncode, "other.csv is not read" in done.stderr) == (0, True)


def test_the_operators_commands(up):
    httpx.post(f"{up.url}/api/v1/requests", json=nova_request("vm", hosts=["a"]))
    httpx.post(f"{up.url}/api/v1/requests", json=nova_request("huge", gib=999, hosts=["a"]))
    status = json.loads(moorage("status", "--json", url=up.url).stdout)
    assert (status["healthy"], status["holds"], status["hosts"], status["epoch"]) == (True, 1, 2, 1)
    assert [(one["cause"], one["count"]) for one in status["refusals"]] == [
        ("filter_has_enough_capacity", 1)
    ]
    assert "4 vCPUs and 16 GiB" in moorage("reservations", "list", url=up.url).stdout
    assert "Released 1 hold" in moorage("reservations", "release", "vm", url=up.url).stdout
    assert up.get("/api/v1/reservations").json()["items"] == []
    metrics = up.get("/metrics").text
    for line in (
        'moorage_decisions_total{cause="",outcome="placed"} 1.0',
        'moorage_hosts_removed_total{step="filter_has_enough_capacity"} 2.0',
        "moorage_answer_seconds_count 3.0",
        "moorage_lock_held 1.0",
        "moorage_holds 0.0",
    ):
        assert line in metrics
    decided = up.logged("decision")[0]
    assert (decided["instance"], decided["request_id"], len(decided["message_id"])) == (
        "vm",
        "req-1",
        32,
    )
    assert SECRET not in up.log_file.read_text()


def test_why_says_that_its_history_is_cut_and_that_nothing_needs_fixing(up, cli):
    refusal = up.post("/api/v1/requests", request(gib=999)).json()["id"]
    for _ in range(12):
        up.post("/api/v1/requests", request())
    up.post("/api/v1/events", {"type": "vm.landed", "instance": "vm", "host": "a"})
    ran = cli("why", refusal, "--fix", "--url", up.url)
    assert (ran.status, "Nothing to fix. It is running on a by now." in ran.out) == (0, True)
    assert "These are 12 of 13." in cli("why", refusal, "--url", up.url).out


def test_the_examples_and_tail(up):
    def run(*command):
        return subprocess.Popen(command, env=environment({}), stdout=subprocess.PIPE, text=True)

    def produce():
        with run(sys.executable, ROOT / "examples/producer.py", up.url) as producer:
            return producer.stdout.read()

    assert [line.split()[0] for line in produce().splitlines()] == ["placed", "applied", "applied"]
    words = ("--after", "0", "--topic", "decision.#", "--count", "1", "--json", "--url", up.url)
    with run(*MOORAGE, "tail", *words) as tail:
        assert json.loads(tail.stdout.read())["outcome"] == "placed"

    heard = up.log_file.with_name("heard")
    with heard.open("w") as out:
        subscriber = subprocess.Popen(
            [sys.executable, ROOT / "examples/subscriber.py", up.url], stdout=out
        )
    try:
        place = f"{up.url}/api/v1/requests"
        until(
            lambda: httpx.post(place, json=request("again")) and "again placed" in heard.read_text()
        )
    finally:
        subscriber.kill()
        subscriber.wait()


async def test_a_subscriber_catches_up_from_a_snapshot(up):
    async with connect(up.url) as client:
        await client.place(request("before"))
        seq, objects = await client.snapshot()
        assert [one["spec"]["targetHost"] for one in objects if one["kind"] == "Reservation"] == [
            "b"
        ]
        assert (await client.query(request("ask"))).seq is None
        missed = await client.place(request("between"))
        results = client.results(after=seq)
        heard = [await anext(results) for _ in range(2)]
        await client.place(request("after"))
        heard.append(await anext(results))
        await results.aclose()
    assert [result.seq for result in heard] == [seq + 1, seq + 2, seq + 3]
    assert heard[0] == missed
    assert isinstance(heard[2], Decision)


def test_a_fleet_file_reloads_and_a_broken_one_keeps_the_last_good_state(up, tmp_path):
    def hosts():
        return httpx.post(f"{up.url}/api/v1/queries", json=request()).json()["hosts"]

    write_fleet(tmp_path / "fleet.json", [host("c")])
    until(lambda: hosts() == ["c"])
    (tmp_path / "fleet.json").write_text('{"kind": "List", "items": [')
    (problem,) = until(lambda: up.get("/api/v1/status").json()["problems"])
    assert "fleet.json:1:28: malformed JSON" in problem
    assert hosts() == ["c"]
    assert any(entry["level"] == "error" and "malformed" in str(entry) for entry in up.logged())
    write_fleet(tmp_path / "fleet.json", [host("d")])
    until(lambda: hosts() == ["d"] and up.get("/api/v1/status").json()["healthy"])


def test_the_api_refuses_what_it_should(up, tmp_path):
    place = f"{up.url}/api/v1/requests"
    assert httpx.post(place, content=b"{").status_code == 400
    assert httpx.post(place, content=b" " * 9 * 2**20).status_code == 413
    assert (
        httpx.post(place, json=request(), headers={"origin": "http://other.example"}).status_code
        == 403
    )
    assert httpx.post(place, json=request(), headers={"host": "other.example"}).status_code == 421
    assert httpx.post(place, json=request(), params={"scope": "none"}).status_code == 503
    second = moorage("up", "--port", "0", cwd=tmp_path)
    assert (second.returncode, "several workers need PostgreSQL" in second.stderr) == (2, True)


async def test_credentials(tmp_path):
    exposed = moorage("up", "--bind", "0.0.0.0", cwd=tmp_path)
    assert (exposed.returncode, "without credentials" in exposed.stderr) == (2, True)
    with start(tmp_path, web_credentials="ops:p@ss") as up:
        assert up.ready().get("/api/v1/status").status_code == 401
        async with connect(up.url.replace("://", "://ops:p%40ss@")) as client:
            assert (await client.place(request())).host
        url = up.url
    async with connect(url, timeout=0.3) as client:
        with pytest.raises(UnavailableError, match="is `moorage up` running"):
            await client.place(request())
