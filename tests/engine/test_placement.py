"""The order of processing, from a request to the list that is answered."""

import numpy as np
import pytest

from moorage.engine.step import Filter, Weigher
from tests.support.build import host, nova_request, pipeline, request, slot
from tests.support.core import LIVE, START, Core

VMWARE = {"capabilities:hypervisor_type": "VMware vCenter Server"}


@pytest.fixture
def core():
    """The emptier a host, the better: a, b, c."""
    return Core(
        host("a"),
        host("b", used=(8, 64)),
        host("c", used=(8, 128)),
        host("far", zone="az-b", gib=8),
    )


@pytest.mark.parametrize(
    ("specs", "name"),
    [
        ({}, "kvm-general-purpose-load-balancing"),
        ({"capabilities:hypervisor_type": "ch"}, "kvm-general-purpose-load-balancing"),
        ({"trait:CUSTOM_HANA_EXCLUSIVE_HOST": "Required"}, "kvm-hana-bin-packing"),
        (
            {"capabilities:hypervisor_type": "vmware vcenter server"},
            "vmware-general-purpose-load-balancing",
        ),
        (VMWARE | {"trait:CUSTOM_HANA_EXCLUSIVE_HOST": "required"}, "vmware-hana-bin-packing"),
    ],
)
def test_the_pipeline_is_inferred_from_the_flavor(core, specs, name):
    assert core.ask(request(specs=specs))["pipeline"] == name


def test_the_default_family_is_a_setting():
    decision = Core(host("a"), default_family="vmware").ask(request(hosts=["x"]))
    assert (decision["pipeline"], decision["hosts"]) == (
        "vmware-general-purpose-load-balancing",
        ["x"],
    )


@pytest.mark.parametrize(
    ("gather", "body", "candidates"),
    [
        (None, request(hosts=["a"]), 2),
        (None, request(hosts=["a"], specs=VMWARE), 1),
        (None, request(specs=VMWARE), 2),
        (True, request(hosts=["a"], specs=VMWARE), 2),
        (False, request(), 0),
    ],
)
def test_gathering(gather, body, candidates):
    core = Core(host("a"), host("b"), pipeline("p", gather=gather))
    assert core.ask(body | {"pipeline": "p"})["candidates"] == candidates


def test_the_limit_comes_before_the_cut_and_the_funnel_adds_up(core):
    decision = core.ask(
        nova_request(hosts=["c", "b", "ghost"], body={"options": {"max_candidates": 1}})
    )
    assert (decision["hosts"], decision["ordered_by"]) == (["b"], "limit")
    removed = {one["step"]: one["removed"] for one in decision["funnel"] if one["removed"]}
    assert removed == {"filter_has_enough_capacity": 1, "limit_to_request": 1}
    assert (decision["candidates"], decision["survivors"], len(decision["funnel"])) == (4, 2, 17)
    assert decision["activations"]["kvm_binpack"].keys() == {"a", "b", "c"}


def test_a_cut_list_is_the_start_of_the_whole_one():
    core = Core(*(host(f"h{n:03}", used=(0, n * 7 % 5)) for n in range(100)))
    whole = core.ask(request())["hosts"]
    for most in (1, 7, 21, 99):
        assert core.ask(request(options={"max_candidates": most}))["hosts"] == whole[:most]


def test_a_forced_destination_bypasses_the_pipeline_and_says_so(core):
    body = nova_request(gib=999, hosts=["c", "Far", "far", "a"], force_hosts=["FAR", "c"])
    decision = core.send(body | {"weights": {}})
    assert (decision["hosts"], decision["held"], decision["exempt"]) == (
        ["c", "Far"],
        ["c"],
        ["capacity"],
    )
    assert "forced" in decision["warnings"][0]
    assert core.ask(nova_request(hosts=["a", "b"], force_nodes=["b.node"]))["hosts"] == ["b"]
    assert core.ask(nova_request(hosts=["a"], force_hosts=["b"]))["outcome"] == "no_host"


@pytest.mark.parametrize(
    "changes",
    [{"hints": {"_nova_check_type": ["rebuild"]}}, {"body": {"options": {"honour_forced": False}}}],
)
def test_a_forced_host_goes_through_the_filters_otherwise(core, changes):
    assert (
        core.ask(nova_request(gib=999, hosts=["a"], force_hosts=["a"], **changes))["outcome"]
        == "no_host"
    )


def test_a_pipeline_without_the_hard_filters_says_what_it_does_not_promise():
    core = Core(host("a"), pipeline("lax"))
    group = {"id": "g", "policy": "anti-affinity"}
    assert core.send(request(pipeline="lax", group=group))["exempt"] == [
        "capacity",
        "anti-affinity",
    ]
    strict = core.send(request(group=group))
    assert (strict["exempt"], strict["warnings"]) == ([], [])


def test_the_evacuation_shuffle_is_seeded_by_the_message_id():
    core = Core(*(host(f"h{n}", used=(0, n)) for n in range(6)), evacuation_shuffle_k=3)
    orders = [core.ask(request(intent="evacuate"), f"m{n}")["hosts"] for n in range(30)]
    assert {order[0] for order in orders} == {"h0", "h1", "h2"}
    assert {tuple(order[3:]) for order in orders} == {("h3", "h4", "h5")}
    assert core.ask(request(intent="evacuate"), "m7")["hosts"] == orders[7]
    assert {core.ask(request(), f"m{n}")["host"] for n in range(9)} == {"h0"}


@pytest.mark.parametrize(
    "body",
    [
        nova_request(hosts=["iron-2", "iron-1", "iron-2"]),
        nova_request(hosts=["iron-2", "a"], specs={"capabilities:hypervisor_type": "ironic"}),
    ],
)
def test_hosts_that_are_not_ours_pass_in_novas_order(core, body):
    decision = core.send(body)
    assert decision["outcome"] == "passed"
    assert decision["hosts"] == list(dict.fromkeys(entry["host"] for entry in body["hosts"]))
    assert decision["warnings"]
    assert core.held("vm") == []


@pytest.mark.parametrize(
    "unseen",
    [
        {"specs": {"capabilities:colour": "<in> red"}},
        {"specs": {"trait:CUSTOM_RARE": "required"}},
        {"specs": {"accel:device_profile": "gpu"}},
        {"requested_destination": {"aggregates": ["never-seen"]}},
    ],
)
def test_what_nova_has_vetted_and_no_host_has_gives_a_warning(core, unseen):
    vetted = core.ask(nova_request(hosts=["b"], **unseen))
    trusting = [text for text in vetted["warnings"] if "Nova's own check of it stands" in text]
    assert (vetted["hosts"], len(trusting)) == (["b"], 1)
    assert core.ask(nova_request(**unseen))["outcome"] == "no_host"


def test_a_trait_that_some_host_has_is_checked_even_if_nova_vetted_it():
    core = Core(host("a", traits=["X"]), host("b"))
    assert (
        core.ask(nova_request(hosts=["b"], specs={"trait:X": "required"}))["outcome"] == "no_host"
    )


def test_without_an_inventory_requests_fail_instead_of_being_refused():
    decision = Core().send(nova_request(hosts=["a"]))
    assert (decision["outcome"], decision["cause"]) == ("failed", "inventory")


def test_a_live_source_may_fail_only_so_long_but_a_file_for_ever():
    for core, outcome in ((Core(host("a"), source=LIVE), "failed"), (Core(host("a")), "placed")):
        core.fail("503")
        core.wait(900)
        assert core.ask(request())["outcome"] == "placed"
        core.wait(1)
        assert core.ask(request())["outcome"] == outcome
        core.observe(host("a"))
        assert core.ask(request())["outcome"] == "placed"


def test_a_late_request_expires_and_holds_nothing(core):
    assert core.send(request(), deadline="2029-12-31T23:59:59Z")["outcome"] == "expired"
    assert core.held("vm") == []
    assert core.send(request(), deadline=START)["outcome"] == "placed"


def test_a_migration_from_an_unknown_source_fails(core):
    decision = core.send(request(intent="live_migration", source_host="gone"))
    assert (decision["outcome"], decision["cause"]) == ("failed", "filter_live_migratable")


class Moody(Filter):
    name = "filter_moody"

    def keep(self, run):
        return {"raises": lambda: 1 / 0, "short": lambda: np.ones(1, dtype=bool)}[
            run.request.instance
        ]()


class Sloppy(Weigher):
    name = "sloppy"

    def weigh(self, run, survivors):
        results = {
            "raises": lambda: 1 / 0,
            "short": lambda: np.ones(1),
            "nan": lambda: np.full(2, np.nan),
        }
        return results[run.request.instance]()


@pytest.mark.parametrize("fault", ["raises", "short"])
def test_a_broken_filter_fails_the_request_and_never_admits(fault):
    core = Core(host("a"), host("b"), pipeline("p", ["filter_moody"]), steps=[Moody])
    decision = core.send(request(fault, pipeline="p"))
    assert (decision["outcome"], decision["hosts"], core.held(fault)) == ("failed", [], [])
    assert "filter_moody" in decision["explanation"]


@pytest.mark.parametrize("fault", ["raises", "short", "nan"])
def test_a_broken_weigher_only_warns(fault):
    core = Core(host("a"), host("b"), pipeline("p", weighers=["sloppy"]), steps=[Sloppy])
    decision = core.ask(request(fault, pipeline="p"))
    assert decision["scores"] == {"a": 0, "b": 0}
    assert any("sloppy" in warning for warning in decision["warnings"])


def test_a_refusal_names_the_closest_host_and_who_has_its_room():
    core = Core(host("node17", gib=564), host("node18"), slot("s", "node17", 1, 64, project="p9"))
    decision = core.ask(request(gib=512, zone="az-a"))
    assert decision["cause"] == "filter_has_enough_capacity"
    for fact in ("512 GiB", "Closest: node17", "12 GiB short", "64 GiB", "p9"):
        assert fact in decision["explanation"]


def test_a_zone_that_no_host_has_is_reported_with_those_that_exist(core):
    assert "Zones that exist: az-a, az-b" in core.ask(request(zone="az-x"))["explanation"]
