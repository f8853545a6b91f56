"""Holds follow Nova and end with their requests, although Moorage gets no notifications."""

from contextlib import ExitStack

import pytest

from tests.cloud import books
from tests.cloud.layout import COMPUTES
from tests.cloud.openstack import until

ON_C6 = {"availability_zone": "az-b"}
LIVE = {"host": None, "block_migration": "auto"}


def test_a_boot_that_is_cancelled_while_it_is_scheduled_leaves_nothing_behind(cloud, nova):
    def cancel_a_boot():
        with cloud.paused("scheduler"):
            nova.delete(server := nova.boot("whole-host", **ON_C6))
        assert books.why(cloud, server)["decision"]["held"] == ["c6"]
        # nova-api also sends a DELETE, before there is anything to delete.
        freed = f'DELETE /allocations/{server}" status: 204'
        until(lambda: freed in cloud.log("placement"), "Nova's clean-up")
        return server

    with cloud.inventory_frozen():  # The next boot makes Moorage look.
        cancelled = cancel_a_boot()
        assert books.holds(cloud) == {cancelled: ["c6"]}
        nova.delete(nova.booted("whole-host", **ON_C6))
    assert "Nova no longer has the server" in cloud.moorage("why", cancelled).stdout

    books.settle(cloud)
    cancel_a_boot()
    books.settle(cloud)  # So does the next poll.


@pytest.mark.parametrize(
    ("flavor", "count", "cause", "fields"),
    [
        ("big-disk", 3, "nova_claim", {}),
        ("large", 3, "nova_batch", ON_C6),
        ("small", 7, "nova_filters", {"group": "anti-affinity"}),
    ],
)
def test_a_batch_that_fails_gives_back_its_holds_and_each_server_says_why(
    cloud, nova, flavor, count, cause, fields
):
    if "group" in fields:
        fields = {"group": nova.add_group(fields["group"])}
    with cloud.inventory_frozen():
        servers = nova.boot_batch(count, flavor, **fields)
        assert {nova.wait(server) for server in servers} == {("ERROR", None)}
        until(lambda: not books.holds(cloud), "the holds to end")

    def causes():
        return [books.why(cloud, server)["decision"]["cause"] for server in servers]

    until(lambda: all(causes()), "a refusal for each server")
    assert causes().count(cause) >= count - 1
    nova.booted("whole-host", **ON_C6)


def test_the_ledger_follows_nova_to_an_alternate(cloud, nova):
    with cloud.fault("fail-spawn", "c1"):
        server = nova.boot()
        assert nova.wait(server) == ("ACTIVE", "c2")

    until(lambda: books.why(cloud, server)["afterwards"]["host"] == "c2")
    assert "It is on c2 now, and not on c1" in cloud.moorage("why", server).stdout


def test_the_hold_follows_a_lost_claim_at_once(cloud, nova):
    # Moorage does not see the disks fill, so it picks c1 again. Only c3 can take a second server.
    nova.add_flavor("two-per-disk", 1, 1, 60)
    with cloud.inventory_frozen(), ExitStack() as others:
        for host in ("c1", "c2", "c4", "c5"):
            others.enter_context(nova.foreign_allocation(host, DISK_GB=100))
        servers = nova.boot_batch(6, "two-per-disk", availability_zone="az-a")
        hosts = {server: nova.wait(server)[1] for server in servers}
        assert books.holds(cloud) == {server: [host] for server, host in hosts.items()}

    reports = {server: books.why(cloud, server) for server in servers}
    [lost] = [server for server in servers if reports[server]["decision"]["host"] != hosts[server]]
    [claim] = reports[lost]["afterwards"]["events"]
    assert f"Nova claimed c3 for {lost}, and not c1. The hold has followed." == claim["explanation"]


def test_moves_that_are_refused_or_rolled_back_leave_nothing_behind(cloud, nova):
    server = nova.booted(host="c1")
    others = [name for name in COMPUTES if name != "c1"]

    with cloud.fault("fail-precheck", *others):
        nova.act(server, "os-migrateLive", LIVE)
        assert nova.wait(server) == ("ACTIVE", "c1")
    books.settle(cloud)
    with cloud.fault("fail-live", "c1"):
        nova.act(server, "os-migrateLive", LIVE)
        assert nova.wait(server) == ("ACTIVE", "c1")
    books.settle(cloud)
    assert books.why(cloud, server)["afterwards"]["host"] == "c1"


def test_a_resize_in_place_that_changes_only_the_disk_ends_its_hold(cloud, nova):
    nova.add_flavor("small-with-more-disk", 2, 4, 20)
    server = nova.booted(**ON_C6)

    nova.act(server, "resize", {"flavorRef": "small-with-more-disk"})

    assert nova.wait(server) == ("VERIFY_RESIZE", "c6")
    assert books.why(cloud, server)["decision"]["held"] == ["c6"]
    until(lambda: not books.holds(cloud), "the hold to end")


def test_a_forced_host_is_recorded_although_nova_does_not_ask(cloud, nova):
    server = nova.booted(availability_zone="az-a:c3")

    decision = books.why(cloud, server)["decision"]
    assert (decision["host"], decision["ordered_by"]) == ("c3", "forced")
    until(lambda: not books.holds(cloud), "the hold to end")
