"""Providers, topologies, claims and profiles in the journal, in files and in the caches."""

import json
import random

import pytest

from moorage.engine.state import State
from moorage.model.errors import InvalidInputError
from moorage.model.objects import Change
from moorage.wire.journal.checkpoint import Snapshot, decode_checkpoint, encode_checkpoint
from moorage.wire.journal.records import apply_record
from moorage.wire.objects import dump_object, read_object
from tests.stock_nova import clouds
from tests.stock_nova.both import moorage_with
from tests.support import build
from tests.support.build import described, gpu, host, request
from tests.support.core import Core


def versions(core):
    return {
        (result["object"]["kind"], result["version"])
        for result in (json.loads(one.body) for one in core.records)
        if "object" in result
    }


def test_only_what_an_older_release_would_misread_has_version_2():
    core = Core()
    core.observe(host("a"))
    core.send(request("plain", specs={"resources:VGPU": "1"}))
    assert versions(core) == {("Hypervisor", 1), ("Reservation", 1)}
    assert Snapshot.of(core.state).version == 1

    core.records.clear()
    core.observe(*described("a"), gpu("a", vgpus=2))
    core.send(request("claimed", specs={"resources:VGPU": "1"}))

    assert versions(core) == {("ResourceProvider", 2), ("Reservation", 2)}
    assert Snapshot.of(core.state).version == 2


def test_caches_replicas_and_checkpoints_agree_through_a_days_changes(tmp_path):
    (conf := tmp_path / "nova.conf").write_text(
        "[filter_scheduler]\nenabled_filters = NUMATopologyFilter,PciPassthroughFilter\n"
        + clouds.PCI_SECTION
    )
    draw = random.Random(3)
    core, replica, placed = moorage_with(conf, clouds.fleet(draw, 8)), State(), []
    for obj in core.state:
        replica.apply(Change(None, obj))
    kinds = (clouds.plain, clouds.numa, clouds.pci, clouds.vgpu)
    flavors = [draw.choice(kinds)(draw) for _ in range(12)]

    for number in range(250):
        asked = draw.choice(flavors) | {"instance": f"vm-{number}"}
        if number % 5 == 0:
            fresh = Core()
            fresh.state = decode_checkpoint(encode_checkpoint(Snapshot.of(core.state)))
            assert fresh.ask(asked) == core.ask(asked)
        decision = core.send(asked)
        assert decision["outcome"] in {"placed", "no_host"}, decision
        if decision["host"]:
            placed.append(asked["instance"])
            target = draw.choice(decision["hosts"])
            core.event(draw.choice(("vm.landed", "hold.claimed")), placed[-1], host=target)
        if placed and draw.random() < 0.6:
            core.event("vm.deleted", placed.pop(draw.randrange(len(placed))))
        if number % 20 == 0:
            core.send({"type": "object.applied", "object": draw.choice(clouds.fleet(draw, 8))})

    for record in core.records:
        apply_record(replica, record)
    assert replica.by_kind == core.state.by_kind
    assert len(core.state.vms) > 5


def test_unknown_resources_are_kept_and_a_reservations_are_counted():
    odd = host("a", capacity={"cpu": 8, "memory": "8Gi", "example.com/fpga": 2})
    assert dump_object(read_object(odd))["status"]["capacity"]["example.com/fpga"] == "2"
    spec = {"type": "Other", "targetHost": "a", "resources": {"VGPU": 1}}
    kept = read_object(build.obj("Reservation", "for-a-demo", spec))
    assert read_object(dump_object(kept)) == kept

    decision = Core(*described("a"), gpu("a"), kept).ask(request(specs={"resources:VGPU": "1"}))

    assert "blocked by reservation for-a-demo" in decision["explanation"]


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        (build.obj("ResourceProvider", "p", {"parent": "a"}), "needs a host"),
        (build.obj("ResourceProvider", "p", {"usages": {"VGPU": 1}}), "VGPU is in usages"),
        (build.provider("p", {"VGPU": {"total": 1, "stepSize": 0}}), "VGPU.stepSize"),
        (build.obj("HostTopology", "a", {"host": "b"}), "must be the object's name"),
        (build.topology("a", [build.cell(0), build.cell(0)]), "same id"),
    ],
)
def test_a_wrong_object_is_refused_with_the_cause(document, problem):
    with pytest.raises(InvalidInputError, match=problem):
        read_object(document)


def test_the_shims_report_becomes_a_topology_unless_a_newer_one_is_known():
    def report(at, free):
        tags = {"dev_type": "type-VF", "parent_ifname": build.SECRET}
        pool = {"vendor_id": "15b3", "product_id": "101e", "count": free, "tags": tags}
        pools = build.wrapped({"objects": [build.wrapped(pool)]})
        fields = {"host": "a", "at": at, "instances": [], "pci_pools": pools}
        return core.send({"type": "topology.reported", **fields})

    core = Core()
    core.observe(host("a"), host("b"))

    assert [report(20, 3)["cause"], report(10, 7)["cause"]] == [None, "outdated"]

    assert [pool.free for pool in core.state.topologies["a"].pools] == [3]
    assert not any(build.SECRET.encode() in one.body for one in core.records)
    core.observe(host("b"))
    assert core.state.topologies == {}
