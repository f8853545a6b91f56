"""How the OpenStack source pages, what it reads again, and what it does about faults."""

import re
import threading

import pytest

from moorage.clients.openstack import api
from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.sources.openstack import reads
from tests.nova import rows
from tests.nova.cloud import HOST, LARGE, SMALL, Follower
from tests.nova.placement import uuid_of
from tests.servers import free_port
from tests.support.build import SECRET, request

VMS = [uuid_of(f"vm-{number}") for number in range(5)]


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(api, "_REPEAT_PAUSE_SECONDS", 0)
    delays = {"status_code_retry_delay": 0.001, "connect_retry_delay": 0.001}
    monkeypatch.setattr(api, "_RETRIES", api._RETRIES | delays)


async def provider_reads(cloud, follower):
    """Polls, and returns the parts that were read of each provider."""
    start = cloud.placement.log.stat().st_size
    await follower.poll()
    cloud.placement.call("GET", "/")  # It serves one call at a time, so all before are logged.
    log = cloud.placement.log.read_bytes()[start:].decode()
    return set(re.findall(r'"GET /resource_providers/([\w-]+)/(\w+) HTTP', log))


async def test_every_list_is_read_to_its_last_page(cloud, follower):
    for number, server in enumerate(VMS):
        cloud.add_host(f"h{number}")
        cloud.boot(server, f"h{number}")
        cloud.nova.put("flavors", rows.flavor(f"f{number}", 1, 1))
        cloud.nova.put("server_groups", rows.group(f"g{number}", [server]))
        cloud.start_move(server, uuid_of(f"move-{number}"), f"h{number}")

    await follower.poll()

    state = follower.state
    assert len(state.flavors) == 5
    assert [state.hosts[f"h{number}"].instances for number in range(5)] == [{vm} for vm in VMS]
    assert [state.vms[vm].group for vm in VMS] == [uuid_of(f"g{number}") for number in range(5)]


async def test_a_node_that_no_cell_maps_yet_hides_no_others_and_comes_later(cloud, follower):
    for name in "abc":
        cloud.add_host(name)
    cloud.nova.unmapped.add(uuid_of("a.node"))  # So the first page is short, and has no link.
    await follower.poll()
    assert sorted(follower.state.hosts) == ["b", "c"]

    cloud.nova.unmapped.clear()
    await follower.poll(after=60)
    assert sorted(follower.state.hosts) == ["a", "b", "c"]


async def test_hosts_come_and_go(cloud, follower):
    cloud.add_host("a")
    await follower.poll()

    cloud.add_host("b")
    cloud.placement.call("DELETE", f"/resource_providers/{uuid_of('a.node')}")
    await follower.poll()

    assert list(follower.state.hosts) == ["b"]


async def test_only_what_changed_is_read_again(cloud, follower):
    for name in "abcd":
        cloud.add_host(name)
    cloud.boot(VMS[0], "a")
    cloud.nova.now += 100
    await follower.poll()
    cloud.nova.calls.clear()

    ((_, by_turns),) = await provider_reads(cloud, follower)
    assert by_turns == "allocations"
    assert [(key, query.get("changes-since")) for key, query in cloud.nova.calls] == [
        ("servers", "2027-01-15T08:00:40Z"),  # A minute before the last read, by Nova's clock.
        ("servers", "2027-01-15T08:00:40Z"),  # The deleted ones.
        ("services", None),
        ("aggregates", None),
        ("migrations", "2027-01-15T08:00:40Z"),
        ("flavors", None),
    ]

    cloud.placement.set_inventories("b.node", HOST | {"VCPU": 128})
    reads = await provider_reads(cloud, follower)
    assert {node for node, part in reads if part != "allocations"} == {uuid_of("b.node")}
    assert len(reads) <= 5
    assert follower.state.hosts["b"].capacity.cpu == 128


async def test_deletions_are_seen_though_placement_does_not_announce_them(cloud, follower):
    for name, server in zip("abcde", VMS, strict=True):
        cloud.add_host(name)
        cloud.boot(server, name)
    cloud.nova.now += 100
    await follower.poll()
    generations = cloud.placement.call("GET", "/resource_providers")

    for server in VMS[:3]:
        cloud.delete(server)
    for server in VMS[3:]:
        cloud.placement.release(server)  # By an operator, behind Nova's back.
    assert cloud.placement.call("GET", "/resource_providers") == generations

    await follower.poll()
    assert [follower.free_gib()[name] for name in "abc"] == [256] * 3
    cloud.nova.now += 100
    for _ in range(5):
        await follower.poll()
    assert set(follower.free_gib().values()) == {256}


async def test_a_flavor_comes_with_the_next_poll_and_a_group_within_a_minute(cloud, follower):
    cloud.add_host("a")
    await follower.poll()

    cloud.nova.put("flavors", LARGE)
    cloud.nova.put("server_groups", rows.group("web", VMS))
    cloud.boot(VMS[0], "a", LARGE)
    await follower.poll()

    assert (follower.state.flavors["large"].disk_gb, follower.state.vms[VMS[0]].group) == (20, "")
    await follower.poll(after=60)
    assert follower.state.vms[VMS[0]].group == uuid_of("web")


async def test_a_refresh_finds_the_rest_and_keeps_what_a_silent_cell_has(cloud, follower):
    cloud.add_host("a")
    cloud.boot(VMS[0], "a")
    await follower.poll()

    cloud.nova.put("flavors", SMALL)
    cloud.nova.rows["servers"].clear()
    cloud.nova.rows["services"].clear()
    await follower.poll(after=900)

    assert list(follower.state.flavors) == ["small"]
    assert (follower.state.vms[VMS[0]].host, follower.state.hosts["a"].zone) == ("a", "az-a")


async def test_an_expired_token_and_a_503_between_pages_are_ridden_out(cloud, follower):
    cloud.add_host("a")
    await follower.poll()
    for server in VMS:
        cloud.boot(server, "a")

    cloud.nova.tokens.clear()
    cloud.nova.faults = [None, None, 503]
    await follower.poll()

    assert (sorted(follower.state.vms), cloud.nova.logins) == (sorted(VMS), 2)
    assert cloud.nova.faults == []


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ([None, *[503] * 4], "Nova's /servers/detail: http.* answered 503$"),
        ([403], "answered 403; the user needs the role admin"),
        ([b"<html>"], "is not JSON with `servers`"),
        ([{"servers": [{"name": SECRET}]}], r"is not understood: servers\[0\].id: is required$"),
        ([{"servers": [{"id": "x"}], "servers_links": [{}]}] * 6, "the same page"),
    ],
)
async def test_a_failed_list_says_why_and_the_next_misses_nothing(
    cloud, follower, quick_retries, faults, cause
):
    cloud.add_host("a")
    await follower.poll()
    for server in VMS[:3]:
        cloud.boot(server, "a")
    cloud.nova.now += 600

    cloud.nova.faults = list(faults)
    await follower.poll()
    assert re.search(cause, follower.state.sources["openstack"].error)
    assert follower.free_gib() == {"a": 256 - 3 * 16}  # Placement was read all the same.
    await follower.poll()

    assert follower.state.sources["openstack"].error == ""
    assert {vm.project for vm in follower.state.vms.values()} == {"p1"}
    assert sorted(follower.state.vms) == sorted(VMS[:3])


async def test_a_deleted_server_that_nova_cannot_show_hides_no_change(
    cloud, follower, quick_retries
):
    cloud.add_host("a")
    for server in VMS[:3]:
        cloud.boot(server, "a")
    await follower.poll()
    cloud.delete(VMS[0])
    cloud.nova.broken.add(VMS[0])
    cloud.nova.update("servers", VMS[1], {"status": "SOFT_DELETED"})
    cloud.boot(VMS[3], "a")

    await follower.poll()

    assert follower.state.sources["openstack"].error == ""
    statuses = {name: server.status for name, server in follower.reader.servers.items()}
    assert statuses == {VMS[1]: "SOFT_DELETED", VMS[2]: "ACTIVE", VMS[3]: "ACTIVE"}
    assert follower.free_gib() == {"a": 256 - 3 * 16}


async def test_a_refresh_gets_past_a_change_that_nova_cannot_list(cloud, follower, quick_retries):
    for name, server in zip("abcd", VMS, strict=False):
        cloud.add_host(name)
        cloud.boot(server, name)
    await follower.poll()
    await follower.poll(after=890)
    cloud.nova.update("servers", VMS[0], {"status": "SOFT_DELETED"})  # A refresh leaves it out.
    cloud.nova.broken.add(VMS[0])
    for server in VMS[1:4]:
        cloud.delete(server)
    cloud.nova.now += 900

    await follower.poll()
    assert follower.state.sources["openstack"].error.endswith("/servers/detail answered 500")
    assert follower.free_gib() == {"a": 240, "b": 256, "c": 256, "d": 256}
    cloud.boot(VMS[4], "a")
    await follower.poll()

    assert follower.state.sources["openstack"].error == ""
    assert follower.state.vms[VMS[4]].project == "p1"


async def test_a_short_page_and_a_marker_that_nova_refuses_hide_no_server(cloud, follower):
    cloud.add_host("a")
    for server in VMS:
        cloud.boot(server, "a")
    cloud.nova.unmapped.add(VMS[0])  # So the first page is short, and has no link.
    cloud.nova.bad_markers.update([VMS[3]])

    await follower.poll()

    assert sorted(follower.reader.servers) == sorted(VMS[1:])


async def test_changes_are_read_beside_a_slow_refresh_and_outlast_it(cloud, follower, monkeypatch):
    cloud.add_host("a")
    cloud.boot(VMS[0], "a")
    await follower.poll()
    monkeypatch.setattr(reads, "PATIENCE_SECONDS", 1)
    cloud.nova.held_up["servers"] = refresh = threading.Event()
    await follower.poll(after=900)

    cloud.delete(VMS[0])
    cloud.boot(VMS[1], "a")
    while (VMS[0] in follower.state.vms) or VMS[1] not in follower.reader.servers:
        await follower.poll()
    refresh.set()
    await follower.reader._reads._reads["all servers"].task
    await follower.poll()

    assert list(follower.reader.servers) == list(follower.state.vms) == [VMS[1]]


async def test_a_new_worker_drops_nothing_while_a_cell_hides_the_hypervisors(
    cloud, follower, quick_retries
):
    cloud.add_host("a")
    cloud.add_host("b", node="not-like-b")
    await follower.poll()
    await follower.reader.close()
    follower.reader = Follower().reader
    cloud.nova.down.update(["hypervisors", "server_groups"])

    cloud.boot(VMS[0], "a")
    await follower.poll()

    assert follower.free_gib() == {"a": 240, "b": 256}
    assert "/os-hypervisors/detail" in follower.state.sources["openstack"].error
    cloud.nova.down = {"services"}
    with pytest.raises(UnavailableError, match="/os-services"):
        await follower.poll()


@pytest.mark.parametrize(
    ("server", "ending"),
    [
        (None, "Nova no longer has the server"),
        ({"status": "ERROR"}, "Nova has put the server into ERROR"),
        ({"status": "SHELVED_OFFLOADED"}, "Nova no longer has a task"),
        ({"status": "ERROR", "OS-EXT-STS:task_state": "rebuilding"}, None),
        ({"status": "BUILD"}, None),
    ],
)
async def test_a_hold_ends_once_nova_says_that_its_request_is_over(cloud, follower, server, ending):
    cloud.add_host("a")
    await follower.poll()
    if server:
        cloud.nova.put("servers", rows.server(VMS[0], None, SMALL) | server)
    follower.send(request(VMS[0], hosts=["a"]))
    follower.send(request(VMS[1]))  # Nova did not ask for this one, so it knows nothing of it.

    await follower.poll(after=31)

    assert (follower.held(VMS[0]), follower.held(VMS[1])) == ([] if ending else ["a"], ["a"])
    assert not ending or any(ending in str(record.body) for record in follower.records)


async def test_a_claim_that_nova_gives_back_without_a_trace_is_noticed(cloud, follower):
    for name in "abcdef":
        cloud.add_host(name)
    await follower.poll()
    cloud.claim(VMS[0], "f")
    await follower.poll()
    assert follower.reader.expects_change

    cloud.placement.release(VMS[0])
    await follower.poll()

    assert (follower.free_gib()["f"], follower.reader.expects_change) == (256, False)


async def test_reading_one_host_again_counts_deletions_arrivals_and_moves(cloud, follower):
    for name in "ab":
        cloud.add_host(name)
    for server, name in zip(VMS, "aab", strict=False):
        cloud.boot(server, name)
    await follower.poll()
    follower.send(request(VMS[3], hosts=["a"]))
    cloud.delete(VMS[0])
    cloud.delete(VMS[2])
    cloud.start_move(VMS[1], uuid_of("move"), "a")
    cloud.claim(VMS[3], "a")

    await follower.reread("a")

    state = follower.state
    assert (state.hosts["a"].instances, state.hosts["b"].instances) == ({VMS[1], VMS[3]}, {VMS[2]})
    assert (follower.held(VMS[3]), state.vms[VMS[3]].on_its_way) == ([], True)
    assert follower.free_gib()["a"] == 256 - 2 * 16


async def test_wrong_credentials_and_a_dead_placement_are_named(cloud, quick_retries, monkeypatch):
    cloud.nova.placement_url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(UnavailableError, match="cannot read Placement's /resource_providers"):
        await Follower().poll()

    monkeypatch.setenv("OS_PASSWORD", SECRET)
    with pytest.raises(UnavailableError, match="does not accept the credentials") as error:
        await Follower().poll()
    assert SECRET not in str(error.value)


def test_bad_configuration_is_refused_at_once(no_cloud):
    with pytest.raises(InvalidInputError, match="OS_AUTH_URL"):
        Follower()
    with pytest.raises(InvalidInputError, match="Cloud prod was not found"):
        Follower(openstack_cloud="prod")


@pytest.mark.parametrize("status", ["pre-migrating", "accepted"])
@pytest.mark.parametrize("read", ["poll", "reread"])
async def test_a_server_that_lands_and_at_once_starts_to_move_counts_once(
    cloud, follower, read, status
):
    cloud.add_host("a")
    await follower.poll()
    cloud.boot(VMS[0], "a")
    follower.event("vm.landed", VMS[0], host="a", vcpus=4, memory_mb=16 * 1024)
    cloud.start_move(VMS[0], uuid_of("move"), "a", status=status)

    await (follower.poll() if read == "poll" else follower.reread("a"))

    assert follower.state.hosts["a"].instances == {VMS[0]}
    assert (list(follower.state.vms), follower.free_gib()) == ([VMS[0]], {"a": 240})
