"""Plans that the controllers carry out against a real Nova."""

import json
import subprocess
from collections import Counter

import pytest

from tests.cloud import books
from tests.cloud.layout import COMPUTES
from tests.cloud.openstack import HOST, until
from tests.cloud.test_resources import wait_for_records

IN_AZ_A = [name for name, one in COMPUTES.items() if one.zone == "az-a"]


@pytest.fixture(autouse=True)
def _back_in_service(cloud, nova):
    yield
    for plan in cloud.api("plans")["items"]:
        if is_open(plan):
            cloud.moorage("plans", "cancel", plan["metadata"]["name"])
    for host in disabled(nova):
        nova.set_service(host, status="enabled")
    wait_for_services(cloud)


def is_open(plan):
    return plan["status"]["phase"] not in {"Succeeded", "Failed", "Cancelled"}


def disabled(nova):
    services = nova.nova("GET", "/os-services?binary=nova-compute")["services"]
    return {one["host"]: one["disabled_reason"] for one in services if one["status"] == "disabled"}


def wait_for_services(cloud):
    def are_enabled():
        hosts = books.objects(cloud, "Hypervisor")
        return not any(
            "COMPUTE_STATUS_DISABLED" in one["status"]["traits"] for one in hosts
        ) and not any(
            {"type": "HypervisorDisabled", "status": "True"} in one["status"]["conditions"]
            for one in hosts
        )

    until(are_enabled, "the hosts to be in service")


def boot_on(cloud, *hosts, **fields):
    servers = [cloud.openstack.boot(host=host, **fields) for host in hosts]
    assert [cloud.openstack.wait(one) for one in servers] == [("ACTIVE", host) for host in hosts]
    return servers


def migrations(cloud):
    """Those of the newest plan."""
    name = cloud.api("plans")["items"][-1]["metadata"]["name"]
    return cloud.api(f"plans/{name}")["migrations"]


def phases(cloud):
    return Counter(one["status"]["phase"] for one in migrations(cloud))


def running(nova):
    return nova.nova("GET", "/os-migrations?status=running")["migrations"]


def requests_to_move(nova, server):
    actions = nova.nova("GET", f"/servers/{server}/os-instance-actions")["instanceActions"]
    return sum(one["action"] in {"live-migration", "migrate"} for one in actions)


def executed(cloud, *words):
    done = cloud.moorage(*words, "--execute", "--yes", "--wait", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_one_command_empties_two_hosts_through_a_kill_and_a_failure(cloud, nova):
    nova.add_aggregate("rack-one", ["c1", "c2"], rack="r1")
    apart = boot_on(cloud, "c1", "c2", "c3", group=nova.add_group("anti-affinity"))
    servers = apart + boot_on(cloud, "c1", "c2")
    wait_for_records(cloud, *servers)
    words = ("drain", "--label", "rack=r1", "--execute", "--wait", "--reason", "new disks")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}

    with subprocess.Popen(**cloud.command(*words), **pipes) as command:
        try:
            with cloud.fault("stall-live", "c1"):
                with cloud.fault("fail-live", "c2"), cloud.fault("stall-live", "c2"):
                    command.stdin.write("y\n")
                    command.stdin.flush()
                    until(lambda: len(running(nova)) == 2, "a migration off each host")
                    cloud.stop("moorage")
                    [doomed] = [s["id"] for s in nova.servers("&host=c2&status=MIGRATING")]
                    (cloud.folder / "c2" / "stall-live").unlink()
                    assert nova.wait(doomed) == ("ACTIVE", "c2")
                cloud.start_moorage(**cloud.moorage_settings)
                until(lambda: phases(cloud)["Failed"], "the failure to be noticed")
            output, _ = command.communicate(timeout=240)
        finally:
            command.kill()
            nova.remove_aggregate("rack-one")

    assert command.returncode == 0, output
    assert "Disable c1, c2 and migrate 4 VMs?" in output
    assert f"failed    small ({doomed}) from c2" in output
    assert "4 VMs moved. No VM is left on c1, c2." in output
    now = {one["id"]: one[HOST] for one in nova.servers() if one["status"] == "ACTIVE"}
    assert sorted(now[one] for one in apart) == ["c3", "c4", "c5"]
    assert {now[one] for one in servers} <= {"c3", "c4", "c5"}
    assert phases(cloud) == {"Succeeded": 4, "Failed": 1}
    planned = Counter(one["spec"]["instance"] for one in migrations(cloud))
    assert Counter({one: requests_to_move(nova, one) for one in servers}) == planned
    assert [reason[:23] for reason in disabled(nova).values()] == ["new disks (Moorage plan"] * 2
    books.settle(cloud)

    assert cloud.moorage("undrain", "c1", "c2").returncode == 0
    assert disabled(nova) == {}


def test_a_flavor_that_found_no_host_boots_after_a_rebalance(cloud, nova):
    servers = boot_on(cloud, *IN_AZ_A)
    wait_for_records(cloud, *servers)
    refused = nova.boot("whole-host", availability_zone="az-a")
    assert nova.wait(refused)[0] == "ERROR"
    assert "No valid host" in nova.server(refused)["fault"]["message"]

    plan = executed(cloud, "rebalance", "--room-for", "whole-host", "--count", 1, "--zone", "az-a")

    assert (plan["before"], plan["after"], len(plan["moves"])) == (0, 1, 1)
    booted = nova.boot("whole-host", availability_zone="az-a")
    assert nova.wait(booted) == ("ACTIVE", plan["moves"][0]["source"])


def test_cold_and_forced_moves_are_made_only_on_request(cloud, nova):
    [stopped] = boot_on(cloud, "c1")
    [bound] = boot_on(cloud, "c1", group=nova.add_group("affinity"))
    nova.act(stopped, "os-stop")
    until(lambda: "shut off" in cloud.moorage("drain", "c1").stdout, "the server's status")
    wait_for_records(cloud, stopped, bound)

    for flags in (["--cold"], ["--force"]):
        done = cloud.moorage("drain", "c1", "--execute", "--yes", *flags)
        assert (done.returncode, "nothing was changed" in done.stderr) == (1, True)
    assert disabled(nova) == {}
    plan = executed(cloud, "drain", "c1", "--cold", "--force")

    moves = {one["instance"]: one for one in plan["moves"]}
    assert (moves[stopped]["method"], moves[bound]["method"]) == ("cold", "forced")
    assert nova.wait(stopped) == ("SHUTOFF", moves[stopped]["destination"])
    assert nova.wait(bound) == ("ACTIVE", moves[bound]["destination"])


def test_a_migration_that_misses_its_deadline_is_aborted(cloud, nova):
    [server] = boot_on(cloud, "c1")
    wait_for_records(cloud, server)
    limits = ("--move-deadline", 8, "--max-failures", 1)

    with cloud.fault("stall-live", "c1"):
        done = cloud.moorage("drain", "c1", "--execute", "--yes", "--wait", *limits)
        assert nova.wait(server) == ("ACTIVE", "c1")

    assert done.returncode == 1
    assert "It missed its deadline, and Nova was told to abort it." in done.stdout


def test_a_plan_stops_at_its_limit_of_failures_and_says_why(cloud, nova):
    [server] = boot_on(cloud, "c1")
    wait_for_records(cloud, server)

    with cloud.fault("fail-precheck", *IN_AZ_A):
        done = cloud.moorage("drain", "c1", "--execute", "--yes", "--wait", "--max-failures", 1)

    assert done.returncode == 1
    assert "has stopped. 1 migration failed." in done.stdout
    assert "this host was told to refuse" in done.stdout
    assert nova.wait(server) == ("ACTIVE", "c1")
    assert not books.holds(cloud)
    name = cloud.api("plans")["items"][-1]["metadata"]["name"]
    assert cloud.moorage("plans", "resume", name).returncode == 0
    assert cloud.moorage("plans", "show", name, "--wait").returncode == 0
    assert nova.wait(server)[1] != "c1"
