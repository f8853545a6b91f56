"""Moorage as it is usually run: with notifications, and polling often."""

import json
import tarfile
from pathlib import Path

import pytest

from moorage.clients.openstack import api
from moorage.settings.nova import OpenStackSettings
from moorage.sources.openstack import reads
from moorage.sources.openstack.source import OpenStackSource
from tests.cloud import books
from tests.cloud.layout import COMPUTES
from tests.cloud.openstack import ApiError, until
from tests.cloud.workload import run_workload
from tests.servers.databases import run_sql

MOORAGE = {"openstack_poll_seconds": 2}
RELEASED_SHIMS = sorted(Path(__file__).parents[1].glob("released/*/shim.tar.gz"))


def test_a_short_random_workload_breaks_no_rule(cloud):
    report = run_workload(cloud, seed=14, operations=40)

    assert report.breaches == []
    assert report.checked["offered hosts"] > 30


def test_a_new_flavor_can_be_counted_and_reserved(cloud, nova):
    specs = {"moorage:hw_version": "v9", "capabilities:hypervisor_type": "QEMU"}
    nova.add_flavor("v9.large", 8, 16, 40, specs | {"hw_video:ram_max_mb": "16"})

    until(lambda: "v9" in str(cloud.api("flavor-groups")), "the flavor")
    assert "v9.large" in cloud.moorage("capacity").stdout
    terms = ["--project", "shop", "--group", "v9", "--zone", "az-b", "--memory", "32Gi"]
    made = cloud.moorage("reservations", "create", *terms, "--id", "for-the-shop")
    assert made.returncode == 0, made
    try:
        assert nova.wait(nova.boot(availability_zone="az-b")) == ("ERROR", None)
        own = nova.boot("v9.large", availability_zone="az-b", project="shop")
        assert nova.wait(own) == ("ACTIVE", "c6")
    finally:
        cloud.moorage("reservations", "cancel", "for-the-shop")
    [flavor] = [
        one for one in books.objects(cloud, "Flavor") if one["metadata"]["name"] == "v9.large"
    ]
    assert (flavor["spec"]["diskGB"], flavor["spec"]["extraSpecs"]["hw_video:ram_max_mb"]) == (
        40,
        "16",
    )


def test_a_failed_build_is_told_and_counts_against_its_host(cloud, nova):
    until(lambda: not books.differences(cloud))
    with cloud.fault("fail-spawn", "c1"):
        server = nova.boot()
        assert nova.wait(server) == ("ACTIVE", "c2")

    until(lambda: "is on c2" in str(books.why(cloud, server)["afterwards"]["events"]))
    shown = cloud.moorage("why", server).stdout
    assert "Nova reports a failure on c1." in shown
    assert "It is on c2 now, and not on c1" in shown
    assert "A penalty applies to c1" in books.why(cloud, nova.booted())["decision"]["explanation"]


def test_the_other_cells_are_served_while_one_is_down_even_after_a_restart(cloud, nova):
    group = nova.add_group("soft-affinity")
    cut_off = nova.boot(group=group, availability_zone="az-b")
    assert nova.wait(cut_off) == ("ACTIVE", "c6")
    until(lambda: not books.differences(cloud))

    with cloud.cell_down("cell2"):
        cloud.start_moorage(**MOORAGE)
        # Only a process that starts without the cell has this trouble at once.
        until(lambda: "/os-hypervisors/detail" in str(cloud.api("status")["problems"]), "trouble")
        server = nova.boot(availability_zone="az-a")
        assert nova.wait(server)[0] == "ACTIVE"
        nova.delete(server)
        until(lambda: not books.differences(cloud), "the deletion to be read")
        shown = cloud.moorage("status").stdout
        assert "read only in part" in shown
        assert "/os-hypervisors/detail" in shown
        assert cloud.api("status")["hosts"] == len(COMPUTES)
        assert books.why(cloud, cut_off)["afterwards"]["host"] == "c6"
    cloud.start_moorage(**MOORAGE)
    until(lambda: cloud.api("status")["healthy"])


@pytest.fixture
async def source(cloud, monkeypatch):
    """Its polls wait for every list, however slow the machine is."""
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(cloud.clouds_file))
    monkeypatch.setattr(reads, "PATIENCE_SECONDS", 300)
    opened = OpenStackSource(OpenStackSettings(openstack_cloud="local"))
    yield opened
    await opened.close()


async def test_servers_that_are_being_created_hide_no_others(cloud, nova, source, monkeypatch):
    servers = nova.boot_batch(5)
    assert {nova.wait(server)[0] for server in servers} == {"ACTIVE"}

    with cloud.paused("scheduler"):
        servers += nova.boot_batch(3)
        with monkeypatch.context() as patch:
            patch.setattr(api, "_PAGE", 2)
            await source.poll(0)
        assert sorted(source.servers) == sorted(servers)
        servers.append(nova.boot())
        await source.poll(1)

    assert sorted(source.servers) == sorted(servers)
    assert {nova.wait(server)[0] for server in servers} == {"ACTIVE"}


async def test_a_deleted_server_without_its_flavor_hides_no_change(cloud, nova, source):
    gone, binned = nova.booted(host="c1"), nova.booted(host="c1")
    await source.poll(0)
    nova.delete(gone)
    cell = cloud.databases["cell1"]
    # A deletion during a build can leave this behind.
    run_sql(cell, f"UPDATE instance_extra SET flavor = NULL WHERE instance_uuid = '{gone}'")
    with pytest.raises(ApiError, match=r"^500"):
        nova.servers(f"&changes-since=2000-01-01T00:00:00Z&uuid={gone}")
    new = nova.booted()

    def set_state(state):
        change = f"vm_state = '{state}', updated_at = now() AT TIME ZONE 'UTC'"
        run_sql(cell, f"UPDATE instances SET {change} WHERE uuid = '{binned}'")

    set_state("soft-delete")
    try:
        observation = await source.poll(1)
    finally:
        set_state("active")

    assert observation.trouble == ""
    statuses = {name: server.status for name, server in source.servers.items()}
    assert statuses == {binned: "SOFT_DELETED", new: "ACTIVE"}


def test_the_doctor_passes_this_cloud_and_names_a_missing_role(cloud, nova):
    def doctor(entry):
        files = [f"--nova-conf={cloud.folder / name}" for name in ("nova.conf", "shim.conf")]
        done = cloud.moorage("doctor", "--json", "--openstack-cloud", entry, *files)
        return list(map(json.loads, done.stdout.splitlines())), done.returncode

    nova.wait(nova.boot())
    findings, _ = doctor("local")
    levels = {one["check"]: one["level"] for one in findings}
    del levels["requests"]  # Other tests have sent requests that it rightly dislikes.
    checks = (
        "moorage",
        "credentials",
        "clocks",
        "host names",
        "usage",
        "notifications",
        "nova.conf",
    )
    assert levels == dict.fromkeys(checks, "ok"), findings

    findings, status = doctor("member")
    [credentials] = [one for one in findings if one["check"] == "credentials"]
    assert (status, credentials["level"]) == (3, "problem")
    assert "the user needs the role admin" in credentials["text"]


def test_the_released_shims_work_with_this_worker(cloud, nova, tmp_path):
    assert RELEASED_SHIMS
    for archive in RELEASED_SHIMS:
        with tarfile.open(archive) as files:
            files.extractall(folder := tmp_path / archive.parent.name, filter="data")
        cloud.start_scheduler(folder / "shim")
        until(lambda: not books.differences(cloud))

        servers = nova.boot_batch(3, group=nova.add_group("anti-affinity"))

        hosts = [nova.wait(server)[1] for server in servers]
        assert [books.why(cloud, server)["decision"]["host"] for server in servers] == hosts
        assert len(set(hosts)) == 3
        assert cloud.api("nova")["recent"]["unvetted"] >= 3
        until(lambda: not books.holds(cloud), "the holds to end")
