"""Holds follow Nova's claims, failures count against hosts, and a resize is charged once."""

import pytest

from tests.support.build import flavor, host, notification, request, vm, wrapped
from tests.support.core import START, Core


@pytest.fixture
def core():
    return Core(host("a"), host("b", used=(0, 16)), host("c", used=(0, 32)))


def test_the_hold_follows_an_alternate_from_notification_to_notification(core):
    core.send(request(request_id="req-1", group={"id": "g", "policy": "anti-affinity"}))
    core.send(notification("instance.create.start", "vm", by="a", second=1))
    core.send(notification("instance.create.error", "vm", by="a", second=2))
    assert core.held("vm") == []

    core.send(notification("instance.create.start", "vm", by="b", second=3))
    assert core.held("vm") == ["b"]
    assert (
        "b" not in core.ask(request("peer", group={"id": "g", "policy": "anti-affinity"}))["hosts"]
    )
    late = core.event("hold.claimed", "vm", host="a", request_id="req-1", at=START)
    assert (late["cause"], core.held("vm")) == ("outdated", ["b"])

    core.send(notification("instance.create.end", "vm", on="b", second=4))
    again = core.send(notification("instance.create.start", "vm", by="b", second=3))
    assert (again["cause"], core.held("vm")) == ("outdated", [])


def test_a_claim_is_held_even_where_we_see_no_room_but_not_on_a_strange_host(core):
    size = {"vcpus": 999, "memory_mb": 1024}
    assert core.event("hold.claimed", "vm", host="elsewhere", **size)["cause"] == "not_found"
    assert core.event("hold.claimed", "vm", host="c")["cause"] == "not_found"
    core.event("hold.claimed", "vm", host="c", **size)
    assert core.held("vm") == ["c"]


def test_a_rebuild_in_place_takes_no_hold_and_an_alternate_resize_takes_the_new_size(core):
    core.send(notification("instance.create.end", "vm", on="a"))
    core.send(notification("instance.rebuild.start", "vm", on="a", second=1))
    assert core.held("vm") == []

    larger = wrapped({"vcpus": 40, "memory_mb": 65_536, "extra_specs": {"resources:VCPU": "8"}})
    core.send(
        notification(
            "instance.resize_prep.start", "vm", on="a", by="b", second=2, new_flavor=larger
        )
    )
    [hold] = core.state.index.holds_of["vm"].values()
    assert (hold.target_host, hold.intent, hold.size) == ("b", "resize", (8, 2**36))


def test_a_late_claim_of_an_earlier_request_leaves_the_newer_hold(core):
    core.now += 5
    core.send(request(request_id="req-2"))
    receipt = core.event("hold.claimed", "vm", host="c", request_id="req-1", at=START)
    assert (receipt["cause"], core.held("vm")) == ("outdated", ["a"])


def test_a_failure_counts_against_its_host_until_it_has_faded(core):
    core.send(notification("instance.rebuild.error", "vm", on="dead", by="a"))
    core.now += 60
    decision = core.ask(request(intent="evacuate"))
    assert decision["hosts"] == ["b", "c", "a"]
    assert (
        "A penalty applies to a, where a build or move failed 60 s ago." in decision["explanation"]
    )

    fresh = decision["activations"]["avoid_failing_hosts"]["a"]
    core.now += 600
    assert core.ask(request())["activations"]["avoid_failing_hosts"]["a"] == pytest.approx(
        fresh / 2
    )
    core.now += 3_000
    assert core.ask(request())["hosts"] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("ages", "weight", "told"),
    [
        ([600], 0.5, "10 min"),
        ([600, 0], 1.5, "0.0 s"),
        ([0, 600], 1.5, "0.0 s"),
        ([-600], 1, "0.0 s"),  # Nova's clock is ahead.
    ],
)
def test_a_failure_that_is_reported_late_counts_from_when_it_happened(core, ages, weight, told):
    for number, age in enumerate(ages):
        core.event("hold.released", f"vm{number}", host="a", host_failed=True, at=core.now - age)
    decision = core.ask(request())
    assert decision["activations"]["avoid_failing_hosts"]["a"] == pytest.approx(-weight)
    assert f"failed {told} ago." in decision["explanation"]


def test_a_failure_in_yesterdays_notifications_costs_nothing(core):
    core.now += 86_400
    core.send(notification("instance.create.error", "vm", by="a"))
    assert core.ask(request())["hosts"] == ["a", "b", "c"]


@pytest.mark.parametrize(
    "exception", ["UnexpectedDeletingTaskStateError", "GroupAffinityViolation"]
)
def test_a_deletion_or_a_group_is_not_the_hosts_fault(core, exception):
    fault = wrapped({"exception": exception})
    core.send(notification("instance.create.error", "vm", by="a", fault=fault))
    assert core.ask(request())["host"] == "a"


@pytest.mark.parametrize(
    ("allocations", "free"),
    [
        ([], 80),  # The host has yet to show the resize.
        ([(12, 48, [])], 80),
        ([(12, 48, []), (13, 52, ["stranger"])], 76),
        ([(12, 48, ["other"])], 64),  # That was another VM of the same size as the growth.
        ([(12, 48, ["stranger"])], 64),  # It may have been.
        ([(12, 48, []), (8, 32, [])], 80),
    ],
)
def test_growth_in_place_is_charged_once_whether_the_host_or_nova_reports_it_first(
    allocations, free
):
    def report(cpu, gib, others):
        return host("a", 32, 128, used=(cpu, gib), listed=["vm", *others])

    core = Core(flavor("f", 8, 32))
    fleet = [flavor("f", 8, 32), vm("vm", "a", "f")]
    core.observe(report(8, 32, []), *fleet)
    core.send(request("vm", 12, 48, intent="resize"))
    if any("other" in others for _, _, others in allocations):
        core.send(request("other", 4, 16))
    for allocation in allocations:
        core.now += 1
        core.observe(report(*allocation), *fleet)

    for kind in ("resize_finish", "resize_confirm"):
        core.send(notification(f"instance.{kind}.end", "vm", on="a", second=9, cpu=12, gib=48))

    assert core.free_gib() == {"a": free}
