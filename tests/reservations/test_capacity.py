import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry

from moorage.engine.step import Filter
from moorage.model.errors import InvalidInputError, StepError, UnavailableError
from moorage.model.resources import GIB, Resources
from moorage.reservations.capacity.records import zones_of
from moorage.reservations.capacity.split import Claim, split
from moorage.reservations.capacity.survey import survey
from moorage.services.controllers.capacity import CapacityCollector, CapacityController
from moorage.settings.controllers import ControllerSettings
from moorage.wire.liquid.catalog import Catalog, GroupOptions
from moorage.wire.liquid.reports import capacity_report
from tests.reservations.ledger import FLAVORS, V1, Ledger, commitment, in_group
from tests.support.build import failover, flavor, hold, host, obj, pipeline, request, slot, vm


def size(gib, cpu):
    return Resources(cpu, gib * GIB)


def computed(ledger):
    ledger.control(CapacityController(ControllerSettings()))
    return {(one.group, one.zone): one for one in ledger.state.capacities.values()}


def reported(ledger, zones=("az-a",), unit=1):
    options = {"*": GroupOptions.model_validate({"ram": {"ramUnitGiB": unit}})}
    state = ledger.state
    catalog, records = Catalog(state.flavor_groups(), options), state.capacities.values()
    return capacity_report(catalog, records, zones, zones_of(state), ledger.now)["resources"]


def one_group(*more):
    ledger = Ledger(
        *FLAVORS[:2],
        host("h1"),
        host("h2", 40, 200, used=(24, 32)),
        failover("f", "h1", 16, 64),
        slot("s", "h2", 8, 32),
        *more,
    )
    ledger.apply(vm("a", "h1", "m"))
    return ledger


def test_one_group_on_two_hosts():
    ledger = one_group(commitment(32))
    record = computed(ledger)["v1", "az-a"]
    assert [one[:5] for one in record.flavors] == [("m", 6, 2, 2, 1), ("s", 13, 2, 5, 2)]
    assert record.total == size(416, 104)
    assert (record.free, record.exclusive, record.exclusive_slots) == (size(160, 40),) * 2 + (5,)
    assert (record.running_instances, record.running) == (1, size(64, 16))
    assert (record.committed_slots, record.committed_bytes) == (1, 32 * GIB)
    assert record.flavors[1].limited_by == "cores"
    assert {name: one["perAZ"] for name, one in reported(ledger, ["az-a", "az-z"], 32).items()} == {
        f"hw_version_v1_{name}": {
            "az-a": {"capacity": most, "usage": used},
            "az-z": {"capacity": 0},
        }
        for name, most, used in (("instances", 6, 1), ("cores", 56, 16), ("ram", 7, 2))
    }


def test_each_commitment_is_rounded_alone():
    ledger = one_group(
        commitment(48), commitment(48, "second"), commitment(64, "not-yet", state="planned")
    )
    assert computed(ledger)["v1", "az-a"].committed_slots == 2


class Flaky(Filter):
    name = "flaky"
    failing = False

    def keep(self, run):
        if Flaky.failing and run.request.flavor.name == "b" and run.request.zone == "az-a":
            raise StepError("its data is missing")


def two_groups():
    filters = ["filter_has_requested_traits", "filter_has_enough_capacity", "flaky"]
    return Ledger(
        flavor("b", 16, 64, in_group("big") | {"trait:CUSTOM_BIG": "required"}),
        flavor("s", 8, 32, in_group("small")),
        host("h1", 64, 224, traits=["CUSTOM_BIG"]),
        host("h2", 16, 72),
        host("far", zone="az-b"),
        pipeline("kvm-general-purpose-load-balancing", filters),
        steps=[Flaky],
    )


def test_two_groups_share_a_host():
    records = computed(two_groups())
    big, small = records["big", "az-a"], records["small", "az-a"]
    assert (big.free, big.exclusive_slots, big.exclusive) == (size(192, 48), 2, size(128, 32))
    assert (small.free, small.exclusive_slots, small.exclusive) == (size(288, 72), 5, size(160, 40))
    assert records["big", "az-b"].flavors[0].placeable == 0


def test_a_failed_probe_keeps_the_whole_zones_numbers_unready(monkeypatch):
    ledger = two_groups()
    computed(ledger)
    monkeypatch.setattr(Flaky, "failing", True)
    ledger.wait(30)
    records = computed(ledger)
    zone = [records[group, "az-a"] for group in ("big", "small")]
    assert [(one.exclusive_slots, one.ready(ledger.now)) for one in zone] == [
        (2, False),
        (5, False),
    ]
    assert {one.computed_at for one in zone} == {ledger.now - 30}
    with pytest.raises(UnavailableError, match="flaky failed: its data is missing"):
        reported(ledger)
    assert (
        reported(ledger, ["az-b"])["hw_version_small_instances"]["perAZ"]["az-b"]["capacity"] == 8
    )

    first_run = two_groups()
    assert not computed(first_run)["small", "az-a"].ready(first_run.now)
    monkeypatch.setattr(Flaky, "failing", False)
    assert computed(ledger)["big", "az-a"].ready(ledger.now)


def test_records_go_stale_and_vanish_with_their_series():
    ledger, registry = one_group(), CollectorRegistry()
    registry.register(CapacityCollector(lambda: ledger.state, lambda: ledger.now))

    def sample(suffix, **labels):
        labels |= {"flavor_group": "v1", "az": "az-a"}
        return registry.get_sample_value(f"moorage_committed_resource_{suffix}", labels)

    with pytest.raises(UnavailableError, match="moorage controllers"):
        reported(ledger)
    computed(ledger)
    assert sample("capacity_vm_slots_placeable", flavor_name="m") == 2
    assert (sample("free_capacity_gib", flavor_name="s"), sample("capacity_ready")) == (160, 1)
    ledger.wait(901)
    assert sample("capacity_ready") == 0
    ledger.event("vm.deleted", "a")
    assert computed(ledger)["v1", "az-a"].running == Resources()
    for one in FLAVORS:
        ledger.send({"type": "object.deleted", "object": one})
    assert (computed(ledger), sample("capacity_ready")) == ({}, None)


def test_an_older_report_does_not_replace_a_newer_one():
    ledger = one_group()
    late = CapacityController(ControllerSettings()).propose(ledger.state, ledger.now)
    ledger.wait(1), computed(ledger)
    assert ledger.propose(*late)[0]["cause"] == "outdated"


def test_bursts_are_merged_and_quiet_times_refreshed():
    state, controller = one_group().state, CapacityController(ControllerSettings())
    turns = [(0, 0), (10, 1), (29, 2), (30, 2), (329, 2), (330, 2)]
    ran = [bool(controller.turn(state, dict.fromkeys(state.by_kind, n), now)) for now, n in turns]
    assert ran == [True, False, False, True, False, True]
    with pytest.raises(InvalidInputError, match="must be longer"):
        ControllerSettings.load({"capacity_min_reconcile_interval": "5m"}, {})


def test_the_total_ignores_all_reservations_and_the_placeable_only_expired_holds():
    odd = obj(
        "Reservation", "odd", {"type": "New", "targetHost": "h1", "resources": {"memory": "32Gi"}}
    )
    expired = hold("old", "h1", 8, 32, "b", endTime="2020-01-01T00:00:00Z")
    ledger = Ledger(FLAVORS[0], host("h1"), hold("h", "h1", 8, 32, "a"), expired, odd)
    assert computed(ledger)["v1", "az-a"].flavors[0][:5] == ("s", 8, 1, 6, 1)


def test_groups_and_their_ratios():
    ledger = Ledger(
        flavor("b", 4, 16, V1),
        flavor("a", 4, 16, V1 | {"capabilities:hypervisor_type": "CH"}),
        flavor("wide", 8, 16, V1),
        flavor("vmware", 1, 1, V1 | {"capabilities:hypervisor_type": "VMware vCenter Server"}),
        flavor("untyped", 1, 1, {"quota:hw_version": "v1"}),
    )
    (group,) = ledger.state.flavor_groups()
    assert ([one.name for one in group.flavors], group.ratios) == (["wide", "a", "b"], (2048, 4096))


def test_a_survey_has_ungrouped_flavors_and_says_what_stands_in_the_way():
    gpu = flavor("gpu", 1, 1, {"accel:device_profile": "x"})
    ledger = Ledger(host("h1"), gpu, flavor("fat", 1, 100))
    (record,) = survey(ledger.state, ledger.now)
    fat, gpu = record.flavors
    assert (fat.placeable, fat.limited_by) == (2, "memory")
    assert "62 vCPUs to spare" in fat.explanation
    assert (gpu.placeable, gpu.limited_by) == (0, "filter_has_accelerators")


def split_by_the_book(sizes, hosts, room):
    room, won = dict(room), dict.fromkeys(sizes, 0)

    def candidates(group):
        cpu, memory = sizes[group]
        return [host for host in hosts[group] if room[host][0] >= cpu and room[host][1] >= memory]

    while any(map(candidates, sizes)):
        for group in sorted(
            sizes, key=lambda g: (len(candidates(g)), -sizes[g][1], -sizes[g][0], g)
        ):
            cpu, memory = sizes[group]
            if found := candidates(group):
                at = min(found, key=lambda h, m=memory: (room[h][1] % m, room[h][1], room[h][0], h))
                room[at] = (room[at][0] - cpu, room[at][1] - memory)
                won[group] += 1
    return won


@settings(max_examples=200)
@given(
    st.dictionaries(
        st.sampled_from("abcd"),
        st.tuples(st.integers(1, 4), st.integers(1, 9), st.sets(st.integers(0, 5)))
        | st.sampled_from([(1, 2, {0, 1, 2}), (2, 3, {2, 3})]),
        min_size=2,
    ),
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 60)), min_size=6, max_size=6),
)
def test_the_quick_split_equals_the_plain_one(groups, rooms):
    room = dict(enumerate(rooms))
    hosts = {
        name: [host for host in some if room[host][0] >= cpu and room[host][1] >= memory]
        for name, (cpu, memory, some) in groups.items()
    }
    sizes = {name: group[:2] for name, group in groups.items()}
    claims = [Claim(name, *sizes[name], hosts[name]) for name in groups]
    assert split(claims, room) == split(claims[::-1], room) == split_by_the_book(sizes, hosts, room)


_HOST = st.tuples(
    st.integers(0, 24),
    st.integers(0, 96),
    st.sampled_from(["az-a", "az-a", "az-b"]),
    st.sampled_from(["x86_64", "aarch64"]),
    st.booleans(),
    st.sampled_from([None, slot, failover, "hold", "used"]),
)


@settings(max_examples=60)
@given(
    st.lists(_HOST, min_size=1, max_size=6),
    st.tuples(st.integers(2, 8), st.integers(8, 32)),
    st.sampled_from([{}, V1]),
    st.sampled_from([{}, {"accel:device_profile": "x"}, {"capabilities:cpu_arch": "aarch64"}]),
)
def test_the_placeable_count_is_what_is_then_placed(hosts, shape, group, demand):
    objects, suitable = [flavor("f", *shape, group | demand)], set()
    for number, (cpu, gib, zone, arch, accelerated, burden) in enumerate(hosts):
        name, used = f"h{number}", (3, 9) if burden == "used" else (0, 0)
        status = {
            "capabilities": {"cpuArch": arch},
            "traits": ["COMPUTE_ACCELERATORS"] * accelerated,
        }
        objects.append(host(name, cpu, gib, zone=zone, used=used, **status))
        if burden == "hold":
            objects.append(hold(f"r{number}", name, 3, 9, f"held{number}"))
        elif callable(burden):
            objects.append(burden(f"r{number}", name, 3, 9))
        if not demand or (accelerated if "accel:device_profile" in demand else arch == "aarch64"):
            suitable.add(name)
    ledger = Ledger(*objects)
    for record in survey(ledger.state, ledger.now):
        (figures,), placed = record.flavors, []
        fields = {"specs": group | demand, "zone": record.zone, "project": "anyone"}
        while found := ledger.send(request(f"{record.zone}{len(placed)}", *shape, **fields))[
            "host"
        ]:
            placed.append(found)
        assert (len(placed), len(set(placed))) == (figures.placeable, figures.placeable_hosts)
        assert set(placed) <= suitable
        large_enough = [
            name
            for name, one in ledger.state.hosts.items()
            if one.zone == record.zone and Resources(*one.capacity).covers(size(*shape[::-1]))
        ]
        assert figures.total_hosts == len(suitable.intersection(large_enough))
