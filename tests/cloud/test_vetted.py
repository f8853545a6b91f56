"""Boots that stock Nova completes, while Moorage's inventory is out of date or incomplete."""

import pytest

from tests.cloud import books
from tests.cloud.layout import COMPUTES
from tests.cloud.openstack import at_once, until

ON_C6 = {"availability_zone": "az-b"}


def delete_unseen(cloud, server):
    cloud.openstack.delete(server)
    until(lambda: server not in cloud.openstack.allocations("c6"))
    assert "c6" in books.differences(cloud)


def warnings(cloud, server):
    return " ".join(books.why(cloud, server)["decision"]["warnings"])


def test_the_room_of_a_deleted_server_can_be_used_at_once(cloud, nova):
    first = nova.booted("whole-host", **ON_C6)
    with cloud.inventory_frozen():
        delete_unseen(cloud, first)
        second = nova.booted("whole-host", **ON_C6)
    assert "c6 is taken on Nova's word" in warnings(cloud, second)

    with cloud.inventory_frozen():  # Now holds, claims and the old figure all meet.
        delete_unseen(cloud, second)
        at_once(lambda: nova.booted("medium", **ON_C6), 4)


def test_a_reservation_stays_protected_whichever_way_the_inventory_is_wrong(cloud, nova):
    books.send(cloud, "object.applied", books.reservation("c6", 16))
    first = nova.booted("large", **ON_C6)
    with cloud.inventory_frozen():
        delete_unseen(cloud, first)
        nova.booted("medium", **ON_C6)
        too_large = nova.boot("large", **ON_C6)
        assert nova.wait(too_large) == ("ERROR", None)
        with nova.foreign_allocation("c6", MEMORY_MB=8192):
            assert nova.wait(nova.boot("medium", **ON_C6)) == ("ERROR", None)

    explanation = books.why(cloud, too_large)["decision"]["explanation"]
    assert "c6, 8 GiB short; 16 GiB of it is blocked by reservation kept-on-c6" in explanation


@pytest.mark.parametrize(
    ("action", "body"),
    [("migrate", None), ("os-migrateLive", {"host": None, "block_migration": "auto"})],
)
def test_a_server_counts_once_while_its_move_is_scheduled(cloud, nova, action, body):
    server = nova.booted(host="c1")
    books.settle(cloud)
    with cloud.paused("scheduler"):
        nova.act(server, action, body)
        until(lambda: server not in nova.allocations("c1"), "the migration to take the claim")
        with cloud.inventory_frozen():
            assert books.differences(cloud) == {}
            (c1,) = (h for h in books.objects(cloud, "Hypervisor") if h["metadata"]["name"] == "c1")
            assert server in str(c1["status"]["instances"])
    assert nova.wait(server)[1] != "c1"


def test_the_host_of_a_deleted_group_member_can_be_used_at_once(cloud, nova):
    group = nova.add_group("anti-affinity")
    first = nova.booted(group=group, **ON_C6)
    with cloud.inventory_frozen():
        delete_unseen(cloud, first)
        nova.booted(group=group, **ON_C6)


def test_a_host_can_be_used_as_soon_as_it_is_enabled_or_in_another_zone(cloud, nova):
    nova.set_service("c6", status="disabled")
    with cloud.inventory_frozen():
        nova.set_service("c6", status="enabled")
        assert "HypervisorDisabled" in warnings(cloud, nova.booted(**ON_C6))

        nova.set_zone("c2", "az-b")
        try:
            server = nova.boot("whole-host", **ON_C6)
            result = nova.wait(server)
            nova.delete(server)
        finally:
            nova.set_zone("c2", "az-a")
    assert result == ("ACTIVE", "c2")
    assert "it is in zone az-a" in warnings(cloud, server)


def test_a_trait_of_a_child_provider_counts_although_another_hosts_root_has_it(cloud, nova):
    nova.set_traits("c2", lambda traits: traits | {"CUSTOM_A100"})
    with cloud.inventory_frozen():
        nova.set_traits("c2", lambda traits: traits - {"CUSTOM_A100"})
        assert warnings(cloud, nova.booted("a100")) == ""


def test_a_flavor_takes_what_its_resources_specs_say(cloud, nova):
    nova.add_flavor("overridden", 40, 4, specs={"resources:VCPU": "2"})
    books.send(cloud, "object.applied", books.reservation("c6", 1))  # So our own figures decide.

    server = nova.booted("overridden", **ON_C6)

    assert "(2 vCPUs and 4 GiB)" in books.why(cloud, server)["decision"]["explanation"]


def test_a_tenant_aggregate_that_nova_ignores_is_a_last_resort(cloud, nova):
    nova.add_aggregate("private", ["c1", "c6"], filter_tenant_id="someone")
    with cloud.inventory_frozen():
        anywhere, on_c6 = nova.boot(), nova.boot(**ON_C6)
        results = nova.wait(anywhere), nova.wait(on_c6)
        nova.remove_aggregate("private")

    assert results == (("ACTIVE", "c2"), ("ACTIVE", "c6"))


def test_the_default_zone_is_preferred_but_means_any_host_as_it_does_to_nova(cloud, nova):
    nova.set_zone("c6", None)
    try:
        with cloud.inventory_frozen():
            servers = [nova.booted("whole-host", availability_zone="nova") for _ in range(2)]
        assert [nova.wait(server)[1] for server in servers] == ["c6", "c1"]
    finally:
        nova.delete(*(server["id"] for server in nova.servers()))
        nova.set_zone("c6", "az-b")


@pytest.fixture
def shunned_c1(cloud, nova):
    """A build has failed on c1, and only Nova knows. It is empty, so it is Moorage's first host."""
    witness = nova.booted(host="c1")
    with cloud.fault("fail-spawn", "c1"):
        assert nova.wait(nova.boot(host="c1"))[0] == "ERROR"
    nova.delete(witness)  # That makes c1 save its count of failed builds.
    until(lambda: not nova.allocations("c1"))
    books.settle(cloud)


def test_after_a_failed_build_six_servers_still_go_to_six_hosts(cloud, nova, shunned_c1):
    servers = nova.boot_batch(6, group=nova.add_group("anti-affinity"))

    results = [nova.wait(server) for server in servers]
    assert sorted(results) == [("ACTIVE", host) for host in COMPUTES]
    decisions = [books.why(cloud, server)["decision"] for server in servers]
    assert [one["host"] for one in decisions] == [host for _, host in results]
    assert any("Nova weighs c1 down by 1,000,000" in one["explanation"] for one in decisions)


def test_after_a_failed_build_a_group_still_stays_together(cloud, nova, shunned_c1):
    def boot_four():
        group = nova.add_group("affinity")
        servers = at_once(lambda: nova.booted(group=group), 4)
        [(_, host)] = set(map(nova.wait, servers))
        assert host != "c1"
        assert {books.why(cloud, server)["decision"]["host"] for server in servers} == {host}

    boot_four()
    cloud.start_scheduler(weight_per_rank=10_000_000)
    boot_four()


def test_a_resize_stays_in_its_cell_although_another_has_the_best_host(cloud, nova):
    servers = nova.boot_batch(5, project="roaming")
    assert {nova.wait(server)[1] for server in servers} == COMPUTES.keys() - {"c6"}

    nova.act(servers[0], "resize", {"flavorRef": "medium"}, project="roaming")

    status, host = nova.wait(servers[0])
    decision = books.why(cloud, servers[0])["decision"]
    assert (status, decision["host"], decision["hosts"][-1]) == ("VERIFY_RESIZE", host, "c6")
    assert "Nova weighs c6 down" in decision["explanation"]
