"""Servers, projects and aggregates are found and shown by their names."""

import json

import pytest

from moorage.wire.capture.anonymise import Anonymiser
from moorage.wire.capture.lines import start_lines
from tests.support import build
from tests.support.build import host, request, vm
from tests.support.core import Core
from tests.support.processes import Daemon, moorage

ODD = "\x1b[2J[red]<b>secret</b>"
FLEET = [
    host("a.test", aggregates=[{"uuid": "agg-1", "name": "secret rack"}]),
    host("b.test", instances=[{"id": "id-0", "name": "secret listed"}]),
    build.flavor("f", 2, 8),
    vm("id-1", "a.test", "f", displayName="Secret DB", project="p-1"),
    vm("id-2", "a.test", "f", displayName=ODD),
    vm("id-3", "b.test", "f", displayName="secret twin"),
    vm("id-4", "b.test", "f", displayName="secret twin"),
    build.failover("cover", "b.test", 2, 8, protects=["id-1"]),
    build.slot("slot", "b.test", 2, 8, project="p-1"),
    build.knowledge("project-names", [{"id": "p-1", "name": "Secret Shop"}]),
    build.knowledge(
        "unplaced-server-names",
        [
            {"id": "id-5", "name": "secret refused"},
            {"id": "id-6", "name": "id-7"},
            {"id": "id-7", "name": "id-6"},
        ],
    ),
]


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    with Daemon(folder, "up", "--fleet", build.write_fleet(folder / "f.json", FLEET)) as daemon:
        daemon.ready()
        moving = {"intent": "live_migrate", "source_host": "a.test", "ignore_hosts": ["a.test"]}
        for instance in ("id-1", "id-2"):
            daemon.post("/api/v1/requests", request(instance, 2, 8, project="p-1", **moving))
        daemon.post("/api/v1/requests", request("id-5", gib=999))
        yield daemon


@pytest.mark.parametrize(
    ("name", "instance"), [("id-1", "id-1"), ("secret db", "id-1"), ("secret refused", "id-5")]
)
def test_why_finds_a_server_by_its_name(up, name, instance):
    report = up.get("/api/v1/why", instance=name).json()
    assert report["decision"]["request"]["instance"] == instance


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("secret twin", "2 servers are named 'secret twin'; give an id: id-3, id-4"),
        ("id-6", "has no decision for 'id-6'"),
        ("Secret BD", "did you mean 'Secret DB'?"),
        ("secret listed", "secret listed (id-0) runs on b.test, but"),
    ],
)
def test_why_says_what_is_wrong_with_a_name(up, name, error):
    done = moorage("why", name, url=up.url)
    assert (done.returncode, error in done.stderr) == (2, True), done.stderr


def test_why_shows_names_as_text_and_takes_a_short_host(up):
    shown = moorage("why", "id-2", "--host", "A", url=up.url).stdout
    assert "server \\x1b[2J[red]<b>secret</b> (id-2), project Secret Shop (p-1)" in shown
    assert "a.test was removed by" in shown


def test_lists_are_filtered_by_name_and_show_names(up):
    def listed(*flags):
        return moorage("reservations", "list", *flags, url=up.url, columns=200)

    assert "Secret DB (id-1)" in listed("--instance", "secret db", "--host", "B").stdout
    assert "Secret Shop (p-1)" in listed("--project", "secret shop").stdout
    assert "did you mean 'b.test'?" in listed("--host", "bb").stderr
    found = up.get("/api/v1/decisions", q="Secret Shop").json()["items"]
    assert [one["request"]["instance"] for one in found] == ["id-2", "id-1"]


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/", 'title="p-1">Secret Shop<'),
        ("/hosts/A", "secret rack (agg-1)"),
        ("/hosts/a.test", "&lt;b&gt;secret&lt;/b&gt; (id-2)"),
        ("/reservations", 'title="id-1">Secret DB<'),
    ],
)
def test_pages_show_names_as_text(up, path, shown):
    page = up.get(path).text
    assert (shown in page, "<b>secret" in page) == (True, False)


def test_a_plan_shows_names(cli, tmp_path):
    words = "drain", "a", "--fleet", build.write_fleet(tmp_path / "f.json", FLEET)
    assert cli(*words, "--json").results[0]["names"]["id-1"] == "Secret DB"
    shown = cli(*words).out
    assert ("Secret DB (id-1)" in shown, "\x1b" in shown) == (True, False)


@pytest.mark.parametrize(
    "flags", [("--never-move-vms", "SECRET db"), ("--never-move-projects", "Secret Shop")]
)
def test_a_vm_can_be_kept_in_place_by_name(cli, tmp_path, flags):
    fleet = build.write_fleet(tmp_path / "f.json", FLEET)
    [plan] = cli("drain", "a", "--fleet", fleet, "--json", *flags).results
    assert [move["instance"] for move in plan["blockers"]] == ["id-1"]


def test_a_request_may_name_an_aggregate():
    def hosts(field):
        return Core(*FLEET).ask(request(destination={field: ["secret rack"]}))["hosts"]

    assert (hosts("aggregates"), hosts("forbidden_aggregates")) == (["a.test"], ["b.test"])


def test_a_refusal_names_the_aggregates():
    answer = Core(*FLEET).ask(request(destination={"aggregates": ["agg-2"]}))
    assert "Aggregates that exist: secret rack (agg-1)." in answer["explanation"]


def test_an_anonymised_capture_has_none_of_them():
    core = Core(*FLEET)
    lines = list(start_lines(core.state, (), core.now))
    assert json.dumps(lines).lower().count("secret") == 8
    assert "secret" not in json.dumps(list(map(Anonymiser().line, lines))).lower()
