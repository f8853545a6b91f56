"""Commands say how old their facts are."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from tests.servers.polling import until
from tests.support.build import flavor, host, request, vm, write_fleet
from tests.support.processes import Daemon

FLEET = [host("a"), host("b"), flavor("s", 2, 8), vm("x", "a", "s")]
FAILING = "Source fleet has been failing for"
READERS = [
    ("capacity",),
    ("why", "vm"),
    ("reservations", "list"),
    ("plans", "list"),
    ("fleet", "export"),
]
PLANNERS = [("drain", "a"), ("rebalance", "--even")]


def start(folder):
    return Daemon(folder, "up", "--fleet", write_fleet(folder / "fleet.json", FLEET))


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    with start(tmp_path_factory.mktemp("healthy")) as up:
        yield up.ready()


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    folder = tmp_path_factory.mktemp("failing")
    with start(folder) as up:
        up.ready().post("/api/v1/requests", request())
        (folder / "fleet.json").write_text("{")
        until(lambda: up.get("/api/v1/inventory").json()["warnings"])
        yield up


@pytest.mark.parametrize("words", READERS + [(*words, "--json") for words in PLANNERS])
def test_a_failing_source_is_reported_once_on_standard_error(cli, failing, words):
    ran = cli(*words, "--url", failing.url)
    assert (ran.status, ran.err.count(f"warning: {FAILING}")) == (0, 1), ran.err
    assert "Inventory:" not in ran.err


@pytest.mark.parametrize("words", PLANNERS)
def test_a_printed_plan_has_the_warning_and_it_is_not_repeated(cli, failing, words):
    ran = cli(*words, "--url", failing.url)
    assert (ran.out.count(FAILING), ran.err) == (1, "")


@pytest.mark.parametrize("words", [("status",), ("doctor",), ("dead", "list")])
def test_a_command_that_says_so_itself_or_reads_no_inventory_is_quiet(cli, failing, words):
    assert cli(*words, "--url", failing.url).err == ""


def test_a_command_that_reads_the_database_itself_warns_too(cli, failing):
    (database,) = failing.log_file.parent.rglob("*.db")
    ran = cli("reservations", "list", "--database-url", f"sqlite:///{database}")
    assert (ran.status, ran.err.count(FAILING)) == (0, 1), ran.err


@pytest.mark.parametrize("words", [("capacity",), *PLANNERS])
def test_the_age_is_said_only_to_a_terminal(cli, healthy, monkeypatch, words):
    assert cli(*words, "--url", healthy.url).err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    (line,) = cli(*words, "--url", healthy.url).err.splitlines()
    assert line.startswith("Inventory: fleet ")
    assert line.endswith(" ago.")


def test_a_server_without_the_route_is_used_as_before(cli):
    class Older(BaseHTTPRequestHandler):
        def do_GET(self):
            is_known = self.path == "/api/v1/plans"
            self.send_response_only(200 if is_known else 404)
            self.end_headers()
            body = {"items": []} if is_known else {"detail": "Not Found"}
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Older) as server:
        Thread(target=server.serve_forever).start()
        try:
            ran = cli("plans", "list", "--url", f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()
    assert ran == (0, "No plans.\n", "")
