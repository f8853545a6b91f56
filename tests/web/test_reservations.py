"""LIQUID, the commands and the pages, against one `moorage up`."""

import json

import httpx
import pytest

from tests.reservations.ledger import FLAVORS, vm_request
from tests.reservations.openstack_double import PASSWORD, OpenStackDouble
from tests.servers.polling import until
from tests.support.build import flavor, host, vm, write_fleet
from tests.support.processes import TIMEOUT, Daemon, json_lines, moorage

RAM = "hw_version_v1_ram"
OPTIONS = {"*": {"ram": {"handles_commitments": True, "hasQuota": True, "ramUnitGiB": 32}}}
OPTIONS["*"]["cores"] = {"handlesCommitments": True}
FLEET = [*FLAVORS, flavor("<b>odd", 2, 2), host("h1"), host("h2"), host("h3", zone="az-b")]
ACCOUNT = ("ops", "secret")


@pytest.fixture(scope="module")
def cloud():
    with OpenStackDouble() as double:
        yield double


@pytest.fixture(scope="module")
def up(tmp_path_factory, cloud):
    folder = tmp_path_factory.mktemp("site")
    settings = {
        "fleet": write_fleet(folder / "fleet.json", FLEET),
        "flavor_group_resource_config": json.dumps(OPTIONS),
        "web_credentials": ":".join(ACCOUNT),
        "keystone_url": cloud.url,
        "limes_url": cloud.url,
        "limes_sync_interval": "500ms",
        "capacity_min_reconcile_interval": "100ms",
    }
    with Daemon(folder, "up", env=cloud.variables, **settings) as daemon:
        yield daemon.ready()


@pytest.fixture(scope="module")
def liquid(up):
    headers = {"X-Auth-Token": "limes-token"}
    with httpx.Client(
        base_url=f"{up.url}/commitments/v1", headers=headers, timeout=TIMEOUT
    ) as http:
        yield http


@pytest.fixture(scope="module")
def site(up):
    with httpx.Client(base_url=up.url, auth=ACCOUNT, timeout=TIMEOUT) as http:
        yield http


def changed(liquid, amount, old=None, new="confirmed", **fields):
    before, after = (amount if state == "confirmed" else 0 for state in (old, new))
    listed = [{"uuid": "via-limes", "oldStatus": old, "newStatus": new, "amount": amount}]
    change = {"totalConfirmedBefore": before, "totalConfirmedAfter": after, "commitments": listed}
    body = {"az": "az-a", "infoVersion": liquid.get("/info").json()["version"]}
    body["byProject"] = {"p1": {"byResource": {RAM: change}}}
    return liquid.post("/change-commitments", json=body | fields)


def test_limes_commits_sets_quota_and_reads_the_reports(liquid, site):
    def capacity():
        answer = liquid.post("/report-capacity")
        return answer.is_success and answer.json()["resources"][RAM]["perAZ"]["az-a"]

    until(lambda: capacity() == {"capacity": 16, "usage": 0}, "the first report")
    assert "Only 4 of 5 slots" in changed(liquid, 17).json()["rejectionReason"]
    assert changed(liquid, 16, dryRun=True).json() == {}
    assert changed(liquid, 4).json() == {}
    quota = {"resources": {RAM: {"perAZ": {"az-a": {"quota": 9}}}}}
    assert liquid.put("/projects/p1/quota", json=quota).status_code == 204
    decision = site.post("/api/v1/requests", json=vm_request("a", 64)).json()
    site.post(
        "/api/v1/events", json={"type": "vm.landed", "instance": "a", "host": decision["host"]}
    )
    usage = liquid.post("/projects/p1/report-usage", json={"allAZs": ["az-a"]}).json()
    assert usage["resources"][RAM] == {
        "forbidden": False,
        "perAZ": {"az-a": {"usage": 2, "quota": 9}},
    }
    until(lambda: capacity() == {"capacity": 14, "usage": 2}, "the next report")
    assert 'cr_slot="slot_used"' in site.get("/metrics").text
    page = site.get("/reservations", params={"project": "p1"}).text
    assert all(text in page for text in ("via-limes", "Accepted", "1 of 1", RAM))
    assert changed(liquid, 4, "confirmed", None).json() == {}
    assert (
        site.get("/api/v1/reservations", params={"commitment": "via-limes"}).json()["items"] == []
    )


def test_a_batch_that_cannot_be_evaluated_is_503_and_never_a_rejection(liquid):
    listed = [{"uuid": "no-data", "newStatus": "confirmed", "amount": 1}]
    cores = {"hw_version_v1_cores": {"totalConfirmedAfter": 1, "commitments": listed}}
    answer = changed(liquid, 1, az="az-z", byProject={"p1": {"byResource": cores}})
    assert (answer.status_code, answer.text) == (503, "There is no capacity data for zone az-z.\n")


def test_errors_are_plain_text_with_a_request_id(liquid):
    other = {"projectMetadata": {"uuid": "p2"}}
    huge = {"resources": {RAM: {"perAZ": {"az-a": {"quota": 2**63}}}}}
    answers = [
        liquid.post("/change-commitments", content=b"{"),
        liquid.post("/change-commitments", json={}),
        liquid.put("/projects/p1/quota", json=other),
        liquid.put("/projects/p1/quota", json=huge),
        liquid.get("/report-capacity"),
        liquid.get("/nothing"),
        changed(liquid, 1, infoVersion=1),
    ]
    assert [one.status_code for one in answers] == [400, 400, 400, 400, 405, 404, 409]
    assert {one.headers["content-type"] for one in answers} == {"text/plain; charset=utf-8"}
    assert len({one.headers["x-request-id"] for one in answers}) == len(answers)
    assert liquid.get("/info", headers={"X-Request-ID": "mine"}).headers["x-request-id"] == "mine"


def test_keystone_decides_who_may_call_liquid_and_nothing_else(up, liquid, cloud, monkeypatch):
    def status(token):
        return liquid.get("/info", headers={"X-Auth-Token": token}).status_code

    assert list(map(status, ["", "forged", "member-token", "limes-token"])) == [401, 401, 403, 200]
    assert liquid.get(f"{up.url}/api/v1/commitments").status_code == 401
    monkeypatch.setattr(cloud, "broken", True)
    assert status("unseen") == 503
    up.wait_for_log("limes sync failed")
    assert not any(secret in up.log_file.read_text() for secret in ("limes-token", PASSWORD))


def test_the_sync_brings_in_a_commitment_that_we_missed(site, cloud):
    entry = {"uuid": "missed-1", "resource_name": RAM, "availability_zone": "az-b", "amount": 2}
    cloud.commitments = [entry | {"status": "confirmed", "unit": "32 GiB", "expires_at": 2**33}]
    (slot,) = until(lambda: site.get("/api/v1/reservations?commitment=missed-1").json()["items"])
    assert (slot["status"]["host"], slot["spec"]["resources"]["memory"]) == ("h3", "64Gi")


def test_a_person_creates_lists_and_cancels(up):
    def run(*words):
        return moorage("reservations", *words, url=up.url.replace("//", f"//{':'.join(ACCOUNT)}@"))

    create = ("create", "--project", "p9", "--group", "v1", "--zone", "az-a", "--id", "by-hand")
    too_much = run(*create, "--memory", "1Ti", "--dry-run")
    assert (too_much.returncode, "Closest: h" in too_much.stdout) == (1, True)
    assert run(*create, "--memory", "96 GiB", "--until", "30d").returncode == 0
    assert "by-hand  p9" in run("commitments", "--project", "p9").stdout
    slot = run("cancel", "commitment-by-hand-0")
    assert (slot.returncode, "cancel that" in slot.stderr) == (2, True)
    assert run("cancel", "by-hand").returncode == 0
    assert run("--project", "p9").stdout == "No reservations.\n"


def test_a_failover_reservation_shows_what_was_not_checked(tmp_path):
    fleet = [
        host("a"),
        host("b"),
        flavor("gpu", 2, 2, {"resources:VGPU": "1"}),
        vm("v", "a", "gpu"),
    ]
    settings = {"fleet": write_fleet(tmp_path / "fleet.json", fleet)}
    with Daemon(tmp_path, "up", flavor_failover_requirements='{"gpu": 1}', **settings) as up:
        url, warning = up.ready().url, "Not checked: resources:VGPU"
        until(lambda: warning in up.get("/reservations").text, "the reservation")
        assert warning in moorage("reservations", "list", url=url).stdout
        assert warning in up.get("/capacity").text
        assert warning in up.get("/drain", host="a").text


def test_the_capacity_page_shows_names_as_text(site):
    page = site.get("/capacity", params={"zone": "az-a"}).text
    assert ("Flavor group v1 in az-a" in page, "&lt;b&gt;odd" in page) == (True, True)
    assert "did you mean" in site.get("/capacity", params={"zone": "az-c"}).text


def test_capacity_from_a_file_needs_no_server_and_no_flavors(tmp_path):
    fleet = write_fleet(tmp_path / "fleet.json", FLEET)
    records = json_lines(moorage("capacity", "--fleet", fleet, "--zone", "az-a", "--json").stdout)
    assert [
        (one["spec"]["flavorGroup"], one["status"]["flavors"][0]["placeableVms"]) for one in records
    ] == [("v1", 4), ("", 64)]
    table = tmp_path / "hosts.csv"
    table.write_text("name,vcpus,memory_mb\nh1,8,65536\n")
    assert moorage("capacity", "--fleet", table).returncode == 2
    sized = moorage("capacity", "--fleet", table, "--vcpus", 2, "--memory-mb", 4096)
    assert "vCPUs run out first on 1 of 1 suitable host, with 48 GiB to spare" in sized.stdout
