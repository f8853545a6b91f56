"""Billing assignment and quota."""

import pytest

from moorage.model.resources import GIB
from moorage.model.text import rfc3339
from moorage.services.controllers.commitments import UsageController
from tests.reservations.ledger import FLAVORS, V1, Ledger, commitment, quota, terms, vm_request
from tests.support.build import hold, host, obj, pipeline, step, vm
from tests.support.core import START

ENFORCING = pipeline(
    "kvm-general-purpose-load-balancing",
    [
        "filter_correct_az",
        "filter_has_enough_capacity",
        step("filter_quota_enforcement", enforce=True),
    ],
)


def cloud(*more, **policy):
    return Ledger(
        *FLAVORS, host("h1", 999, 4096), host("h2", 999, 4096), ENFORCING, *more, **policy
    )


def usage(ledger, resource):
    stored, name = ledger.state.quotas["quota-p1-az-a"], f"hw_version_v1_{resource}"
    return stored.total_usage[name], stored.payg_usage[name]


def test_160_running_with_96_committed_leaves_64_of_a_quota_of_256():
    ledger = cloud(quota(ram=256, cores=999, instances=99))
    ledger.commit(terms(128))
    for instance, gib in (("a", 64), ("b", 32), ("c", 64)):
        ledger.boot(instance, gib)
        ledger.wait(1)
    assert ledger.commitment().assigned_instances == ("a", "b")
    assert ledger.commitment().used.memory == 96 * GIB
    assert [usage(ledger, one) for one in ("ram", "cores", "instances")] == [
        (160, 64),
        (40, 40),
        (3, 3),
    ]
    assert "has 64 GiB of hw_version_v1_ram left" in ledger.send(vm_request("d", 65))["explanation"]
    assert ledger.send(vm_request("d", 64))["outcome"] == "placed"
    assert ledger.control(UsageController()) == []


def test_held_vms_count_once_and_go_on_counting_when_they_land():
    ledger = cloud(quota(instances=3), hold_candidates=2)
    outcomes = [ledger.send(vm_request(f"vm{n}"))["outcome"] for n in range(4)]
    assert outcomes == ["placed"] * 3 + ["no_host"]
    assert "after 3 held" in ledger.send(vm_request("vm3"))["explanation"]
    assert ledger.send(vm_request("vm0"))["outcome"] == "placed", "a retry is not a further VM"
    ledger.event("vm.landed", "vm0", host="h1")
    assert ledger.send(vm_request("vm3"))["outcome"] == "no_host"
    ledger.event("vm.deleted", "vm0")
    assert ledger.send(vm_request("vm3"))["outcome"] == "placed"
    ledger.now += 901
    assert ledger.send(vm_request("vm4"))["outcome"] == "placed", "expired holds count for nothing"


def test_held_vms_use_up_a_commitment_and_then_the_quota():
    ledger = cloud(quota(ram=96))
    ledger.commit(terms(64))
    outcomes = [ledger.send(vm_request(f"vm{n}"))["outcome"] for n in range(4)]
    assert outcomes == ["placed"] * 3 + ["no_host"]


def test_a_held_resize_counts_its_growth_and_a_migration_nothing():
    ledger = cloud(quota(ram=128))
    ledger.boot("a"), ledger.boot("b")
    ledger.send(vm_request("a", 64, intent="resize"))
    ledger.send(vm_request("b", intent="live_migration"))
    assert [ledger.ask(vm_request("c", gib))["outcome"] for gib in (32, 33)] == [
        "placed",
        "no_host",
    ]


def test_the_oldest_vms_go_whole_to_the_earliest_then_largest_commitment():
    ledger = cloud()
    for instance, gib in (("z-oldest", 64), ("y", 128), ("x", 32), ("w-newest", 32)):
        ledger.boot(instance, gib)
        ledger.wait(1)
    ledger.commit(
        terms(32, "undated"),
        terms(64, "early-small", startTime=rfc3339(START - 9)),
        terms(96, "early-large", startTime=rfc3339(START - 9)),
        terms(999, "not-yet", startTime=rfc3339(START + 99), state="guaranteed"),
        terms(999, "pending", state="pending"),
    )
    assigned = {one.uuid: one.assigned_instances for one in ledger.state.commitments.values()}
    assert {uuid: vms for uuid, vms in assigned.items() if vms} == {
        "undated": ("x",),
        "early-large": ("z-oldest", "w-newest"),
    }
    ledger.wait(99), ledger.control(UsageController())
    assert ledger.commitment("not-yet").assigned_instances == ("y",)


def test_a_recount_gives_a_deleted_vms_place_to_the_next():
    ledger = cloud(quota(ram=999))
    ledger.commit(terms(32))
    ledger.boot("a"), ledger.boot("b")
    ledger.event("vm.deleted", "a")
    ledger.control(UsageController())
    assert (ledger.commitment().assigned_instances, usage(ledger, "ram")) == (("b",), (32, 0))


def test_a_flavor_that_is_16_mib_short_counts_as_whole_gib():
    short = obj("Flavor", "short", {"vcpus": 1, "memoryMB": 4096 - 16, "extraSpecs": V1})
    ledger = cloud(short, quota(ram=9))
    ledger.apply(vm("a", "h1", "short", project="p1"))
    assert usage(ledger, "ram") == (4, 4)


def test_a_quota_that_is_applied_later_counts_the_vms_that_already_run():
    ledger = cloud()
    ledger.boot("a")
    ledger.apply(quota(instances=1))
    assert ledger.send(vm_request("b"))["outcome"] == "no_host"


def test_absurd_figures_still_read_back():
    ledger = cloud(quota(cores=1) | {"status": {"totalUsage": {"hw_version_v1_cores": 2**63 - 1}}})
    ledger.commit(terms(64, "elsewhere", projectID="p2"))
    ledger.apply(vm("b", "h1", "s", project="p1"))
    ledger.apply(commitment(9_999, status={"failedAttempts": 2**31 - 1}, allowRejection=False))
    for name in "cd":
        ledger.apply(vm(name, "h1", "s", project="p1", resources={"cpu": 2**60, "memory": "1Gi"}))
        ledger.apply(
            vm(name * 2, "h2", "s", project="p2", resources={"cpu": 2**60, "memory": "1Gi"})
        )
    assert usage(ledger, "cores") == (2**60, 2**60)
    assert ledger.commitment("elsewhere").used.cpu == 2**60


@pytest.mark.parametrize("key", ["projectID", "flavor", "group"])
def test_a_hold_takes_no_text_that_its_vm_record_could_not(key):
    document = hold("h", "h1", 1, 1, "a")
    document["spec"]["inFlightReservation"][key] = "p1\n"
    assert cloud().apply(document)["field"] == f"object.spec.inFlightReservation.{key}"


def test_replacing_a_quota_drops_omitted_zones_and_counts_at_once():
    ledger = cloud(
        obj("ProjectQuota", "quota-p1-az-b", {"projectID": "p1", "availabilityZone": "az-b"})
    )
    ledger.boot("a")
    ledger.send({"type": "quota.replaced", "project": "p1", "items": [quota(ram=64, cores=0)]})
    assert (list(ledger.state.quotas), usage(ledger, "cores")) == (["quota-p1-az-a"], (8, 8))
    foreign = ledger.send({"type": "quota.replaced", "project": "p1", "items": [quota("p2")]})
    assert foreign["field"] == "items[0].spec.projectID"
