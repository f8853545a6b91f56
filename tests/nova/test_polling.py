"""How the OpenStack source pages, what it reads again, and what it does about faults."""

import re

import pytest

from moorage.clients.openstack import api
from moorage.model.errors import InvalidInputError, UnavailableError
from tests.nova import rows
from tests.nova.cloud import HOST, LARGE, SMALL, Follower
from tests.nova.placement import uuid_of
from tests.servers import free_port
from tests.support.build import SECRET

VMS = [uuid_of(f"vm-{number}") for number in range(5)]


@pytest.fixture
def quick_retries(monkeypatch):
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
        ("migrations", "2027-01-15T08:00:40Z"),
        ("services", None),
        ("aggregates", None),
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


async def test_a_new_server_brings_its_flavor_and_group(cloud, follower):
    cloud.add_host("a")
    await follower.poll()

    cloud.nova.put("flavors", LARGE)
    cloud.nova.put("server_groups", rows.group("web", VMS))
    cloud.boot(VMS[0], "a", LARGE)
    await follower.poll()

    assert (list(follower.state.flavors), follower.state.vms[VMS[0]].group) == (
        ["large"],
        uuid_of("web"),
    )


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

    cloud.nova.token = "expired"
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
        ([{"servers": [{"id": "x"}], "servers_links": [{}]}] * 2, "the same page"),
    ],
)
async def test_a_failed_poll_says_why_and_the_next_misses_nothing(
    cloud, follower, quick_retries, faults, cause
):
    cloud.add_host("a")
    await follower.poll()
    for server in VMS[:3]:
        cloud.boot(server, "a")
    cloud.nova.now += 600

    cloud.nova.faults = list(faults)
    with pytest.raises(UnavailableError, match=cause):
        await follower.poll()
    await follower.poll()

    assert sorted(follower.state.vms) == sorted(VMS[:3])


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
