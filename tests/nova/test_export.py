"""`moorage fleet export`, and a whole `moorage up` on the OpenStack source."""

import json

import pytest

from moorage.sources.fleet_file import read_fleet
from moorage.sources.fleet_writer import write_fleet
from moorage.wire.objects import dump_object
from tests.nova import rows
from tests.nova.cloud import LARGE, SMALL
from tests.nova.fork import hosts_from, post
from tests.nova.nova_api import PASSWORD
from tests.nova.placement import uuid_of
from tests.servers.polling import until
from tests.support import build
from tests.support.core import Core, observed_objects
from tests.support.processes import Daemon, json_lines, moorage

VM, NEW = uuid_of("vm"), uuid_of("new")


@pytest.mark.parametrize(("name", "as_lines"), [("f.yaml", 0), ("f.json", 0), ("f.json", 1)])
def test_what_is_written_reads_back_the_same(tmp_path, name, as_lines):
    names = ["no", "010", "1.5", "1e3", "null", "~", "a: b", "# é\u2028x", "<<", " padded "]
    objects = observed_objects(
        [
            *(build.host(one, zone=one, listed=[one]) for one in names),
            build.slot("slot", "no", 4, 16, pending={"010": (1, 1)}),
            build.knowledge("figures", [{"tiny": 1e-07, "huge": 1e16, "plain": 0.25, "no": None}]),
        ]
    )

    write_fleet(
        tmp_path / name, [dump_object(obj) for obj, _ in objects.values()], as_lines=as_lines
    )

    assert read_fleet(tmp_path / name) == objects
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_a_table_becomes_objects_and_only_the_scopes_are_kept(tmp_path):
    table = tmp_path / "hosts.csv"
    table.write_text("name,vcpus,memory_mb,zone\na,8,1024,east\nb,8,1024,west\n")
    selector = "topology.kubernetes.io/zone=east"

    done = moorage("fleet", "export", "--fleet", table, "--json", host_selector=selector)

    assert [one["metadata"]["name"] for one in json_lines(done.stdout)] == ["a"]
    assert "Leaving out 1 object" in done.stderr


def test_a_cloud_from_clouds_yaml_is_exported_and_a_failure_keeps_the_file(
    cloud, tmp_path, monkeypatch
):
    cloud.add_host("a")
    cloud.boot(VM, "a", LARGE)
    cloud.nova.put("flavors", LARGE)
    auth = {name[3:].lower(): value for name, value in cloud.nova.variables().items()}
    for name in cloud.nova.variables():
        monkeypatch.delenv(name)
    (tmp_path / "OS_CLIENT_CONFIG_FILE.yaml").write_text(
        json.dumps({"clouds": {"lab": {"auth": auth}}})
    )
    file = tmp_path / "fleet.yaml"

    done = moorage("fleet", "export", "--openstack-cloud", "lab", "-o", file)

    assert (
        done.stderr
        == "Wrote 1 Flavor, 1 Hypervisor, 1 ResourceProvider, 1 Knowledge, 1 VirtualMachine.\n"
    )
    assert Core(*(obj for obj, _ in read_fleet(file).values())).free_gib() == {"a": 224}

    before, cloud.nova.faults = file.read_text(), [403]
    failed = moorage("fleet", "export", "--openstack-cloud", "lab", "-o", file)
    assert (failed.returncode, file.read_text()) == (3, before)
    assert "needs the role admin" in failed.stderr


def test_up_follows_the_cloud_and_stops_refusing_when_it_cannot(cloud, tmp_path):
    cloud.add_host("a")
    cloud.add_host("b")
    cloud.boot(VM, "a")
    settings = {"openstack_poll_seconds": 0.1, "inventory_max_age_seconds": 0.1, "hook_timeout": 60}

    def exported():
        lines = moorage("fleet", "export", "--json", url=up.url).stdout
        return [(one["kind"], one["metadata"]["name"]) for one in json_lines(lines)]

    with Daemon(tmp_path, "up", "--openstack", **settings) as up:
        until(lambda: up.get("/api/v1/status").json().get("healthy"))
        assert hosts_from(up.url, build.nova_request(NEW, hosts=["a", "b"])) == ["b", "a"]
        assert up.get("/api/v1/status").json()["holds"] == 1

        cloud.claim(NEW, "b")
        cloud.nova.put("servers", rows.server(NEW, "b", SMALL))
        until(lambda: up.get("/api/v1/status").json()["holds"] == 0)
        assert ("VirtualMachine", NEW) in exported()

        cloud.nova.faults = [403] * 10_000
        too_big = build.nova_request(gib=999, hosts=["a", "b"])
        until(lambda: post(up.url, too_big).status_code == 503)
        cloud.nova.faults = []
        until(lambda: post(up.url, too_big).json() == {"hosts": []})

        assert up.terminate() == 0
        assert PASSWORD not in up.log_file.read_text()
        assert {token in up.log_file.read_text() for token in cloud.nova.tokens} == {False}
