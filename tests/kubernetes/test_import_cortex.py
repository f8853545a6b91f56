"""Taking over Cortex's ledger."""

from typer.testing import CliRunner

from moorage.cli.main import build_app
from moorage.services.admin.cortex_import import Destination, plan_import
from moorage.wire.kubernetes.resources import CORTEX_COMMITMENTS, CORTEX_QUOTAS, CORTEX_RESERVATIONS
from tests.kubernetes.cluster import CORTEX_LEDGER, GROUP_V1
from tests.support.build import READY, failover, flavor, hold, host, obj, slot, write_fleet
from tests.support.processes import Daemon, json_lines

UUID = "0a1b2c3d"
TERMS = {
    "commitmentUUID": UUID,
    "schedulingDomain": "nova",
    "projectID": "p1",
    "availabilityZone": "az-a",
    "flavorGroupName": "v1",
    "resourceType": "memory",
    "amount": "64Gi",
    "state": "confirmed",
}
COMMITMENT = obj(
    "CommittedResource", f"commitment-{UUID}", TERMS, {"acceptedSpec": TERMS, "conditions": READY}
)
QUOTA = obj("ProjectQuota", "quota-p1-az-a", {"projectID": "p1", "quota": {"hw_version_v1_ram": 9}})


def committed_slot(number, on):
    document = slot(f"commitment-{UUID}-{number}", on, 8, 32)
    document["spec"]["committedResourceReservation"] |= {"commitmentUUID": UUID}
    return document


def outcomes(*documents, keys=(), scope_by_zone=()):
    to = Destination("default", dict(scope_by_zone), keys, now=2e9)
    return [(item.name, item.outcome) for item in plan_import(documents, to)]


def test_it_takes_over_once_and_changes_nothing_in_the_cluster(cluster, tmp_path):
    slots = [committed_slot(3, "b"), committed_slot(7, "b")]
    broken = obj("Reservation", "broken", {"resources": {"cpu": "lots"}})
    for document in (*slots, failover("cover", "a", 8, 32), broken):
        cluster.put(CORTEX_RESERVATIONS, document)
    cluster.put(CORTEX_COMMITMENTS, COMMITMENT)
    cluster.put(CORTEX_QUOTAS, QUOTA)
    before = [cluster.all(resource) for resource in CORTEX_LEDGER]
    fleet = [host("a"), host("b"), flavor("f", 8, 32, GROUP_V1)]

    with Daemon(tmp_path, "up", fleet=write_fleet(tmp_path / "fleet.json", fleet)) as up:

        def run(*flags):
            kubeconfig = cluster.kubeconfig(cluster.admin_token)
            words = ["import-cortex", f"--url={up.ready().url}", f"--kubeconfig={kubeconfig}"]
            return CliRunner().invoke(build_app("import-cortex"), [*words, *flags])

        dry = run("--dry-run")
        assert "5 would import" in dry.stdout
        assert "spec.resources.cpu: must be a quantity" in dry.stdout

        first = run("--json")
        assert first.exit_code == 2
        assert json_lines(first.stdout)[-1] == {"summary": {"imported": 5, "rejected": 1}}
        assert json_lines(run("--json").stdout)[-1] == {"summary": {"present": 5, "rejected": 1}}
        items = up.get("/api/v1/snapshot").json()["items"]

    ledger = {item["metadata"]["name"]: item for item in items}
    kept = {name: one["status"]["host"] for name, one in ledger.items() if f"{UUID}-" in name}
    assert kept == {f"commitment-{UUID}-3": "b", f"commitment-{UUID}-7": "b"}
    assert ledger["quota-p1-az-a"]["spec"]["quota"] == {"hw_version_v1_ram": 9}
    assert [cluster.all(resource) for resource in CORTEX_LEDGER] == before


def test_a_commitment_comes_straight_after_its_slots():
    planned = outcomes(QUOTA, COMMITMENT, committed_slot(0, "a"), failover("cover", "a", 1, 1))
    names = ["cover", f"commitment-{UUID}-0", f"commitment-{UUID}", "quota-p1-az-a"]
    assert planned == [(name, "would_import") for name in names]


def test_what_is_over_or_not_ours_is_skipped():
    leaving = slot("leaving", "a", 1, 1)
    leaving["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    planned = outcomes(
        leaving,
        hold("expired", "a", 1, 1, "vm", endTime="2020-01-01T00:00:00Z"),
        slot("storage", "a", 1, 1, schedulingDomain="cinder"),
        slot("east", "a", 1, 1, availabilityZone="az-e"),
        failover("on-another-host", "z", 1, 1),
        failover("ours", "a", 1, 1),
        keys={"Hypervisor/a"},
        scope_by_zone={"az-e": "east"},
    )
    assert [name for name, outcome in planned if outcome != "skipped"] == ["ours"]
