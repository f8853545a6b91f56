"""The controllers that carry plans out, against Placement and a Nova whose migrations we end."""

import json
from collections import Counter

import pytest

from tests.nova import rows
from tests.nova.cloud import SMALL
from tests.nova.placement import uuid_of
from tests.nova.test_descheduler import HOST, add_moves
from tests.servers.polling import until
from tests.support import build
from tests.support.processes import Daemon, json_lines, moorage

QUICK = {"openstack": True, "openstack_poll_seconds": 0.2}


def fill(cloud, **hosts):
    """Hosts that take four VMs each, and so many VMs on each."""
    for name, count in hosts.items():
        cloud.add_host(name, {"VCPU": 16, "MEMORY_MB": 64 * 1024, "DISK_GB": 1_000})
        for number in range(count):
            cloud.boot(f"{uuid_of(name)[:-1]}{number}", name)


def shown(web):
    return web.get(f"/api/v1/plans/{plans(web)[-1]['metadata']['name']}").json()


def plans(web):
    return web.get("/api/v1/plans").json()["items"]


def phase(web):
    return plans(web) and plans(web)[-1]["status"]["phase"]


def asked(cloud, count):
    """The server and the host of Nova's request of that number, once there is one."""
    [(server, action)] = until(lambda: cloud.nova.actions[count - 1 : count], f"request {count}")
    until(lambda: cloud.nova.rows["servers"][server]["status"] == "MIGRATING")
    return server, action["os-migrateLive"]["host"]


def finish(cloud, server, host):
    cloud.claim(server, host, SMALL)
    cloud.nova.update("servers", server, {"status": "ACTIVE", HOST: host})


def test_two_controllers_ask_once_and_plan_again_when_the_room_has_gone(cloud, stack):
    fill(cloud, a=2, b=0, c=3)
    cloud.nova.put("aggregates", rows.aggregate("top", ["a"], {"rack": "r1"}))
    stack.start("worker", **QUICK).ready()
    web = stack.start("web")
    controllers = [stack.start("controllers", **QUICK) for _ in "ab"]
    until(lambda: web.ready().get("/api/v1/hosts", label="aggregate=top").status_code == 200)

    done = stack.run("drain", "--label", "rack=r1", "--execute", "--yes")

    assert "Follow it with: moorage plans show drain-" in done.stdout, done.stderr
    assert cloud.nova.rows["services"][uuid_of("service/a")]["status"] == "disabled"
    name = plans(web)[-1]["metadata"]["name"]
    first, host = asked(cloud, 1)
    assert cloud.nova.actions[0][1] == {
        "os-migrateLive": {"host": "b", "block_migration": "auto", "force": False}
    }
    assert stack.run("plans", "pause", name).stdout == f"Plan {name} is paused.\n"
    assert "is draining a" in stack.run("undrain", "a").stderr
    controllers[0].kill()
    finish(cloud, first, host)
    for number in range(3):
        cloud.boot(uuid_of(f"late-{number}"), "b")
    until(lambda: shown(web)["plan"]["status"]["succeeded"] == 1)
    until(
        lambda: "c" in stack.run("drain", "a", "--json").stdout.partition('"destination":"')[2][:1]
    )
    assert len(cloud.nova.actions) == 1

    stack.run("plans", "resume", name)
    finish(cloud, *asked(cloud, 2))

    assert stack.run("plans", "show", name, "--wait").returncode == 0
    assert [action["os-migrateLive"]["host"] for _, action in cloud.nova.actions] == ["b", "c"]
    [listed] = json_lines(stack.run("plans", "--json").stdout)
    assert (listed["status"]["revision"], listed["status"]["total"]) == (1, 2)
    assert "2 VMs moved. No VM is left on a." in stack.run("plans").stdout
    assert stack.run("undrain", "--label", "rack=r1").returncode == 0
    assert cloud.nova.rows["services"][uuid_of("service/a")]["status"] == "enabled"


def test_a_vm_that_nova_refuses_twice_is_left_and_the_reservations_move(cloud, tmp_path):
    fill(cloud, a=2, b=0, c=0)
    locked, free = sorted(cloud.nova.rows["servers"])
    cloud.nova.refusing[locked] = 409
    with Daemon(tmp_path, "up", **QUICK) as up:
        until(lambda: up.ready().get("/api/v1/hosts", host="a").status_code == 200)
        slot = {"type": "object.applied", "object": build.slot("slot", "a", 2, 8)}
        moorage("submit", "-", stdin=json.dumps(slot), url=up.url)
        declined = moorage("drain", "a", "--execute", stdin="n\n", url=up.url)
        assert (declined.returncode, plans(up), cloud.nova.actions) == (1, [], [])

        moorage("drain", "a", "--execute", stdin="y\n", url=up.url)
        finish(cloud, *asked(cloud, 2))
        until(lambda: phase(up) == "Failed")

        message = shown(up)["plan"]["status"]["message"]
        assert message.startswith(f"1 VM moved. Left behind: {locked}. {locked}: Nova refused")
        assert message.endswith("answered 409: It is locked.")
        assert Counter(server for server, _ in cloud.nova.actions) == {locked: 2, free: 1}
        tried = {
            a["os-migrateLive"]["host"] for server, a in cloud.nova.actions if server == locked
        }
        assert tried == {"b", "c"}
        [kept] = up.get("/api/v1/reservations").json()["items"]
        assert (kept["metadata"]["name"], kept["status"]["host"] != "a") == ("slot", True)


def execute(up, *words):
    done = moorage(*words, "--execute", "--yes", url=up.url)
    assert "Follow it with" in done.stdout, done.stdout + done.stderr


def ending(up):
    until(lambda: phase(up) not in {"Pending", "Running"})
    return phase(up), shown(up)["plan"]["status"]["message"]


def test_a_rebalance_that_does_not_deliver_is_not_called_a_success(cloud, tmp_path):
    fill(cloud, a=2, b=3, c=3)
    cloud.nova.put("flavors", rows.flavor("whole", 16, 64))
    with Daemon(tmp_path, "up", **QUICK) as up:
        until(lambda: up.ready().get("/api/v1/hosts", host="a").status_code == 200)
        execute(up, "rebalance", "--room-for", "whole", "--count", 1)
        first = asked(cloud, 1)
        cloud.boot(late := uuid_of("late"), "a")
        until(lambda: late in up.get("/api/v1/drain", host="a", time_limit=0.1).text)
        until(lambda: "size is unknown" not in up.get("/api/v1/drain", host="a").text)
        finish(cloud, *first)

        outcome, message = ending(up)
        assert (outcome, len(cloud.nova.actions)) == ("Failed", 1)
        assert "Other VMs have come to a since the plan was made. Room for whole stays" in message


def test_a_rebalance_whose_only_move_cannot_be_repeated_fails(cloud, tmp_path):
    fill(cloud, a=1, b=3)
    with Daemon(tmp_path, "up", **QUICK) as up:
        until(lambda: up.ready().get("/api/v1/hosts", host="a").status_code == 200)
        execute(up, "rebalance", "--empty-hosts", "--max-moves", 1)
        server, _ = asked(cloud, 1)
        cloud.nova.update("services", uuid_of("service/b"), {"state": "down"})
        cloud.nova.update("servers", server, {"status": "ACTIVE"})
        outcome, message = ending(up)
        assert (outcome, message.startswith("0 VMs moved.")) == ("Failed", True)


def test_a_failed_move_gives_the_cause_that_nova_recorded_without_its_traceback(cloud, tmp_path):
    fill(cloud, a=1, b=0)
    details = "Disk is full.\\nTraceback (most recent call last):\\n  File manager.py"
    events = [
        {"event": "compute_pre_live_migration", "result": "Error", "details": details},
        {"event": "conductor_live_migrate_instance", "result": "Success"},
    ]
    action = {"action": "live-migration", "request_id": "req-1", "events": events}
    cloud.nova.instance_actions["req-1"] = action
    with Daemon(tmp_path, "up", **QUICK) as up:
        until(lambda: up.ready().get("/api/v1/hosts", host="a").status_code == 200)
        execute(up, "drain", "a")
        server, _ = asked(cloud, 1)
        cloud.nova.update("servers", server, {"status": "ACTIVE"})
        asked(cloud, 2)

        [failed] = [
            m["status"] for m in shown(up)["migrations"] if m["status"]["phase"] == "Failed"
        ]
        cause = "It failed in Nova's request req-1 (compute_pre_live_migration: Disk is full)."
        assert failed["message"].startswith(cause)


def test_orphans_vms_in_error_and_hosts_that_someone_else_disabled(cloud, tmp_path):
    fill(cloud, a=0, b=2, c=0, d=0)
    cloud.claim(orphan := uuid_of("orphan"), "a", SMALL)
    cloud.nova.put("aggregates", rows.aggregate("top", ["a", "d"], {"rack": "r1"}))
    services = cloud.nova.rows["services"]
    sick = {"status": "disabled", "disabled_reason": "bad DIMM"}
    cloud.nova.update("services", uuid_of("service/d"), sick)
    with Daemon(tmp_path, "up", **QUICK) as up:
        until(lambda: up.ready().get("/api/v1/hosts", label="rack=r1").status_code == 200)
        moorage("drain", "--label", "rack=r1", "--execute", "--yes", url=up.url)
        outcome, message = ending(up)
        assert (outcome, f"Nova has no server for {orphan}" in message) == ("Succeeded", True)

        said = moorage("undrain", "--label", "rack=r1", url=up.url).stdout
        assert "Enabled in Nova: a. Still disabled, as no drain did that: d (bad DIMM)." in said
        assert services[uuid_of("service/d")]["status"] == "disabled"
        assert "Enabled in Nova: d." in moorage("undrain", "d", url=up.url).stdout
        assert {one["status"] for one in services.values()} == {"enabled"}

        execute(up, "drain", "b")
        server, _ = asked(cloud, 1)
        cloud.nova.update("servers", server, {"status": "ERROR"})
        outcome, message = ending(up)
        assert (outcome, len(cloud.nova.actions)) == ("Stopped", 1)
        assert message.startswith(f"The move of {server} left it in ERROR.")


@pytest.mark.parametrize("is_dry_run", [True, False])
def test_a_scheduled_goal_takes_no_vm_back_and_is_a_dry_run_at_first(cloud, tmp_path, is_dry_run):
    fill(cloud, a=1, b=2, c=2)
    lonely = next(name for name, row in cloud.nova.rows["servers"].items() if row[HOST] == "a")
    add_moves(cloud, lonely, "ba")
    goal = {"rebalance_goal": "empty-hosts", "rebalance_interval": 1, "rebalance_max_moves": 1}
    with Daemon(tmp_path, "up", disable_descheduler_dry_run=not is_dry_run, **goal, **QUICK) as up:
        if is_dry_run:
            logged = up.wait_for_log("dry run: the schedule would move VMs")
            assert "goes from 0 to 1" in logged["explanation"]
            assert (plans(up), cloud.nova.actions) == ([], [])
        else:
            assert asked(cloud, 1) == (lonely, "c")
            finish(cloud, lonely, "c")
            until(lambda: phase(up) == "Succeeded")
            assert [one["spec"]["owner"] for one in plans(up)] == ["schedule"]
