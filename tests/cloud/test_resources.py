"""What `capacity` and `drain` say of special flavors is what Nova then does."""

import json

from tests.cloud import books
from tests.cloud.layout import CELLS, COMPUTES
from tests.cloud.openstack import until
from tests.cloud.stubs import GOLD_IMAGE


def counted(cloud, flavor):
    """How many more fit, and the warnings."""
    records = cloud.api("capacity", flavor=flavor)["items"]
    figures = [one for record in records for one in record["status"]["flavors"]]
    warnings = [text for one in figures for text in one.get("warnings", ())]
    return sum(one["placeableVms"] for one in figures), warnings


def flavor_names(cloud):
    return {one["metadata"]["name"] for one in books.objects(cloud, "Flavor")}


def topologies(cloud):
    return {one["metadata"]["name"]: one for one in books.objects(cloud, "HostTopology")}


def wait_for_topologies(cloud, *servers):
    """Until each one includes exactly the servers that its host has, and so also these new ones."""

    def are_current():
        hosts = {one["metadata"]["name"]: one for one in books.objects(cloud, "Hypervisor")}
        known = topologies(cloud)
        listed = {vm["id"] for one in hosts.values() for vm in one["status"].get("instances", ())}
        return listed >= set(servers) and all(
            name in known
            and known[name]["status"]["instances"]
            == [one["id"] for one in hosts[name]["status"].get("instances", ())]
            for name in COMPUTES
        )

    until(are_current, "the topologies")


def drain(cloud, *words):
    done = cloud.moorage("drain", *words, "--json")
    assert done.returncode in {0, 1}, done.stderr
    return json.loads(done.stdout)


def wait_for_records(cloud, *servers):
    def are_whole():
        vms = {one["metadata"]["name"]: one for one in books.objects(cloud, "VirtualMachine")}
        return all(one in vms and vms[one]["spec"].get("flavor") for one in servers)

    books.settle(cloud)
    until(are_whole, "the servers' records")


def migrate(nova, server, host=None):
    nova.act(server, "os-migrateLive", {"host": host, "block_migration": "auto"})
    return nova.wait(server)[1]


def test_capacity_says_how_many_boot(cloud, nova):
    wait_for_topologies(cloud)
    # Three pinned CPUs leave one in each cell: there are two more, but no room for a third server.
    nova.add_flavor("three-pinned", 3, 2, 10, {"hw:cpu_policy": "dedicated"})
    nova.add_flavor("two-pinned", 2, 2, 10, {"hw:cpu_policy": "dedicated"})
    until(lambda: {"three-pinned", "two-pinned"} <= flavor_names(cloud), "the new flavors")

    for flavor, expected in {"three-pinned": 2, "huge-pages": 3, "a100": 4, "big-disk": 2}.items():
        assert counted(cloud, flavor) == (expected, []), flavor
        # Nova gives all servers of a batch the same card, so those boot one by one.
        together = nova.boot_batch(expected, flavor) if flavor != "a100" else ()
        servers = together or (nova.boot(flavor) for _ in range(expected))
        assert [nova.wait(one)[0] for one in servers] == ["ACTIVE"] * expected, flavor
        assert counted(cloud, flavor) == (0, []), flavor
        assert nova.wait(nova.boot(flavor))[0] == "ERROR", flavor

    assert nova.wait(nova.boot("two-pinned"))[0] == "ERROR"
    shown = cloud.moorage("capacity", "--flavor", "two-pinned", "--zone", "az-a").stdout
    assert "it has 2 free pinned CPUs, but no NUMA cell has 2" in shown


def test_drain_says_no_where_nova_does_and_its_yes_can_be_carried_out(cloud, nova):
    nova.placement("PUT", "/traits/CUSTOM_GOLD")
    nova.set_traits("c1", lambda traits: traits | {"CUSTOM_GOLD"})
    # Moorage places none of these, so it knows them only from Nova's lists.
    cloud.start_scheduler(mode="off")
    stuck = {
        "c1": nova.boot(imageRef=GOLD_IMAGE),
        "c3": nova.boot("big-disk"),
        "c4": nova.boot("pinned"),
        "c5": nova.boot("a100"),
    }
    movable = nova.boot("huge-pages", host="c2")
    assert {host: nova.wait(one) for host, one in stuck.items()} == {
        host: ("ACTIVE", host) for host in stuck
    }
    assert nova.wait(movable) == ("ACTIVE", "c2")
    cloud.start_scheduler()
    wait_for_records(cloud, movable, *stuck.values())
    wait_for_topologies(cloud, movable, *stuck.values())

    try:
        for host, server in stuck.items():
            plan = drain(cloud, host)
            assert [one["instance"] for one in plan["blockers"]] == [server], plan
            assert migrate(nova, server) == host

        nova.set_traits("c3", lambda traits: traits | {"CUSTOM_GOLD"})
        for host, server, target in (("c1", stuck["c1"], "c3"), ("c2", movable, "c4")):
            until(lambda one=host: drain(cloud, one)["fits"], f"room for the server of {host}")
            plan = drain(cloud, host, "--any-zone")
            assert [(one["instance"], one["destination"]) for one in plan["moves"]] == [
                (server, target)
            ]
            assert plan["warnings"] == []
            assert migrate(nova, server, target) == target
            books.settle(cloud)
    finally:
        for host in ("c1", "c3"):
            nova.set_traits(host, lambda traits: traits - {"CUSTOM_GOLD"})


def test_a_server_cannot_be_drained_into_another_cell(cloud, nova):
    server = nova.booted(host="c6")
    wait_for_records(cloud, server)
    wait_for_topologies(cloud, server)

    [blocker] = drain(cloud, "c6", "--any-zone")["blockers"]

    assert "another of Nova's cells than c6" in blocker["explanation"]


def test_the_cell_databases_give_the_same_topologies_as_the_shim(cloud):
    server = cloud.openstack.booted("pinned")
    wait_for_topologies(cloud, server)
    from_shim = {name: one["spec"] for name, one in topologies(cloud).items()}
    assert [cell["pinnedCpus"] for cell in from_shim["c4"]["cells"]].count([]) == 1
    urls = " ".join(f"{cloud.databases[cell]}?sslmode=prefer&plugin=dbcounter" for cell in CELLS)
    words = ("--openstack-cloud", "local", "--openstack-cell-databases", urls, "--json")

    exported = map(json.loads, cloud.moorage("fleet", "export", *words).stdout.splitlines())

    found = {one["metadata"]["name"]: one for one in exported if one["kind"] == "HostTopology"}
    assert {name: one["spec"] for name, one in found.items()} == from_shim
    assert found["c4"]["status"]["instances"] == [server]
