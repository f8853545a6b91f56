import pytest

from moorage.model.resources import GIB
from moorage.model.text import rfc3339
from moorage.reservations.commitments import slots
from moorage.services.controllers.commitments import CommitmentController
from tests.reservations.ledger import (
    FLAVORS,
    ID,
    V1,
    Ledger,
    batch,
    commitment,
    terms,
    vm_request,
)
from tests.support.build import flavor, host, obj, pipeline, request, slot, vm
from tests.support.core import START


def cloud(*more, hosts=2, **policy):
    return Ledger(*FLAVORS, *(host(f"h{n + 1}") for n in range(hosts)), *more, **policy)


def test_240_gib_is_cut_largest_first_and_shrinks_to_100():
    ledger = cloud()
    receipt = ledger.commit(terms(240))
    assert "is accepted. It has 4 slots" in receipt["explanation"]
    assert ledger.sizes() == [128, 64, 32, 16]
    assert (ledger.slots()[-1].flavor, ledger.slots()[-1].size.cpu) == ("s", 8)
    assert sum(ledger.free_gib().values()) == 512 - 240
    ledger.commit(terms(100))
    assert ledger.sizes() == [32, 16, 32, 20]
    assert [one.name for one in ledger.slots()] == [f"commitment-{ID}-{n}" for n in (2, 3, 4, 5)]


def test_a_remainder_needs_room_for_a_whole_vm():
    ledger = Ledger(*FLAVORS, host("h1", gib=20))
    assert ledger.commit(terms(16))["cause"] == "no_room"


def test_shrinking_spares_slots_with_vms_and_then_takes_the_last():
    ledger = Ledger(FLAVORS[0], host("h1"))
    ledger.commit(terms(96))
    ledger.boot("a"), ledger.boot("b")
    ledger.commit(terms(64))
    assert [list(one.assigned) for one in ledger.slots()] == [["a"], ["b"]]
    ledger.commit(terms(32))
    assert [list(one.assigned) for one in ledger.slots()] == [["a"]]


@pytest.mark.parametrize(
    ("state", "reason", "sizes"),
    [
        ("planned", "Planned", []),
        ("pending", "Accepted", [64]),
        ("guaranteed", "Accepted", [64]),
        ("superseded", "superseded", []),
        ("expired", "expired", []),
    ],
)
def test_each_state_reserves_or_releases(state, reason, sizes):
    ledger = cloud()
    ledger.commit(terms(64))
    receipt = ledger.commit(terms(64, state=state, startTime=rfc3339(START + 999)))
    assert receipt["outcome"] == "applied"
    assert (ledger.commitment().reason, ledger.sizes()) == (reason, sizes)
    assert (ledger.commitment().condition.status == "True") == (reason == "Accepted")


def test_a_rejection_says_how_far_it_got_and_what_a_refused_vm_would_be_told():
    ledger = cloud()
    receipt = ledger.commit(terms(640))
    assert (receipt["outcome"], receipt["cause"]) == ("rejected", "no_room")
    assert "Only 4 of 5 slots could be placed" in receipt["explanation"]
    assert "Closest: h1" in receipt["explanation"]


def test_one_rejection_undoes_a_batch_exactly():
    ledger = cloud()
    ledger.commit(terms(128), terms(64, "second"))
    ledger.boot("a")
    before = ledger.objects()
    receipt = ledger.commit(
        terms(32), terms(32, "third-3"), terms(999, "fourth"), deleted=["second"]
    )
    assert receipt["cause"] == "no_room"
    assert ledger.objects() == before


def test_a_dry_run_gives_the_same_answer_and_leaves_only_its_receipt():
    ledger = cloud()
    before, seq = ledger.objects(), ledger.state.seq
    assert ledger.commit(terms(512), dry_run=True)["outcome"] == "applied"
    assert ledger.commit(terms(513), dry_run=True)["cause"] == "no_room"
    assert (ledger.objects(), ledger.state.seq) == (before, seq + 2)


def test_releases_come_first_so_a_full_cloud_can_transfer_and_supersede():
    ledger = cloud()
    ledger.commit(terms(512, projectID="p2"))
    assert ledger.commit(terms(512, projectID="p1"), deleted=[ID])["outcome"] == "applied"
    assert {one.project for one in ledger.slots()} == {"p1"}
    receipt = ledger.commit(terms(512, "a-successor"), terms(512, state="superseded"))
    assert receipt["outcome"] == "applied"
    assert (ledger.sizes(), sum(ledger.sizes("a-successor"))) == ([], 512)


def test_a_new_zone_moves_slots_and_new_dates_do_not():
    ledger = cloud(host("far", zone="az-b"))
    ledger.commit(terms(64))
    (before,) = ledger.slots()
    ledger.commit(terms(64, endTime=rfc3339(START + 99), domainID="d"))
    (after,) = ledger.slots()
    assert (after.name, after.host, after.end, after.domain) == (
        before.name,
        before.host,
        START + 99,
        "d",
    )
    ledger.commit(terms(64, availabilityZone="az-b"))
    assert [one.host for one in ledger.slots()] == ["far"]


def test_a_batch_past_its_deadline_is_not_applied():
    ledger = cloud()
    assert ledger.commit(terms(32), deadline=rfc3339(START - 1))["cause"] == "deadline"
    assert not ledger.state.commitments


@pytest.mark.parametrize(
    ("applied", "field"),
    [
        ([terms(1, "short")], "applied[0].commitmentUUID"),
        ([terms(1, state="confirmd")], "applied[0].state"),
        ([terms(1, resourceType="disk")], "applied[0].resourceType"),
        ([terms(1, projectID="")], "applied[0].projectID"),
        ([terms(-1)], "applied[0].amount"),
        ([terms(1), terms(2)], "applied[0].commitmentUUID"),
    ],
)
def test_a_malformed_batch_names_the_field(applied, field):
    assert cloud().send(batch(*applied))["field"] == field


def test_a_rejected_object_falls_back_on_its_accepted_terms_and_is_not_retried():
    ledger = cloud()
    ledger.apply(commitment(128, endTime=rfc3339(START + 100)))
    ledger.boot("a")
    before = ledger.slots()
    ledger.apply(commitment(640))
    assert (ledger.commitment().reason, ledger.slots()) == ("Rejected", before)
    ledger.apply(host("h3"))
    assert ledger.control(CommitmentController()) == []
    ledger.wait(101)
    assert (ledger.commitment().reason, ledger.slots()) == ("expired", [])
    assert ledger.control(CommitmentController()) == []
    assert not ledger.commitment().terms.active(ledger.now)


def test_a_rejected_object_that_was_never_accepted_has_no_slots():
    ledger = cloud()
    ledger.apply(commitment(640))
    assert (ledger.commitment().reason, ledger.slots()) == ("Rejected", [])


def test_without_the_right_to_reject_placed_slots_stay_and_retries_back_off():
    ledger, controller = cloud(), CommitmentController()
    ledger.commit(terms(640, allowRejection=False))
    assert ledger.commitment().reason == "Reserving"
    assert [bool(one.host) for one in ledger.slots()] == [True] * 4 + [False]
    pauses = []
    for _ in range(7):
        assert ledger.control(controller) == []
        pauses.append(ledger.commitment().retry_at - ledger.now)
        ledger.wait(pauses[-1])
        assert len(ledger.control(controller)) == 1
    assert pauses == [60, 120, 240, 480, 960, 1800, 1800]
    ledger.apply(host("h3"))
    ledger.wait(1800)
    ledger.control(controller)
    assert ledger.commitment().reason == "Accepted"


def test_accepted_terms_are_repaired_and_never_rejected():
    ledger, controller = cloud(), CommitmentController()
    ledger.commit(terms(512))
    ledger.observe(*FLAVORS, host("h1"), host("h2"))
    ledger.observe(*FLAVORS, host("h1"))
    ledger.wait(301)
    ledger.control(controller)
    assert (ledger.commitment().reason, sum(ledger.sizes())) == ("Reserving", 512)
    ledger.observe(*FLAVORS, host("h1"), host("h3"))
    ledger.wait(60)
    ledger.control(controller)
    assert ledger.commitment().reason == "Accepted"
    assert {one.host for one in ledger.slots()} == {"h1", "h3"}


def test_no_amount_gives_a_commitment_more_slots_than_one_step_can_go_through(monkeypatch):
    monkeypatch.setattr(slots, "MAX_SLOTS_IN_ALL", 3)
    ledger = cloud()
    assert "a commitment may have 3." in ledger.commit(terms(512))["explanation"]
    text = ledger.commit(terms(2**30, allowRejection=False))["explanation"]
    assert ("a commitment may have 3." in text, len(ledger.slots())) == (True, 3)
    assert ledger.commitment().retry_at > ledger.now


def test_without_flavor_data_no_slot_is_lost():
    ledger = cloud()
    ledger.commit(terms(128))
    before = ledger.slots()
    for one in FLAVORS:
        ledger.send({"type": "object.deleted", "object": one})
    assert "unknown flavor group" in ledger.apply(commitment(256))["explanation"]
    assert ledger.slots() == before


def test_the_lock_holder_releases_slots_at_the_end_unasked():
    ledger = cloud()
    ledger.commit(terms(64, endTime=rfc3339(START + 100)))
    ledger.boot("a")
    ledger.wait(100)
    assert ledger.sizes() == [64]
    ledger.wait(1)
    assert (ledger.slots(), ledger.commitment().assigned_instances) == ([], ())
    assert sum(ledger.free_gib().values()) == 512 - 32


def test_commitments_of_a_fleet_file_are_evaluated_once_even_if_malformed():
    ledger = cloud(commitment(64), commitment(64, "second", state="nonsense"))
    ledger.settle()
    assert (ledger.sizes(), ledger.commitment("second").reason) == ([64], "InvalidSpec")
    assert ledger.control(CommitmentController()) == []


def test_slots_go_with_their_commitment_but_those_of_none_stay():
    orphan = slot("orphan", "h1", 8, 32)
    orphan["spec"]["committedResourceReservation"]["commitmentUUID"] = "long-gone"
    ledger, controller = cloud(orphan, slot("by-hand", "h1", 8, 32)), CommitmentController()
    ledger.commit(terms(64))
    ledger.send({"type": "object.deleted", "object": commitment(64)})
    ledger.control(controller)
    assert set(ledger.state.reservations) == {"orphan", "by-hand"}
    ledger.wait(60)
    ledger.resync(), ledger.control(controller)
    assert set(ledger.state.reservations) == {"by-hand"}


def test_slots_stay_locked_while_another_is_placed():
    ledger = cloud(hosts=1)
    ledger.commit(terms(256))
    assert ledger.commit(terms(32, "second"))["cause"] == "no_room"


def test_slots_carry_the_flavors_accelerators_traits_and_capabilities():
    specs = V1 | {
        "accel:device_profile": "gpu",
        "trait:CUSTOM_X": "required",
        "capabilities:cpu_arch": "<in> aarch",
    }
    arm, traits = {"cpuArch": "aarch64"}, ["COMPUTE_ACCELERATORS", "CUSTOM_X"]
    ledger = Ledger(
        flavor("g", 8, 32, specs),
        host("a-x86", traits=traits),
        host("b-no-gpu", traits=traits[1:], capabilities=arm),
        host("c-no-trait", traits=traits[:1], capabilities=arm),
        host("d-right", traits=traits, capabilities=arm),
    )
    ledger.commit(terms(256))
    assert {one.host for one in ledger.slots()} == {"d-right"}
    assert ledger.commit(terms(32, "second"))["cause"] == "no_room"


def test_slots_respect_the_tenant_and_use_the_groups_pipeline():
    external = host("z-external", traits=["CUSTOM_EXTERNAL_CUSTOMER_EXCLUSIVE"])
    ledger = cloud(external)
    ledger.commit(terms(32, domainName="iaas-acme"))
    assert ledger.slots()[0].host == "z-external"
    broken = cloud(flavor_group_pipelines={"v1": "missing", "*": "other"})
    receipt = broken.commit(terms(32))
    assert receipt["cause"] == "undecided"
    assert "unknown pipeline 'missing'" in receipt["explanation"]
    fallback = cloud(
        pipeline("any", ["filter_has_enough_capacity"]), flavor_group_pipelines={"*": "any"}
    )
    assert fallback.commit(terms(32, availabilityZone="elsewhere"))["outcome"] == "applied"


def test_slot_limits_reject_at_once_or_spread_the_work(monkeypatch):
    capped = cloud(max_slots_per_commitment=2)
    assert "needs 3 slots" in capped.commit(terms(224))["explanation"]
    assert capped.commit(terms(224, allowRejection=False))["outcome"] == "applied"
    assert "one batch may place 2,000" in cloud().commit(terms(2**29))["explanation"]

    monkeypatch.setattr(slots, "MAX_SLOTS_PER_STEP", 3)
    ledger = Ledger(FLAVORS[0], host("h1"))
    ledger.commit(terms(160, allowRejection=False))
    assert (ledger.commitment().reason, len(ledger.slots())) == ("Reserving", 3)
    ledger.control(CommitmentController())
    assert (ledger.commitment().reason, len(ledger.slots())) == ("Accepted", 5)


def test_running_vms_are_absorbed_best_fit_first():
    vms = [vm("big", "h1", "l", project="p1"), vm("mid", "h2", "m", project="p1")]
    vms += [vm("small", "h2", "s", project="p1"), vm("theirs", "h2", "s", project="p2")]
    ledger = cloud(enable_payg_pre_allocation=True)
    for one in vms:
        ledger.apply(one)
    free = ledger.free_gib()
    ledger.commit(terms(112))
    found = [(*s.seen_on.items(), s.size.cpu, s.size.memory // GIB) for s in ledger.slots()]
    assert found == [(("mid", "h2"), 16, 64), (("small", "h2"), 8, 32), (("big", "h1"), 32, 16)]
    assert {one.condition.reason for one in ledger.slots()} == {"PreAllocated"}
    assert ledger.free_gib() == free


def test_cores_are_accepted_against_the_total_less_all_projects_commitments():
    ledger = cloud()
    ledger.commit(
        terms(cores=100, projectID="p2"), terms(cores=20, uuid="pending", state="pending")
    )
    assert "28 are left" in ledger.commit(terms(cores=29, uuid="second"))["explanation"]
    assert ledger.commit(terms(cores=28, uuid="second"))["outcome"] == "applied"
    assert not ledger.state.reservations
    ledger.apply(commitment(cores=1, uuid="no-data", availabilityZone="az-z"))
    assert ledger.commitment("no-data").reason == "Reserving"


def test_others_fill_the_cloud_and_the_committed_vms_still_fit():
    ledger = cloud()
    ledger.commit(terms(160))
    others = [ledger.boot(f"other-{n}", project="p2") for n in range(12)]
    assert others.count(None) == 1
    ours = [ledger.send(vm_request(f"ours-{n}"))["outcome"] for n in range(6)]
    assert ours == ["placed"] * 5 + ["no_host"]
    assert ledger.oversubscribed() == []


def test_odd_names_leave_nothing_in_the_journal_that_a_replica_cannot_read():
    ledger = cloud()
    assert (
        "is accepted"
        in ledger.apply(obj("CommittedResource", "c", terms(32, "x" * 999)))["explanation"]
    )
    assert ledger.apply(obj("CommittedResource", "d", terms(32, "a\nb")))["outcome"] == "rejected"
    far = obj("ProjectQuota", "q", {"projectID": "p1", "availabilityZone": "z" * 999})
    assert ledger.send({"type": "quota.replaced", "project": "p1", "items": [far]})["field"]
    decision = ledger.send(request("a", specs={"quota:hw_version": "\n" * 999}))
    assert ledger.event("vm.landed", "a", host=decision["host"])["outcome"] == "applied"


def test_an_event_cannot_give_two_commitments_one_id():
    ledger = cloud()
    ledger.commit(terms(32))
    receipt = ledger.apply(obj("CommittedResource", "another", terms(64)))
    assert (receipt["field"], ledger.sizes()) == ("object.spec.commitmentUUID", [32])
