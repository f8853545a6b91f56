"""The life-cycle table against what the core does, and the causes of events that do nothing."""

import json
import random
from collections import defaultdict
from dataclasses import replace

import pytest

from moorage.core.step import step, undo
from moorage.model.events import Ending
from moorage.model.ledger.reservation import HoldEnd
from moorage.reservations.lifecycle import claims, holds, landing, resizes, resync, table, vm_events
from moorage.reservations.lifecycle.phases import VmPhase, phase_of
from moorage.reservations.lifecycle.table import ROWS, TABLE, Trigger
from moorage.reservations.transaction import Transaction
from moorage.wire.inbound import decode
from tests.support.build import flavor, hold, host, request, vm
from tests.support.core import LIVE, Core

HOSTS = "abc"


def test_no_two_rows_claim_one_cell_and_every_trigger_and_end_has_a_row():
    assert len(ROWS) == sum(len(row.phases) for row in TABLE)
    assert {row.trigger for row in TABLE} == set(Trigger)
    assert {row.hold_end for row in TABLE} == {None, *HoldEnd}


def live_at_random(core, draw, name):
    """Anything may happen to the VM, in any order."""

    def on():
        record = core.state.vms.get(name)
        return draw.choice([*HOSTS, *sorted(record.hosts if record else ()) * 2])

    def place():
        intent = draw.choice(["create", "create", "resize", "live_migration"])
        options = {"force_hosts": draw.sample(HOSTS, draw.randrange(3)), "intent": intent}
        group = draw.choice([None, {"id": name, "policy": "affinity"}])
        core.send(request(name, draw.choice([2, 2, 2, 4, 999]), group=group, **options))

    def observe():
        listing = draw.choice([on(), on(), ""])
        present = HOSTS if draw.random() < 0.7 else draw.sample(HOSTS, 2)
        hosts = [host(one, listed=[name] * (one == listing)) for one in present]
        core.observe(*hosts, flavor("f", 2, 16))

    def report():
        kind = draw.choice(
            ["landed", "running", *["resized"] * 3, "resize_confirmed", "resize_reverted"]
        )
        core.event(f"vm.{kind}", name, host=on(), **draw.choice([{}, {"flavor": "f"}]))

    def wait():
        core.wait(draw.choice([100, 500, 901, 86_401]))
        core.resync()

    def release():
        fields = {"may_still_land": draw.random() < 0.5, "host": draw.choice([on(), None])}
        core.event("hold.released", name, ending=draw.choice([*Ending, *[None] * 3]), **fields)

    def claim():
        core.event("hold.claimed", name, host=on(), vcpus=2, memory_mb=16_384)

    moves = [place, observe, report, wait, release] * 3 + [place, place, release, release, claim]
    moves += [lambda: core.event("vm.left", name, host=draw.choice([on(), on(), None]))] * 2
    moves += [lambda: core.send({"type": "object.applied", "object": vm(name, on(), "f")})]
    # A hold that someone else made does not expire with the others.
    moves += [
        lambda: core.send({"type": "object.applied", "object": hold(name, on(), 2, 16, name)})
    ]
    moves += [lambda: draw.random() < 0.4 and core.event("vm.deleted", name)]
    for _ in range(30):
        draw.choice(moves)()
    core.event("vm.deleted", name)


@pytest.fixture(scope="module")
def observed():
    """For each cell of the table that random lives reach, the phases that followed."""
    cells = defaultdict(set)

    def fire(tx, trigger, instance, **arguments):
        before = phase_of(tx, instance)
        table.fire(tx, trigger, instance, **arguments)
        # A deletion is known from the next step on.
        known = Transaction(tx.state, tx.now, {instance: tx.now})
        cells[before, trigger].add(phase_of(known if trigger == Trigger.DELETED else tx, instance))

    with pytest.MonkeyPatch.context() as patch:
        for module in (claims, holds, landing, resizes, resync, vm_events):
            patch.setattr(module, "fire", fire)
        draw, core = random.Random(1), Core(source=LIVE, hold_candidates=2, host_absence_seconds=0)
        core.observe(*map(host, HOSTS), flavor("f", 2, 16))
        for number in range(900):
            live_at_random(core, draw, f"vm{number}")
            core.records.clear()
    return cells


def test_every_transition_is_in_the_table(observed):
    assert [cell for cell in observed if cell not in ROWS] == []
    assert {
        cell: extra for cell in observed if (extra := observed[cell] - {*ROWS[cell].next})
    } == {}


def test_every_row_leads_to_each_phase_that_it_names(observed):
    def reached(row):
        return {after for phase in row.phases for after in observed.get((phase, row.trigger), ())}

    missed = {(row.trigger.name, *row.phases): {*row.next} - reached(row) for row in TABLE}
    assert {row: phases for row, phases in missed.items() if phases} == {}


def test_a_trigger_without_a_row_does_nothing():
    core = Core(host("a"))
    core.event("vm.landed", "vm", host="a")
    tx = Transaction(core.state, core.now, {"vm": core.now})
    table.fire(tx, Trigger.LEFT, "vm", put=[replace(core.state.vms["vm"], host="")])
    assert (phase_of(tx, "vm"), tx.changes) == (VmPhase.DELETED, [])


def test_a_deletion_that_is_rolled_back_leaves_no_tombstone():
    core = Core(host("a"))
    deletion = decode("event", json.dumps({"type": "vm.deleted", "instance": "vm"}).encode())
    undo(core.state, step(core.state, deletion, core.now, core.deleted))
    assert core.event("vm.landed", "vm", host="a")["explanation"].startswith("vm is on a")


def event(kind, instance="vm", **fields):
    return {"type": kind, "instance": instance, **fields}


LANDED = event("vm.landed", host="a", at=20)
SERVICE = {"type": "service.changed", "host": "a", "disabled": True, "at": 20}
FLAVOR = {"type": "object.applied", "object": flavor("f", 1, 1)}


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (LANDED, LANDED, "unchanged"),
        (LANDED, LANDED | {"at": 10}, "outdated"),
        (LANDED, event("vm.left", at=10), "outdated"),
        (LANDED, event("vm.left", host="b"), "unchanged"),
        (LANDED, event("vm.landed", "other", host="nowhere"), "not_found"),
        (LANDED, event("vm.left", "other", host="a"), "not_found"),
        (LANDED, event("hold.released"), "not_found"),
        (LANDED, event("vm.deleted", "other"), "not_found"),
        (LANDED, {"type": "nova.noted", "event_type": "instance.exists"}, "irrelevant"),
        (LANDED, {"type": "commitments.changed", "dry_run": True}, "dry_run"),
        (LANDED, {"type": "ledger.reviewed"}, "unchanged"),
        (LANDED, FLAVOR | {"type": "object.deleted"}, "not_found"),
        (SERVICE, SERVICE, "unchanged"),
        (SERVICE, SERVICE | {"at": 10}, "outdated"),
        (SERVICE, SERVICE | {"host": "nowhere"}, "not_found"),
        (FLAVOR, FLAVOR, "unchanged"),
    ],
)
def test_an_event_that_changes_nothing_says_why(first, second, cause):
    core = Core(host("a"))
    assert core.send(first)["cause"] is None
    seq, receipt = core.state.seq, core.send(second)
    assert (receipt["outcome"], receipt["cause"], core.state.seq) == ("applied", cause, seq + 1)


@pytest.mark.parametrize("late", [LANDED, event("vm.left"), event("vm.deleted")])
def test_an_event_about_a_deleted_vm_says_so(late):
    core = Core(host("a"))
    core.send(LANDED)
    assert core.event("vm.deleted", "vm")["cause"] is None
    assert core.send(late)["cause"] == "vm_deleted"
