"""A state whose columns and tables are warm decides exactly as one built from nothing."""

import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.engine.filters.location import CorrectZone
from moorage.engine.objects.free import CapacityView, shared_view
from moorage.engine.placement.ranking import best_first
from moorage.wire.journal.checkpoint import Snapshot, decode_checkpoint, encode_checkpoint
from tests.support.build import failover, hold, host, knowledge, pipeline, request, slot, step
from tests.support.core import START, Core

names = st.sampled_from("abcde")
vms = st.sampled_from(["vm1", "vm2", "vm3"])
gibs = st.sampled_from([8, 24, 64])
zones = st.sampled_from(["az-a", "az-b"])
projects = st.sampled_from(["p1", "p2"])
one = st.just(1)
SPECS = [
    {},
    {"quota:hw_version": "v1"},
    {"trait:X": "required"},
    {"trait:X": "forbidden"},
    {"trait:NOBODYS": "required"},
    {"capabilities:cpu_arch": "arm"},
    {"capabilities:unheard_of": "1"},
    {"accel:device_profile": "gpu"},
]

hosts = st.builds(
    host,
    names,
    gib=st.sampled_from([64, 128]),
    zone=zones,
    used=st.tuples(one, gibs),
    listed=st.lists(vms, max_size=1),
    traits=st.sampled_from([[], ["X"], ["CUSTOM_EXTERNAL_CUSTOMER_EXCLUSIVE"]]),
    capabilities=st.fixed_dictionaries({"cpuArch": st.sampled_from(["x86_64", "arm"])}),
    spec=st.fixed_dictionaries({"allowedProjects": st.lists(projects, max_size=1)}),
    conditions=st.sampled_from([[], [], [{"type": "Ready", "status": "False"}]]),
)
members = st.dictionaries(vms, st.tuples(one, gibs), max_size=1)
reservations = st.one_of(
    st.builds(slot, names, names, one, gibs, project=projects, pending=members, confirmed=members),
    st.builds(failover, names, names, one, gibs, protects=st.lists(vms), ready=st.booleans()),
    st.builds(
        hold, names, names, one, gibs, vms, intent=st.just("evacuate"), endTime=st.just(START + 5)
    ),
)
records = st.fixed_dictionaries(
    {"computeHost": names, "ramUsedMB": gibs, "totalRAMAllocatableMB": gibs}
)
telemetry = st.builds(knowledge, st.just("host-utilization"), st.lists(records, max_size=3))
objects = hosts | reservations | telemetry
pipelines = st.builds(
    lambda weight: pipeline(
        "own", weighers=[step("vmware_binpack", weight, resourceWeights={"memory": 1})]
    ),
    st.sampled_from([-1, 2]),
)
requests = st.builds(
    request,
    vms,
    one,
    gibs,
    project=projects,
    zone=st.none() | zones,
    intent=st.sampled_from(["create", "evacuate", "live_migration", "reuse_failover_reservation"]),
    specs=st.sampled_from(SPECS),
    hosts=st.none() | st.lists(names, max_size=2),
    domain_name=st.sampled_from([None, None, "iaas-1"]),
    pipeline=st.sampled_from([None, None, "own", "kvm-dense-packing"]),
    options=st.sampled_from(
        [
            {},
            {},
            {"assume_empty_hosts": True},
            {"ignored_reservation_types": ["InFlightReservation"]},
        ]
    ),
)
changes = st.one_of(
    requests,
    st.fixed_dictionaries(
        {"type": st.sampled_from(["object.applied", "object.deleted"]), "object": objects}
    ),
    st.fixed_dictionaries({"type": st.just("object.applied"), "object": objects}),
    st.fixed_dictionaries({"type": st.just("vm.landed"), "instance": vms, "host": names}),
)


@given(
    pipelines,
    st.lists(requests, min_size=3, max_size=3),
    st.lists(changes, min_size=10, max_size=20),
)
@settings(max_examples=25)
def test_cached_and_uncached_decisions_agree_while_everything_changes(own, probes, history):
    warm, cold = Core(own, *map(host, "abc")), Core()
    for change in history:
        warm.send(change)
        cold.now = warm.now = warm.now + 1
        checkpoint = encode_checkpoint(Snapshot.of(warm.state))
        for probe in probes:
            cold.state = decode_checkpoint(checkpoint)
            assert warm.ask(probe) == cold.ask(probe)


def test_a_project_with_slots_everywhere_gets_the_same_answers_from_its_own_column():
    own = {"project": "p1", "specs": {"quota:hw_version": "v1"}}
    fleet = [host(f"h{n:02}", gib=16) for n in range(80)]
    slots = [
        slot(f"s{n}", f"h{n:02}", 4, 16, pending={f"vm{n}": (4, 16)} if n < 2 else {})
        for n in range(80)
    ]
    core = Core(*fleet, *slots)
    assert shared_view(core.state, CapacityView(unlocked=("p1", "v1")))[0].unlocked
    assert core.send(request("new", **own))["host"] == "h02"
    assert set(core.ask(request("vm0", **own))["removed_by"]) == {"h01", "h02"}
    assert core.ask(request("stranger"))["hosts"] == []


def test_requests_that_differ_in_one_respect_never_share_a_remembered_verdict():
    fleet = host("a"), host("b", zone="az-b", traits=["X"], capabilities={"cpuArch": "arm"})
    differences = [
        *({"specs": specs} for specs in SPECS),
        *({"specs": specs, "hosts": ["a", "b"]} for specs in SPECS),
        {"zone": "az-b"},
        {"ignore_hosts": ["a"]},
        {"force_hosts": ["a"]},
        {"domain_name": "iaas-1"},
        {"domain_name": "iaas-1", "intent": "capacity_probe"},
        {"image_hypervisor_type": "vmware"},
    ]
    warm = Core(*fleet)
    for fields in differences * 2:
        assert warm.ask(request(**fields)) == Core(*fleet).ask(request(**fields))
    assert len(warm.state.fleet.by_tags) == len(differences) - 2  # A hardware version is no tag.


def test_a_subclass_is_not_remembered_unless_it_says_what_it_reads():
    class OwnZone(CorrectZone):
        name = "own_zone"

        def keep(self, run):
            return run.candidates.named([run.request.project])

    core = Core(host("a"), host("b"), pipeline("own", ["own_zone"]), steps=[OwnZone])
    assert [core.ask(request(project=one, pipeline="own"))["host"] for one in "ab"] == ["a", "b"]


def test_the_remembered_shapes_are_bounded_in_number_and_size():
    core = Core(host("a"))
    core.ask(request(ignore_hosts=[f"host-{number}" for number in range(1_000)]))
    assert not core.state.fleet.by_tags
    for number in range(600):
        core.ask(request(zone=f"az-{number}"))
    assert len(core.state.fleet.by_tags) == 512


@given(st.integers(0, 2**32), st.integers(1, 700), st.sampled_from([1, 1e-15, 1e90]))
def test_the_quick_sort_orders_as_a_stable_one(seed, size, spread):
    draw = np.random.default_rng(seed)
    scores = draw.choice([0.0, -0.0, 1.0], size) + spread * draw.integers(-20, 20, size)
    assert best_first(scores, size).tolist() == np.argsort(-scores, kind="stable").tolist()


def test_a_long_answer_is_the_same_json_while_hosts_come_and_go():
    names = ['é"' * (number % 3) + f"h{number}" for number in range(50)]
    core = Core(*map(host, names[:40]))
    for name in names[40:]:
        for _ in range(3):  # The names are encoded once they have been seen twice.
            body = request(options={"skip_inflight": True})
            assert core.send(body)["hosts"] == core.ask(body)["hosts"] == sorted(core.state.hosts)
            assert json.loads(core.records[-1].reply())["hosts"] == sorted(core.state.hosts)
        core.send({"type": "object.applied", "object": host(name)})


def test_a_negative_zero_ties_with_zero():
    assert best_first(np.array([-0.0] + [0.0] * 199), 200).tolist() == list(range(200))
