import copy

import pytest

from tests.chaos.checker import breaches, placements
from tests.chaos.faults import MIX
from tests.chaos.run import Chaos, Plan


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    plan = Plan(3_900, list(MIX), hold_seconds=3)
    with Chaos(plan, tmp_path_factory.mktemp("chaos")) as chaos:
        return chaos.run()


def test_the_promises_hold_through_every_kind_of_fault(report):
    assert report.stalls == []
    assert breaches(report.evidence) == []
    outcomes = {entry.get("outcome") for entry in report.evidence.journal}
    assert outcomes == {"placed", "no_host", "rejected", "applied", None}
    assert {"boot", "GPU", "move", "slot"} <= placements(report.evidence).keys()
    assert report.evidence.thrown_away


def _pile_up(evidence):
    for entry in evidence.journal:
        if entry.get("outcome") == "placed":
            entry["host"] = "h00"


def _lose_an_answer(evidence):
    evidence.published = [one for one in evidence.published if one.get("message_id") != "r7"]


def _answer_twice(evidence):
    evidence.replies.append(evidence.replies[0] | {"host": "elsewhere"})


def _uncommit_placements(evidence):
    early = [entry for entry in evidence.journal if entry.get("outcome") == "placed"][:50]
    evidence.journal = [entry for entry in evidence.journal if entry not in early]


def _keep_expired_holds(evidence):
    evidence.journal = [entry for entry in evidence.journal if entry.get("reason") != "expired"]


def _deny_the_restores(evidence):
    evidence.thrown_away = []


@pytest.mark.parametrize(
    ("tamper", "findings"),
    [
        (_pile_up, ["overbooks h00", "joins a member of anti-affinity", "gets a GPU"]),
        (_deny_the_restores, ["is not in the journal"]),
        (_lose_an_answer, ["r7 was confirmed and has no result", "never published"]),
        (_answer_twice, ["has 2 different answers"]),
        (_uncommit_placements, ["is not in the journal"]),
        (_keep_expired_holds, ["still takes room"]),
    ],
)
def test_the_checker_notices_each_kind_of_breach(report, tamper, findings):
    evidence = copy.deepcopy(report.evidence)
    tamper(evidence)
    found = "\n".join(breaches(evidence))
    assert [text for text in findings if text not in found] == []


def test_the_checker_catches_a_build_without_the_fence(tmp_path):
    # A freeze can miss: on waking, a leader may step down before it has committed anything.
    # The run ends with the first one that hits.
    freezes = ["freeze_holder"] * 12
    plan = Plan(4_800, freezes, fenced=False, hold_seconds=1, workers=2)
    with Chaos(plan, tmp_path) as chaos:
        report = chaos.run()
    # After a split the workers may also stall or crash, which is beside the point.
    of_a_stale_leader = ("is not in the journal", "which was over")
    found = [text for text in breaches(report.evidence) if text.endswith(of_a_stale_leader)]
    assert found, report.stalls
