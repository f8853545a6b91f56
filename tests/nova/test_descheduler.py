"""The descheduler: its rules, and from a real Prometheus to Nova's API."""

import time

import pytest

from moorage.engine.step import Detector
from moorage.model.descheduling import Detection
from moorage.model.policy import DAY
from moorage.model.text import rfc3339
from moorage.reservations.descheduling import detect, revisited_host
from moorage.wire.capture.anonymise import Anonymiser
from moorage.wire.objects import dump_object, read_object
from tests.nova import rows
from tests.nova.cloud import LARGE
from tests.nova.placement import uuid_of
from tests.servers import Prometheus
from tests.servers.polling import until
from tests.support import build
from tests.support.core import Core
from tests.support.processes import Daemon, json_lines, moorage
from tests.support.stack import Stack

HOST = "OS-EXT-SRV-ATTR:host"
MIGRATE = {"os-migrateLive": {"host": None, "block_migration": "auto"}}


def steal(**vms):
    records = [
        {"InstanceUUID": vm, "Host": on, "MaxStealTimePct": pct} for vm, (on, pct) in vms.items()
    ]
    return build.knowledge("kvm-libvirt-domain-cpu-steal-pct", records)


class Hot(Detector):
    name = "a_hot_host"

    def detect(self, world, now):
        return [Detection("both", "a", "its host is hot"), Detection("disputed", "b", "so is this")]


class Broken(Detector):
    name = "broken"

    def detect(self, world, now):
        raise KeyError("sensor")


def detectors(*steps):
    return build.obj("Pipeline", "own", {"type": "detector", "detectors": list(steps)})


def test_only_steal_above_the_limit_is_detected():
    core = Core(
        steal(over=("a", 20.5), at=("a", 20)), detectors(build.step("avoid_high_steal_pct"))
    )
    reason = "its CPU steal time reached 20.5%, and the limit is 20%"
    assert detect(core.state, "kvm-descheduler", 0) == ({"over": ("over", "a", reason)}, [])
    assert detect(core.state, "own", 0) == ({}, [])
    assert "did you mean 'kvm-descheduler'" in detect(core.state, "descheduler", 0).warnings[0]


def test_detections_are_combined_by_vm_and_a_broken_detector_is_left_out():
    by_steal = build.step("avoid_high_steal_pct", maxStealPctOverObservedTimeSpan=1)
    own = detectors(by_steal, build.step("broken"), build.step("a_hot_host"))
    core = Core(steal(both=("a", 9), disputed=("a", 9)), own, steps=[Hot, Broken])
    found, warnings = detect(core.state, "own", 0)
    reason = "its host is hot; its CPU steal time reached 9%, and the limit is 1%"
    assert (found, warnings) == (
        {"both": ("both", "a", reason)},
        ["broken was left out: KeyError: 'sensor'"],
    )


@pytest.mark.parametrize(
    ("moves", "host"), [("", None), ("ab bc", None), ("ab ba", "a"), ("ab bc cb", "b")]
)
def test_a_cycle_is_a_host_that_is_reached_again(moves, host):
    assert revisited_host(map(tuple, moves.split())) == host


def test_the_lock_holder_keeps_the_limit_and_success_final():
    core = Core(build.host("secret-a"))

    def change(vm, seen, phase, **fields):
        return core.event("descheduling.changed", vm, seen=seen, phase=phase, **fields)

    for vm in ("secret-1", "secret-2"):
        change(vm, None, "Pending", host="secret-a", message="secret")
    assert change("secret-1", None, "Pending")["cause"] == "outdated"
    assert change("secret-1", "Pending", "Migrating")["outcome"] == "applied"
    assert change("secret-1", "Pending", "Migrating", most_migrating=2)["cause"] == "outdated"
    assert change("secret-2", "Pending", "Migrating")["cause"] == "no_room"
    assert not core.state.deschedulings["secret-1"].expired(core.now + 2 * DAY)
    core.wait(DAY - 1)  # The day without moves starts when the move ends.
    change("secret-1", "Migrating", "Succeeded", host="secret-b")
    assert (
        "cannot go from succeeded to failed"
        in change("secret-1", "Succeeded", "Failed")["explanation"]
    )
    assert change("secret-2", "Pending", "Migrating")["outcome"] == "applied"

    record = core.state.deschedulings["secret-1"]
    assert (record.expired(core.now + DAY), record.expired(core.now + DAY + 1)) == (False, True)
    assert read_object(dump_object(record)) == record
    anonymous = Anonymiser().line({"body": {"object": dump_object(record)}})["body"]["object"]
    assert "secret" not in str(anonymous)
    assert read_object(anonymous).phase == "Succeeded"


def by_name(process):
    listed = process.get("/api/v1/deschedulings").json()["items"]
    return {record.name: record for record in map(read_object, listed)}


def codes(process):
    return {name: record.code for name, record in by_name(process).items()}


def add_moves(cloud, server, *moves, **fields):
    for number, (source, destination) in enumerate(moves):
        row = rows.migration(uuid_of(f"{server}/{number}"), server, source)
        done = {"id": number, "dest_compute": destination, "status": "completed"}
        cloud.nova.put("migrations", row | done | fields)


def test_from_prometheus_to_a_dry_run_that_moves_nothing(cloud, tmp_path):
    vm = uuid_of("starved")
    for host in "ab":
        cloud.add_host(host)
    cloud.boot(vm, "a")
    often = {"prometheus_short_seconds": 0.5, "descheduler_interval": 0.5}
    with (
        Prometheus() as server,
        Daemon(tmp_path, "up", openstack=True, prometheus_url=server.url, **often) as up,
    ):
        series = 'kvm_domain_libvirt_vcpu_delay_nanoseconds_total{domain="instance-00000001"}'
        server.series[series] = lambda: time.time() * 1e11
        up.ready()
        until(lambda: codes(up) == {vm: "DryRun"})
        listed = moorage("deschedulings", url=up.url).stdout
        assert "its CPU steal time reached" in listed
        assert "It would be moved, and could go to b." in listed
        assert (cloud.nova.actions, up.get("/api/v1/reservations").json()["items"]) == ([], [])


def test_two_controllers_move_one_vm_at_a_time_and_only_those_that_can_go(cloud, stack: Stack):
    names = (
        "go1",
        "go2",
        "refused",
        "circling",
        "arrived",
        "elsewhere",
        "stopped",
        "gone",
        "huge",
        "grouped",
    )
    detected = dict.fromkeys(names, ("a", 50))
    stack.fleet(
        build.host("a"),
        build.host("b", gib=24, listed=["partner"]),
        build.host("far", zone="az-b"),
        steal(**detected),
    )
    for name in set(names) - {"gone"}:
        cloud.nova.put(
            "servers", rows.server(name, "a", LARGE if name == "huge" else rows.flavor("f", 1, 1))
        )
    cloud.nova.update("servers", "elsewhere", {HOST: "b"})
    cloud.nova.update("servers", "stopped", {"status": "SHUTOFF"})
    cloud.nova.put("server_groups", rows.group("apart", ["grouped", "partner"]))
    cloud.nova.refusing["refused"] = 409
    add_moves(cloud, "circling", "ab", "ba")
    add_moves(cloud, "arrived", "ba", updated_at=rfc3339(int(time.time())))
    add_moves(cloud, "go1", "xy", "ya")  # Newest first, this would look like a circle.
    settings = {"openstack": True, "descheduler_interval": 0.3, "disable_descheduler_dry_run": True}
    stack.worker().ready()
    web = stack.start("web")
    controllers = [stack.start("controllers", **settings) for _ in "ab"]
    web.ready()

    expected = {
        "elsewhere": "VMNotOnExpectedHost",
        "stopped": "VMNotActive",
        "huge": "NowhereToGo",
        "grouped": "NowhereToGo",
    }
    until(lambda: codes(web).items() >= (expected | {"go1": "Migrating", "go2": "Queued"}).items())
    assert until(lambda: cloud.nova.actions) == [("go1", MIGRATE)]
    assert "No host in az-a has 32 GiB free" in by_name(web)["huge"].message.replace(
        "suitable ", ""
    )

    controllers[0].kill()
    cloud.nova.update("servers", "go1", {"status": "ACTIVE", HOST: "b"})
    until(lambda: len(cloud.nova.actions) == 2)
    cloud.nova.update("servers", "go2", {"status": "ERROR"})
    expected |= {
        "go1": "DeschedulingSucceeded",
        "go2": "LiveMigrationFailed",
        "refused": "LiveMigrationFailed",
    }
    until(lambda: codes(web) == expected)
    assert [server for server, _ in cloud.nova.actions] == ["go1", "go2", "refused"]
    done = {
        one["metadata"]["name"]: one
        for one in json_lines(stack.run("deschedulings", "--json").stdout)
    }
    assert done["go1"]["status"]["newHost"] == "b"


def test_a_migration_that_never_ends_fails_at_its_deadline(cloud, tmp_path):
    fleet = build.write_fleet(
        tmp_path / "fleet.json", [build.host("a"), build.host("b"), steal(vm=("a", 50))]
    )
    cloud.nova.put("servers", rows.server("vm", "a", LARGE))
    cloud.nova.refusing["vm"] = 503  # It may have been heard, so this is no refusal.
    settings = {"descheduler_interval": 0.3, "descheduler_migration_deadline": 2}
    with Daemon(
        tmp_path, "up", fleet=fleet, openstack=True, disable_descheduler_dry_run=True, **settings
    ) as up:
        up.ready()
        until(lambda: codes(up) == {"vm": "LiveMigrationFailed"})
        assert by_name(up)["vm"].message.endswith("it is ACTIVE on a.")
        assert len(cloud.nova.actions) == 1
