"""What the real client prints of this cloud makes the fleet that Moorage reads from its APIs."""

import json

from moorage.sources.exports.export import Ratios
from moorage.sources.exports.kinds import Kind
from moorage.sources.fleet_file import read_fleet
from moorage.wire.objects import read_object
from tests.cloud import books
from tests.cloud.client import save_output
from tests.cloud.layout import COMPUTES, CPU_RATIO
from tests.cloud.openstack import until
from tests.support.processes import moorage

FORMATS = {"csv": "csv", "json": "json", "yaml": "yaml", "table": "txt"}
LISTS = [kind for kind in Kind if kind.value.startswith("openstack")]
ODD_NAME = "mail | relay, 'zürich'"


def save_lists(cloud, folder):
    """A folder for each format."""
    commands = {}
    for form, suffix in FORMATS.items():
        (folder / form).mkdir()
        for kind in LISTS:
            commands[folder / form / f"{kind.name.lower()}.{suffix}"] = f"{kind.value} -f {form}"
    save_output(cloud, commands)


def facts_of_host(host):
    aggregates = {host.names[uuid]: metadata for uuid, metadata in host.aggregates}
    return host.allocation, host.instances, host.zone, host.labels, aggregates, bool(host.faults)


def facts_of_vm(vm):
    return vm.display_name, vm.host, vm.size, vm.flavor, vm.project, vm.group, vm.server.state


def test_an_export_in_each_format_is_the_cloud_and_answers_as_it_does(cloud, nova, tmp_path):
    apart = nova.add_group("anti-affinity")
    webs = [nova.boot(name=f"web-{n}", group=apart, host=f"c{n}") for n in (1, 2)]
    stopped = nova.boot("medium", name=ODD_NAME, host="c3", project="shop")
    assert {nova.wait(server)[0] for server in (*webs, stopped)} == {"ACTIVE"}
    nova.act(stopped, "os-stop", project="shop")
    nova.add_aggregate("rack one", ["c1", "c2"], rack="r1")
    nova.set_service("c5", status="disabled", disabled_reason="a fan, and a disk")
    try:
        until(lambda: "SHUTOFF" in str(books.objects(cloud, "VirtualMachine")), "the stop")
        until(lambda: "rack one" in str(books.objects(cloud, "Hypervisor")), "the aggregate")
        save_lists(cloud, tmp_path)
        live = list(map(read_object, cloud.api("snapshot")["items"]))
    finally:
        nova.set_service("c5", status="enabled")
        nova.remove_aggregate("rack one")

    fleet, *others = (read_fleet(tmp_path / form, Ratios(CPU_RATIO, 1)) for form in FORMATS)
    assert others == [fleet] * 3
    for kind, facts in {"Hypervisor": facts_of_host, "VirtualMachine": facts_of_vm}.items():
        exported = {obj.name: facts(obj) for obj, _ in fleet.values() if obj.kind == kind}
        assert exported == {obj.name: facts(obj) for obj in live if obj.kind == kind}
    # A hypervisor list leaves pinned CPUs out of a host's size.
    differing = [
        obj.name
        for obj in live
        if obj.kind == "Hypervisor" and obj.capacity != fleet[f"Hypervisor/{obj.name}"].obj.capacity
    ]
    assert differing == [name for name, one in COMPUTES.items() if one.pinned_cpus]

    def ask(*words):
        flags = "--fleet", tmp_path / "table", "--cpu-allocation-ratio", CPU_RATIO, "--json"
        done = moorage(*words, *flags)
        assert done.returncode == 0, done.stderr
        assert "does not tell disk" in done.stderr
        return json.loads(done.stdout)

    [small] = ask("capacity", "--flavor", "small", "--zone", "az-a")["status"]["flavors"]
    assert small["placeableVms"] == 7 + 7 + 6 + 8
    [move] = ask("drain", "C1.cloud.test")["moves"]
    assert (move["instance"], move["destination"] in {"c3", "c4"}) == (webs[0], True)
    moves = ask("rebalance", "--empty-hosts")["moves"]
    assert [(move["instance"] in webs, move["destination"]) for move in moves] == [(True, "c3")]


def test_why_takes_the_name_of_a_running_or_a_refused_server(cloud, nova):
    nova.add_flavor("too-large", 2, 64)
    running, refused = nova.booted(name="Billing API"), nova.boot("too-large", name="warehouse")
    assert nova.wait(refused) == ("ERROR", None)

    for name, server in {"billing api": running, "warehouse": refused}.items():
        assert books.why(cloud, name)["decision"]["request"]["instance"] == server
    shown = cloud.moorage("why", "Billing API").stdout
    assert f"server Billing API ({running}), project Operations (admin)" in shown
