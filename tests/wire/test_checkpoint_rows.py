"""VM records that a checkpoint holds as rows read back like those that it holds as objects."""

import random
from dataclasses import fields, replace

import orjson
import pytest
import zstandard

from moorage.engine.state import State
from moorage.model.demand.profile import Image, Profile
from moorage.model.inventory.flavor import Flavor
from moorage.model.ledger.claim import Allocation, Claim
from moorage.model.ledger.vm import ResizeSource, ServerFacts, Vm
from moorage.model.objects import Change
from moorage.model.policy import Policy
from moorage.model.resources import GIB, Resources
from moorage.wire.journal import vm_rows
from moorage.wire.journal.checkpoint import (
    Snapshot,
    decode_checkpoint,
    encode_checkpoint,
    restore_some,
)

SMALL, LARGE = Resources(1, GIB), Resources(8, 32 * GIB)
FULL = Vm(
    name="full",
    host='a "host"',
    size=SMALL,
    flavor="f",
    project="p",
    group="g",
    since=1_900_000_000.125,
    reported_at=1_900_000_000.123456,
    listed_by_host=True,
    previous_hosts=("b", "c"),
    source=ResizeSource("b", LARGE, listed_by_host=True),
    size_in_allocation=LARGE,
    flavor_group="v1",
    created=0.0,
    arriving=True,
    profile=Profile(Flavor("f", 1, 1024, {"hw:numa_nodes": "1"}), Image("i", "raw", ())),
    claim=Claim((Allocation("pool", "DISK_GB", 10, shared=True),)),
    server=ServerFacts("az-a", "SHUTOFF", "anti-affinity", 2),
    display_name='the "web" server',
)


def state_with(objects):
    state = State()
    for obj in objects:
        state.apply(Change(None, obj))
    return state


def mixed_vms(count):
    """Each has a random half of the fields set."""
    draw = random.Random(1)
    for number in range(count):
        kept = {f.name: getattr(FULL, f.name) for f in fields(Vm) if draw.random() < 0.5}
        vm = Vm(**kept | {"name": f"vm-{number}"})
        yield vm if vm.flavor else replace(vm, profile=None)


def as_rows(state):
    return encode_checkpoint(Snapshot.of(state)._replace(is_large=True))


def lines_of(data):
    text = zstandard.ZstdDecompressor().decompressobj().decompress(data)
    return list(map(orjson.loads, text.splitlines()))


def test_the_sample_record_sets_every_field():
    unset = [f.name for f in fields(Vm) if getattr(FULL, f.name) == f.default]
    assert unset == []


@pytest.mark.parametrize("most_templates", [20_000, 7])
def test_rows_give_the_same_records_and_indexes(monkeypatch, most_templates):
    monkeypatch.setattr(vm_rows, "_MAX_TEMPLATES", most_templates)
    state = state_with(mixed_vms(1_000))
    data = as_rows(state)
    assert sum(len(line.get("vms", ())) for line in lines_of(data)) == 1_000

    restored = decode_checkpoint(data)
    assert restored.vms == state.vms
    for index in ("vms_on", "vms_of", "vms_in_group", "resized_on", "claims_on"):
        assert getattr(restored.index, index).buckets == getattr(state.index, index).buckets
    assert restored.index.sizes == state.index.sizes

    some = State()
    restore_some(some, data, {(Vm.kind, "vm-3"), (Vm.kind, "vm-998"), ("Flavor", "vm-4")})
    assert some.vms == {name: state.vms[name] for name in ("vm-3", "vm-998")}


def test_records_of_one_sort_share_a_template():
    alike = (
        replace(FULL, name=f"{n}", host=f"{n}", project=f"{n}", group=f"{n}", **times)
        for n in range(300)
        for times in [dict.fromkeys(("since", "reported_at", "created"), 1e9 + n)]
    )
    lines = lines_of(as_rows(state_with(alike)))
    assert [len(line["templates"]) for line in lines[1:]] == [1, 0, 0]


@pytest.mark.parametrize(
    ("vms", "allowed", "version"), [(9_999, 2, 1), (10_000, 2, 2), (10_000, 1, 1)]
)
def test_only_a_checkpoint_of_version_2_has_rows(vms, allowed, version):
    state = state_with([Policy(format_version=allowed), *(Vm(f"{n}", "a") for n in range(vms))])
    head, *lines = lines_of(encode_checkpoint(Snapshot.of(state)))
    assert (head["version"], any("vms" in line for line in lines)) == (version, version == 2)
