"""What a shadow decision says about Nova's first choice, and how the report adds those up."""

import pytest

from moorage.services.nova.shadow import Tally
from moorage.wire.results.models import Decision
from tests.support.build import host, nova_request
from tests.support.core import Core

VMWARE = {"capabilities:hypervisor_type": "VMware vCenter Server"}


@pytest.fixture
def core():
    return Core(
        host("empty-a"), host("empty-b"), host("half", used=(0, 128)), host("full", used=(0, 250))
    )


def shadow(core, hosts, instance="vm", options=None, **fields):
    body = {"options": {"shadow": True, **(options or {})}}
    return core.send(nova_request(instance, hosts=hosts, body=body, **fields))


@pytest.mark.parametrize(
    ("hosts", "verdict", "rank", "cause", "reason"),
    [
        (["empty-a", "half"], "same", 1, None, "the same host"),
        (["empty-b", "empty-a"], "tied", 2, None, "scores the same as empty-a"),
        (["half", "empty-a", "empty-b"], "outranked", 3, "kvm_binpack", "trails empty-a by 0.447"),
        (["full", "half"], "removed", None, "filter_has_enough_capacity", "Nova chose full, but"),
        (["new", "half"], "removed", None, "inventory", "not in the inventory"),
        (["full"], "refused", None, "filter_has_enough_capacity", "Nova chose full, but"),
    ],
)
def test_verdicts(core, hosts, verdict, rank, cause, reason):
    decision = shadow(core, hosts)

    comparison = Decision(**decision).comparison
    assert (comparison.nova_host, comparison.verdict) == (hosts[0], verdict)
    assert (comparison.rank, comparison.cause) == (rank, cause)
    assert reason in comparison.reason
    assert decision["explanation"].endswith(comparison.reason)
    assert core.held("vm") == []


def test_a_host_past_the_cut_has_no_rank(core):
    comparison = shadow(core, ["half", "empty-a"], options={"max_candidates": 1})["comparison"]

    assert (comparison["verdict"], comparison["rank"]) == ("outranked", None)


def test_a_hold_a_forced_host_and_novas_weights_can_be_the_cause(core):
    core.send(nova_request("held", hosts=["half"]))

    decisions = [
        shadow(core, ["empty-a", "half"], "held"),
        shadow(core, ["empty-a", "half"], force_hosts=["half"]),
        shadow(core, {"vc-1": 0.0, "vc-2": 1.0}, specs=VMWARE),
    ]

    causes = [decision["comparison"]["cause"] for decision in decisions]
    assert causes == ["hold", "forced_destination", "nova_weights"]


def test_an_enforced_decision_has_no_comparison(core):
    assert "comparison" not in core.send(nova_request(hosts=["half"]))


def test_the_report_counts_each_request_once_and_puts_the_gravest_first(core):
    tally = Tally(examples=2)
    for at, decision in [
        (0, shadow(core, ["empty-a"], "a")),
        (1, shadow(core, ["empty-a"], "a")),  # The call for alternates.
        (2, shadow(core, ["half", "empty-a"], "b")),
        (3, shadow(core, ["half", "empty-a"], "c")),
        (4, shadow(core, ["ironic"], "d")),
        (5, shadow(core, ["half"], "e")),
        (6, shadow(core, [], "f")),
        (7, shadow(core, ["full"], "g")),
        (99, shadow(core, ["half", "empty-a"], "a")),
    ]:
        tally.add(at, decision)

    report = tally.report()

    assert (report["requests"], report["repeats"], report["compared"]) == (8, 1, 6)
    assert report["agreement"] == 2 / 6
    assert [
        (one["verdict"], one["count"], [example["instance"] for example in one["examples"]])
        for one in report["differences"]
    ] == [
        ("refused", 1, ["g"]),
        ("undecided", 1, ["f"]),
        ("outranked", 3, ["a", "c"]),
        ("passed", 1, ["d"]),
    ]
