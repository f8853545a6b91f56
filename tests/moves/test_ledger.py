"""The leader's rules for plans, as a controller or any other producer meets them."""

import pytest

from moorage.model.migration import MovePhase, PlanPhase
from moorage.model.policy import DAY
from moorage.services.controllers.moves.expiry import PlanExpiryController
from moorage.services.controllers.relocation import RelocationController
from moorage.wire.capture.anonymise import Anonymiser
from moorage.wire.capture.lines import journal_line
from moorage.wire.events.proposals import dump_proposal
from moorage.wire.journal.records import apply_record
from moorage.wire.objects import dump_object, read_object
from tests.support import build
from tests.support.build import host, vm
from tests.support.core import Core

FLEET = [build.flavor("s", 2, 8), *(host(f"secret-{name}", 4, 16) for name in "abcd")]
FLEET += [
    vm(f"secret-{n}", f"secret-{on}", "s", resources=build.resources(2, 8))
    for n, on in enumerate("aab")
]


def move(number, source, destination, **fields):
    hosts = {"sourceHost": f"secret-{source}", "destinationHost": f"secret-{destination}"}
    size = {"vcpus": 2, "memoryMB": 8192, "description": "Empties a secret host."}
    return {"instance": f"secret-{number}", **hosts, **size, **fields}


class Ledger(Core):
    def submit(self, *moves, name="p", deadline=60, **terms):
        body = {"plan": name, "terms": {"goal": "empty-hosts", **terms}, "moves": moves}
        return self.send(
            {"type": "plan.submitted", "deadline": deadline and self.now + deadline, **body}
        )

    def run_plan(self, *moves, name="p", **terms):
        assert self.submit(*moves, name=name, **terms)["outcome"] == "applied"
        self.steer("Running", name)

    def steer(self, phase, name="p", **fields):
        return self.send({"type": "plan.changed", "plan": name, "phase": phase, **fields})

    def change(self, number, phase, name="p", seen=None, **fields):
        one = self.state.migrations[f"{name}/{number}"]
        which = {"plan": name, "number": number, "seen": seen or one.phase}
        return self.event("migration.changed", one.move.instance, phase=phase, **which, **fields)

    def starts(self, number, name="p"):
        return self.change(number, "Starting", name)["outcome"] == "applied"

    @property
    def plan(self):
        return self.state.plans["p"]


@pytest.fixture
def ledger():
    return Ledger(*FLEET)


def test_a_move_holds_its_room_and_starts_only_once(ledger):
    ledger.run_plan(move(0, "a", "b"))
    assert ledger.starts(1)
    assert ledger.held("secret-0") == ["secret-b"]
    assert ledger.change(1, "Starting", seen="Pending")["cause"] == "outdated"
    ledger.change(1, "Migrating")
    assert ledger.change(1, "Starting")["field"] == "phase"
    assert "secret-b" not in ledger.ask(build.request("other", 2, 8))["hosts"]

    ledger.change(1, "Succeeded", host="secret-b")

    assert (ledger.held("secret-0"), ledger.state.vms["secret-0"].host) == ([], "secret-b")
    assert (ledger.plan.succeeded, ledger.plan.total) == (1, 1)


def test_a_move_is_checked_again_when_it_starts(ledger):
    ledger.run_plan(move(0, "a", "b"), move(2, "c", "d"), move(1, "a", "c"))
    ledger.send(build.request("boot", 2, 8, force_hosts=["secret-b"]))
    ledger.run_plan(name="other", goal="drain", hosts=["secret-c"])
    refusals = [ledger.change(number, "Starting")["explanation"] for number in (1, 2, 3)]
    assert "secret-b cannot take it" in refusals[0]
    assert refusals[1:] == ["It is no longer on secret-c.", "Plan other is draining secret-c."]
    assert ledger.held("secret-0") == []


def test_a_mark_that_is_set_after_the_plan_still_counts():
    ledger = Ledger(*FLEET, never_move_flavors=("s*",))
    ledger.run_plan(move(0, "a", "c"))
    assert "never_move_flavors" in ledger.change(1, "Starting")["explanation"]


@pytest.mark.parametrize(
    ("limits", "started"),
    [
        ({}, [True, False, True]),
        ({"perHost": 2}, [True, True, True]),
        ({"perHost": 2, "parallel": 2}, [True, True, False]),
    ],
)
def test_the_limits_hold_in_all_and_for_each_host(ledger, limits, started):
    ledger.run_plan(move(0, "a", "c"), move(1, "a", "c"), move(2, "b", "d"), **limits)
    assert [ledger.starts(number) for number in (1, 2, 3)] == started


def test_the_limits_count_other_plans_and_no_move_takes_an_earlier_ones_room(ledger):
    ledger.run_plan(move(0, "a", "c"), move(2, "b", "c"), perHost=9)
    ledger.run_plan(move(1, "a", "d"), move(0, "a", "b"), name="q")
    assert [ledger.starts(2), ledger.starts(1), ledger.starts(1, "q")] == [False, True, False]


def test_failures_free_the_room_and_stop_the_plan_until_it_is_resumed(ledger):
    ledger.run_plan(move(0, "a", "c"), move(1, "a", "c"), move(2, "b", "d"), maxFailures=2)
    for number in (1, 2):
        assert (ledger.plan.phase, ledger.starts(number)) == (PlanPhase.RUNNING, True)
        ledger.change(number, "Failed", host="secret-a", message="It is too busy.")
    assert ledger.plan.phase == PlanPhase.STOPPED
    assert ledger.plan.message == "2 migrations failed. The last was of secret-1. It is too busy."
    assert (ledger.held("secret-0"), ledger.starts(3)) == ([], False)

    ledger.wait(1)
    for phase in ("Pending", "Running"):
        ledger.steer(phase)
    assert ledger.starts(3)
    ledger.change(3, "Failed")  # Nova may still be at it.
    assert (ledger.plan.phase, ledger.held("secret-2")) == (PlanPhase.RUNNING, ["secret-d"])


def test_pausing_and_cancelling_let_a_running_migration_end(ledger):
    ledger.run_plan(move(0, "a", "c"), move(2, "b", "d"))
    ledger.starts(1)
    ledger.steer("Paused")
    assert not ledger.starts(2)
    ledger.steer("Cancelled")
    assert ledger.state.migrations["p/2"].phase == MovePhase.SKIPPED
    assert ledger.steer("Pending")["explanation"] == "Plan p is cancelled."
    assert ledger.steer(None)["outcome"] == "rejected"
    assert ledger.change(1, "Succeeded", host="secret-c")["outcome"] == "applied"
    ledger.steer(None)
    assert (ledger.state.plans, ledger.state.migrations) == ({}, {})


def test_only_one_of_two_controllers_replaces_the_rest(ledger):
    ledger.run_plan(move(0, "a", "c"), move(1, "a", "c"))
    revision = {"type": "plan.revised", "plan": "p", "moves": [move(1, "a", "d")], "steps": 1}
    ledger.starts(1)
    assert ledger.send(revision | {"steps": 0})["cause"] == "outdated"
    ledger.change(1, "Succeeded", host="secret-c")
    assert [ledger.send(revision)["outcome"] for _ in "ab"] == ["applied", "rejected"]
    assert sorted(ledger.state.migrations) == ["p/1", "p/3"]
    assert ledger.steer("Succeeded", steps=1)["cause"] == "outdated"


@pytest.mark.parametrize(
    ("moves", "fields", "complaint"),
    [
        ([], {"deadline": None}, "deadline"),
        ([], {"deadline": DAY}, "deadline"),
        ([], {"deadline": -1}, "the deadline had passed"),
        ([], {"name": "a/b"}, "plan"),
        ([], {"name": "first"}, "There is a plan first already"),
        ([], {"owner": "schedule"}, "Another plan is under way"),
        ([], {"goal": "undrain", "hosts": ["secret-d"]}, "Plan first is draining secret-d"),
        ([], {"goal": "drain", "hosts": ["secret"]}, "unknown host"),
        ([move(0, "a", "c", method="forced")], {}, "forced"),
        ([move(0, "a", "c", method="cold")], {}, "cold"),
    ],
)
def test_a_plan_that_must_not_run_is_refused_whole(ledger, moves, fields, complaint):
    ledger.run_plan(name="first", goal="drain", hosts=["secret-d"])
    receipt = ledger.submit(*moves, **fields)
    assert (receipt["outcome"], complaint in receipt["explanation"]) == ("rejected", True)
    assert (list(ledger.state.plans), ledger.state.migrations) == (["first"], {})


def test_a_plan_that_nobody_takes_up_fails_and_is_deleted_a_week_later(ledger):
    controller = PlanExpiryController(lambda: ledger.now)

    def phase_after(seconds):
        ledger.now += seconds
        for proposal in controller.propose(ledger.state, ledger.now):
            assert ledger.send(dump_proposal(proposal))["outcome"] == "applied"
        assert not controller.has_work(ledger.state)
        return "p" in ledger.state.plans and ledger.plan.phase

    ledger.submit(move(0, "a", "c"))
    phases = [phase_after(seconds) for seconds in (590, 20, 6 * DAY, 2 * DAY)]
    assert (phases, ledger.state.migrations) == (["Pending", "Failed", "Failed", False], {})


@pytest.mark.parametrize(("staying", "starts"), [(8_192, True), (4_096, False)])
def test_a_move_is_not_made_once_other_vms_have_come_to_its_source(ledger, staying, starts):
    ledger.run_plan(move(0, "a", "c", stayingMB=staying))
    assert ledger.starts(1) == starts


@pytest.mark.parametrize(
    ("phase", "condition", "moves"),
    [
        ("Running", ("HypervisorDisabled", "True"), False),
        ("Paused", ("HypervisorDisabled", "True"), True),
        ("Running", ("Ready", "False"), True),
    ],
)
def test_only_a_drain_that_can_go_on_keeps_a_hosts_slots_waiting(phase, condition, moves):
    closed = host("e", conditions=[dict(zip(("type", "status"), condition, strict=True))])
    ledger = Ledger(*FLEET, closed, build.slot("slot", "e", 2, 8))
    ledger.run_plan(goal="drain", hosts=["e"])
    ledger.steer(phase)
    assert bool(RelocationController().propose(ledger.state, ledger.now)) == moves


@pytest.mark.parametrize("is_allowed", [True, False])
def test_the_leader_forces_a_pair_apart_only_if_nova_allows_it(is_allowed):
    together = {"group": {"id": "g", "policy": "affinity"}, "resources": build.resources(2, 8)}
    pair = [vm(f"secret-{number}", "secret-a", "s", **together) for number in (0, 1)]
    ledger = Ledger(*FLEET[:5], *pair, disable_group_policy_check_upcall=is_allowed)
    moves = [move(number, "a", "c", method="forced") for number in (0, 1)]
    ledger.run_plan(*moves, goal="drain", hosts=["secret-a"], force=True)
    assert ledger.starts(1) == is_allowed
    if is_allowed:
        ledger.change(1, "Succeeded", host="secret-c")
        assert ledger.starts(2)


def test_plans_wait_for_the_end_of_a_rolling_upgrade():
    assert "format version 2" in Ledger(*FLEET, format_version=1).submit()["explanation"]


def test_a_follower_gets_the_same_plan_and_an_anonymised_capture_names_nobody(ledger):
    marks = {"neverMoveVms": ["secret-9"], "neverMoveProjects": ["secret"], "cold": True}
    terms = {
        "goal": "drain",
        "hosts": ["secret-a"],
        "description": "secret",
        "labels": {"secret": "secret"},
    }
    ledger.run_plan(move(0, "a", "c"), move(1, "a", "c"), name="secret-p", **terms, **marks)
    ledger.starts(1, "secret-p")
    ledger.change(1, "Failed", "secret-p", host="secret-a", message="secret")
    follower = Core(*FLEET)
    for record in ledger.records:
        apply_record(follower.state, record)
    stored = [*ledger.state.plans.values(), *ledger.state.migrations.values()]
    assert [*follower.state.plans.values(), *follower.state.migrations.values()] == stored
    assert {record.topic for record in ledger.records} >= {
        "migrationplan.applied",
        "migration.applied",
    }

    anonymiser = Anonymiser()
    lines = [{"body": {"object": dump_object(one)}} for one in stored]
    lines += [journal_line(record) for record in ledger.records if record.is_answer]
    anonymous = list(map(anonymiser.line, lines))
    assert "secret" not in str(anonymous)
    plan, first, _ = (read_object(line["body"]["object"]) for line in anonymous[:3])
    assert (first.plan, (first.move.source,)) == (plan.name, plan.question.hosts)
