from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.model.ledger.reservation import Failover
from moorage.model.resources import GIB, NOTHING
from moorage.reservations.failover.cycle import plan_cycle
from moorage.reservations.failover.membership import cover_of
from moorage.reservations.failover.policy import CoverPolicy
from moorage.reservations.failover.sharing import Sharing
from moorage.services.controllers.failover import FailoverController
from moorage.services.runtime.metrics import Metrics
from moorage.settings.controllers import ControllerSettings
from tests.reservations.ledger import FLAVORS, Ledger
from tests.support.build import failover, flavor, host, pipeline, request, step, vm

SIZES = {"s": (8, 32), "m": (16, 64), "l": (32, 128)}


def shared(name, on, **members):
    document = failover(name, on, 8, 32)
    document["status"]["failoverReservation"]["allocations"] = members
    return document


def cloud(vms, *more, hosts=4):
    """`vms` maps each name to its host and flavor."""
    ledger = Ledger(*FLAVORS, *(host(f"h{n + 1}") for n in range(hosts)), *more)
    for name, (on, flavor_name) in vms.items():
        ledger.apply(vm(name, on, flavor_name, project="p1"))
    return ledger


def members(ledger):
    return sorted(sorted(one.protected) for one in ledger.failovers())


def evacuation(ledger, instance):
    record = ledger.state.vms[instance]
    specs = ledger.state.flavors[record.flavor].extra_specs
    fields = {"project": record.project, "zone": "az-a", "ignore_hosts": [record.host]}
    size = (record.size.cpu, record.size.memory // GIB)
    return ledger.send(request(instance, *size, specs=dict(specs), intent="evacuate", **fields))


@pytest.mark.parametrize(
    ("instance", "on", "target", "breach"),
    [
        ("c", "h3", "R1", ("c", 1)),
        ("a", "h1", "h3", ("a", 2)),
        ("c", "h1", "R2", ("c", 3)),
        ("c", "h4", "R1", ("a", 4)),
        ("b", "h2", "h1", ("b", 4)),
        ("b", "h2", "R2", ("b", 5)),
        ("c", "h2", "R2", ("a", 6)),
        ("c", "h5", "R1", None),
        ("c", "h5", "R2", None),
        ("b", "h2", "h4", None),
        ("b", "h2", "h5", None),
    ],
)
def test_the_sharing_rules(instance, on, target, breach):
    ledger = Ledger(shared("R1", "h3", a="h1", b="h2"), shared("R2", "h4", a="h1"))
    sharing = Sharing(ledger.state)
    # An earlier trial on a host where the VM has a reservation must leave no trace.
    sharing.breach_on_joining(Failover(name="new", size=NOTHING, host="h3"), "a", "h1")
    joined = ledger.state.reservations.get(target) or Failover(
        name="new", size=NOTHING, host=target
    )
    assert sharing.breach_on_joining(joined, instance, on) == breach


def is_safe(instance, where, reservations):
    """The six rules as they are worded."""
    own = [one for one in reservations if instance in one.protected]
    partners = [other for one in own for other in one.protected if other != instance]
    hosts = [one.host for one in own]
    return (
        where[instance] not in hosts
        and len(set(hosts)) == len(hosts)
        and all(where[other] not in {where[instance], *hosts} for other in partners)
        and len(set(partners)) == len(partners)
        and all(where[one] != where[other] for one, other in combinations(set(partners), 2))
    )


_HOSTS = st.sampled_from([f"h{n}" for n in range(7)])


@settings(max_examples=150)
@given(
    st.fixed_dictionaries(dict.fromkeys("abcde", _HOSTS)),
    st.lists(
        st.tuples(_HOSTS, st.sets(st.sampled_from("abcde"), min_size=1, max_size=3)), max_size=4
    ),
)
def test_the_bit_masks_agree_with_the_rules_as_worded(where, layout):
    documents = [
        shared(f"R{n}", on, **{v: where[v] for v in vms}) for n, (on, vms) in enumerate(layout)
    ]
    ledger = Ledger(*documents)
    for one in ledger.failovers():
        for instance in one.protected:
            safe = Sharing(ledger.state).breach(one, [instance]) is None
            assert safe == is_safe(instance, where, ledger.failovers())


def test_nothing_is_covered_by_default_and_the_highest_matching_count_wins():
    ledger = cloud({"a": ("h1", "s"), "b": ("h1", "m"), "c": ("h1", "l")})
    assert not FailoverController(ControllerSettings(), Metrics()).has_work(ledger.state)
    ledger.cover({"[sm]": 1, "m*": 2})
    assert [cover_of(ledger.state, name) for name in "abc"] == [1, 2, 0]


def test_reuse_comes_before_creation_and_the_largest_vm_first():
    ledger = cloud({"a": ("h1", "s"), "b": ("h2", "l"), "c": ("h1", "s")}, hosts=2)
    for one in (host("h1", gib=64), host("h2", gib=128), host("h3")):
        ledger.apply(one)
    ledger.cover()
    assert members(ledger) == [["a", "b"], ["c"]]
    assert [(one.group, one.size.memory // GIB) for one in ledger.failovers()] == [
        ("l", 128),
        ("s", 32),
    ]
    assert ledger.cover().lacking == 0
    assert all(one.acknowledged_at for one in ledger.failovers())
    assert ledger.cover().proposals == []


@pytest.mark.parametrize("named", [None, "qemu", "ch"])
def test_cover_demands_only_the_hypervisor_that_the_flavor_names(named):
    specs = {"capabilities:hypervisor_type": named} if named else {}
    other = host("h0", domainCapabilities={"hypervisorType": "ch"})
    ledger = cloud({"a": ("h1", "f")}, flavor("f", 1, 1, specs), other, hosts=2)
    ledger.cover({"*": 2})
    expected = {None: ["h0", "h2"], "qemu": ["h2"], "ch": ["h0"]}[named]
    assert sorted(one.host for one in ledger.failovers()) == expected


def test_group_sizing_and_one_new_reservation_a_host():
    ledger = cloud({"a": ("h1", "s"), "b": ("h1", "s")}, hosts=2)
    cycle = ledger.cover(group_sized=True, one_new_per_host=True)
    assert [(one.group, one.size.memory // GIB) for one in ledger.failovers()] == [("v1", 128)]
    assert list(cycle.refusals) == ["b"]


def test_a_cycle_serves_so_many_and_an_offset_reaches_the_rest():
    ledger = cloud({"a-huge": ("h1", "l"), "b": ("h1", "s")}, hosts=1)
    ledger.apply(host("h2", gib=64))
    policy = CoverPolicy({"*": 1}, vms_per_cycle=1)
    first, later = (plan_cycle(ledger.state, policy, ledger.now, offset) for offset in (0, 1))
    assert (first.proposals, first.unserved) == ([], 1)
    assert "even when empty: h2 has 64 vCPUs and 64 GiB" in first.refusals["a-huge"]
    assert [one.instance for one in later.proposals] == ["b"]


def test_a_second_controller_adds_nothing_and_a_stale_plan_overbooks_nothing():
    ledger = cloud({"a": ("h1", "l"), "b": ("h1", "l")}, hosts=2)
    before = ledger.objects()
    first, second = plan_cycle(ledger.state, CoverPolicy({"*": 1}), ledger.now).proposals
    assert ledger.objects() == before
    ledger.send(request("newcomer", 1, 1, ignore_hosts=["h1"]))
    receipts = ledger.propose(first, first, replace(first, reservation="other"), second)
    assert [one["cause"] for one in receipts] == [None, "outdated", "outdated", "no_room"]
    assert (members(ledger), ledger.oversubscribed()) == ([["a"]], [])


def test_members_that_are_gone_or_unsafe_leave_and_a_listed_vm_without_a_record_stays():
    ledger = cloud(
        {"a": ("h1", "s"), "b": ("h1", "s"), "moved": ("h2", "s")},
        host("h5", listed=["unrecorded"]),
        shared("R1", "h3", a="h1", b="h1", unrecorded="h5"),
        shared("R2", "h4", gone="h1", moved="h3"),
    )
    ledger.cover({"none": 1})
    assert members(ledger) == [["b", "unrecorded"]]


def test_revalidation_removes_only_the_member_that_fails():
    ledger = cloud({"a": ("h1", "s")}, shared("R", "h3", a="h1", b="h2"))
    ledger.apply(vm("b", "h2", "s", project="p2"))
    ledger.cover({"none": 1})
    ledger.apply(host("h3", spec={"allowedProjects": ["p1"]}))
    assert ledger.cover({"none": 1}).proposals == []
    ledger.wait(2_000)
    ledger.cover({"none": 1})
    assert members(ledger) == [["a"]]


def test_a_failed_run_changes_nothing():
    ledger = cloud({"a": ("h1", "s"), "b": ("h2", "s")}, shared("R", "h3", a="h1"))
    del ledger.state.pipelines["kvm-general-purpose-load-balancing"]
    cycle = plan_cycle(ledger.state, CoverPolicy({"*": 1}), ledger.now)
    assert cycle.proposals == []
    assert "unknown pipeline" in cycle.refusals["b"]


def test_cover_moves_off_a_dead_host_in_the_next_cycle():
    ledger = cloud({"a": ("h1", "s")}, hosts=3)
    ledger.cover(), ledger.cover()
    dead = ledger.failovers()[0].host
    ledger.send({"type": "service.changed", "host": dead, "forced_down": True})
    ledger.cover()
    assert [one.host for one in ledger.failovers()] == list({"h2", "h3"} - {dead})


def test_new_cover_respects_tenants_and_demands_and_uses_the_hana_pipeline():
    hana = {"trait:CUSTOM_HANA_EXCLUSIVE_HOST": "required", "accel:device_profile": "x"}
    traits = ["CUSTOM_HANA_EXCLUSIVE_HOST", "COMPUTE_ACCELERATORS"]
    filters = ["filter_has_requested_traits", "filter_has_accelerators", "filter_allowed_projects"]
    ledger = cloud(
        {"a": ("h1", "hana")},
        flavor("hana", 8, 32, hana),
        host("i-no-accelerator", traits=traits[:1]),
        host("j-other-tenant", traits=traits, spec={"allowedProjects": ["p2"]}),
        host("k-excluded", traits=traits),
        host("l-right", traits=traits),
        pipeline(
            "kvm-hana-bin-packing",
            [*filters, step("filter_exclude_hosts", excludedHosts=["k-excluded"])],
        ),
    )
    ledger.cover()
    assert [one.host for one in ledger.failovers()] == ["l-right"]


def test_a_reservation_is_for_its_members_evacuation_alone_and_is_then_spent():
    hosts = [host(name, gib=128) for name in ("h1", "h2", "h3")]
    ledger = cloud({"a": ("h1", "l"), "b": ("h2", "l")}, *hosts, hosts=0)
    ledger.cover()
    assert members(ledger) == [["a", "b"]]
    assert ledger.send(request("other", 1, 1, intent="evacuate"))["outcome"] == "no_host"
    assert ledger.send(request("a", 32, 128, intent="live_migration"))["outcome"] == "no_host"
    assert evacuation(ledger, "a")["host"] == "h3"
    ledger.event("vm.landed", "a", host="h3")
    assert (members(ledger), ledger.oversubscribed()) == ([], [])
    ledger.cover()
    assert [(one.host, sorted(one.protected)) for one in ledger.failovers()] == [("h1", ["a", "b"])]


def test_a_vm_that_moves_elsewhere_or_is_deleted_leaves_at_once():
    ledger = cloud({"a": ("h1", "s"), "b": ("h2", "s")}, shared("R", "h3", a="h1", b="h2"))
    ledger.event("vm.landed", "a", host="h4")
    assert members(ledger) == [["b"]]
    ledger.event("vm.deleted", "b")
    assert members(ledger) == []


def test_a_vm_that_outgrows_its_reservation_is_covered_anew():
    ledger = cloud({"a": ("h1", "s")})
    ledger.cover()
    ledger.event("vm.resized", "a", host="h1", flavor="m")
    assert members(ledger) == []
    ledger.cover()
    assert [one.size.memory // GIB for one in ledger.failovers()] == [64]


def test_cover_outlasts_the_removal_of_the_vms_host_from_the_inventory():
    ledger = cloud({"a": ("h1", "s")}, host("h1", listed=["a"]), hosts=2)
    ledger.cover()
    ledger.send({"type": "object.deleted", "object": host("h1")})
    ledger.cover()
    assert members(ledger) == [["a"]]


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from([128, 256, 384]), min_size=3, max_size=6),
    st.lists(st.sampled_from(list(SIZES)), min_size=3, max_size=12),
    st.integers(1, 2),
    st.booleans(),
    st.randoms(use_true_random=False),
)
def test_whichever_host_dies_every_covered_vm_is_evacuated(sizes, flavors, needed, lands, random):
    ledger = Ledger(*FLAVORS, *(host(f"h{n}", 128, gib) for n, gib in enumerate(sizes)))
    for number, name in enumerate(flavors):
        if hosts := ledger.ask(request("x", *SIZES[name]))["hosts"]:
            ledger.apply(vm(f"vm{number}", random.choice(hosts), name, project="p1"))
    ledger.cover({"*": needed})
    # Leave no room but the reservations, so that nothing succeeds by luck.
    for name, gib in ledger.free_gib().items():
        if gib:
            ledger.event(
                "vm.landed", f"filler-{name}", host=name, vcpus=1, memory_mb=int(gib * 1024)
            )
    covered = [one for one in ledger.state.vms.values() if cover_of(ledger.state, one.name)]
    for dead in sorted({one.host for one in covered}):
        trial = Ledger(*ledger.state)
        trial.send({"type": "service.changed", "host": dead, "forced_down": True})
        evacuees = [one.name for one in covered if one.host == dead]
        random.shuffle(evacuees)
        for instance in evacuees:
            decision = evacuation(trial, instance)
            assert decision["outcome"] == "placed", decision["explanation"]
            if lands:
                trial.event("vm.landed", instance, host=decision["host"])
            assert trial.oversubscribed() == []
