"""What explanations say, case by case."""

import math

import pytest

from moorage.core.explain.fixes import overtaken
from moorage.engine.step import Weigher
from moorage.model.analysis.history import Stay, history_of
from moorage.model.text import rfc3339
from moorage.services.explain.reports import preview_report
from moorage.wire.inbound import read_request
from tests.support import build
from tests.support.build import host, request
from tests.support.core import START, Core

DOWN = [{"type": "Ready", "status": "False"}]
FOR_P2 = {"allowedProjects": ["p2"]}
MEMORY = {"resourceWeights": {"memory": 1.0}}


def explain(objects, body, about=None, **policy):
    core = Core(*objects, **policy)
    return preview_report(core.state, read_request(body), core.now, about)


def fixes(objects, body):
    return [(one["kind"], one["text"]) for one in explain(objects, body)["fix"]["fixes"]]


@pytest.mark.parametrize(
    ("objects", "body", "cause", "sentence"),
    [
        (
            [host("a", 64, 576, used=(0, 12)), build.slot("s", "a", 4, 64, project="p9")],
            request(gib=512, zone="az-a"),
            "has_enough_capacity",
            (
                "No host in az-a has 512 GiB free. Closest: a, 12 GiB short; "
                "64 GiB of it is reserved for project p9."
            ),
        ),
        (
            [host("a", used=(0, 250)), host("theirs", spec=FOR_P2)],
            request(project="p1"),
            "has_enough_capacity",
            (
                "No suitable host has 16 GiB free. Closest: a, 10 GiB short. "
                "Other hosts were ruled out: 1 by allowed projects."
            ),
        ),
        (
            [host("a", used=(62, 0)), host("b", used=(0, 250))],
            request(),
            "has_enough_capacity",
            "No host has both 4 vCPUs and 16 GiB free. Closest: a, 2 vCPUs short.",
        ),
        (
            [host("a")],
            request(gib=300),
            "has_enough_capacity",
            (
                "No host has 300 GiB free. No suitable host is that large, even when empty: "
                "a has 64 vCPUs and 256 GiB in all."
            ),
        ),
        (
            [host("a", capacity={}), host("small")],
            request(gib=300),
            "has_enough_capacity",
            (
                "No suitable host is known to have room. Of 2 candidates, take a: "
                "it does not report its CPU and memory capacity."
            ),
        ),
        (
            [host("small"), host("large", gib=512, used=(0, 400))],
            request(gib=300),
            "has_enough_capacity",
            "No host has 300 GiB free. Closest: large, 188 GiB short.",
        ),
        (
            build.described("a"),
            request(specs={"resources:VGPU": "1"}),
            "has_enough_capacity",
            (
                "No suitable host has all that the VM needs, even when empty. "
                "For example, a has no VGPUs."
            ),
        ),
        (
            [host("a", conditions=DOWN)],
            request(zone="az-x"),
            "correct_az",
            "No host is in zone az-x. Zones that exist: az-a.",
        ),
        (
            [host("a", conditions=DOWN), host("b", zone="az-b")],
            request(zone="az-a"),
            "status_conditions",
            (
                "No suitable host is ready and enabled. The only candidate is a: "
                "condition Ready is False. Other hosts were ruled out: 1 by zone."
            ),
        ),
        (
            [host("a", conditions=DOWN, traits=["CUSTOM_A"]), host("b", zone="az-b")],
            request(zone="az-a", specs={"trait:CUSTOM_X": "required"}),
            "has_requested_traits",
            "No host has trait CUSTOM_X. Traits that exist: CUSTOM_A.",
        ),
        (
            [host("a", used=(0, 250)), host("b")],
            request(destination={"host": "a"}),
            "has_enough_capacity",
            (
                "No suitable host has 16 GiB free. Closest: a, 10 GiB short. "
                "Other hosts were ruled out: 1 by destination."
            ),
        ),
        (
            [host("a")],
            request(destination={"host": "z"}),
            "requested_destination",
            "The request asks for host z, which is not in the inventory.",
        ),
        (
            [host("a")],
            request(destination={"aggregates": ["x"]}),
            "requested_destination",
            "No host is in aggregate x. Aggregates that exist: none.",
        ),
    ],
)
def test_a_refusal_opens_with_its_real_cause(objects, body, cause, sentence):
    decision = Core(*objects).ask(body)
    assert (decision["cause"], decision["explanation"]) == (f"filter_{cause}", sentence)


def test_a_misspelt_trait_is_corrected_when_the_list_is_too_long_to_show_it():
    traits = [*(f"CUSTOM_{number}" for number in range(12)), "HW_CPU_X86_AVX512F"]
    body = request(specs={"trait:HW_CPU_X86_AVX512": "required"})
    text = Core(host("a", traits=traits)).ask(body)["explanation"]
    assert text.endswith("and 3 more. Did you mean HW_CPU_X86_AVX512F?")


def test_findings_of_a_close_race():
    weighers = [
        build.step("kvm_prefer_smaller_hosts", **MEMORY),
        build.step("kvm_binpack", -1.0, **MEMORY),
        build.step("kvm_instance_group_soft_affinity"),
    ]
    objects = [
        host("small", gib=128, used=(0, 48)),
        host("large", used=(0, 48)),
        host("twin", used=(0, 48)),
        host("down", conditions=DOWN),
        build.pipeline("p", ["filter_status_conditions"], weighers, gather=False),
    ]
    weights = {"down": 1.0, "large": 0.1, "small": 0.0, "twin": 0.0}
    body = request(pipeline="p", hosts=list(weights), weights=weights)
    findings = explain(objects, body)["findings"]

    small, large = math.tanh(1) - math.tanh(0.5), math.tanh(0.1) - math.tanh(0.25)
    assert findings["winner"] == {
        "host": "small",
        "score": pytest.approx(small),
        "evaluated": 4,
        "runner_up": "large",
        "gap": pytest.approx(small - large),
        "certainty": "medium",
    }
    assert tuple(findings["input"].values()) == ("down", "filtered", None, 3)
    assert findings["counterfactual"] == {"step": "kvm_prefer_smaller_hosts", "winner": "large"}
    assert findings["critical_share"] == "some"
    assert [(p["reason"], p["opposed"]) for p in findings["pairs"]] == [
        ("kvm_prefer_smaller_hosts", "kvm_binpack"),
        ("base", None),
    ]
    assert findings["negligible"] == ["kvm_instance_group_soft_affinity"]
    assert [tuple(one.values()) for one in findings["impacts"]] == [
        ("kvm_prefer_smaller_hosts", pytest.approx(math.tanh(1)), 0, True),
        ("kvm_binpack", pytest.approx(-math.tanh(0.5)), 0, False),
        ("filter_status_conditions", 0, 1, False),
        ("kvm_instance_group_soft_affinity", 0, 0, False),
    ]


@pytest.mark.parametrize(
    ("lead", "certainty", "reason"),
    [(0.5, "high", "base"), (0.2, "medium", "base"), (0.1, "low", "base"), (0.01, "low", "narrow")],
)
def test_when_the_input_decides(lead, certainty, reason):
    objects = [host("a"), host("b"), build.pipeline("p", gather=False)]
    body = request(pipeline="p", hosts=["a", "b"], weights={"a": 0, "b": lead})
    findings = explain(objects, body)["findings"]
    assert (findings["winner"]["certainty"], findings["pairs"][0]["reason"]) == (certainty, reason)
    assert (findings["critical_share"], findings["input"]["fate"]) == ("none", "confirmed")


def test_a_weigher_that_decides_a_close_race_is_not_called_idle():
    report = explain([host("a", used=(0, 1)), host("b")], request())
    assert "Without kvm_binpack, a would win." in report["reasons"]
    assert report["findings"]["winner"]["gap"] < 0.01
    assert "kvm_binpack" not in report["findings"]["negligible"]


def test_a_filter_that_only_shifts_the_scores_is_not_said_to_remove_the_runner_up():
    class Relative(Weigher):
        name = "relative"

        def weigh(self, run, survivors):
            return (survivors % 2 == len(survivors) % 2) * 1.0

    hosts = host("a"), host("b"), host("c", conditions=DOWN), host("d")
    pipeline = build.pipeline("p", ["filter_status_conditions"], ["relative"])
    reasons = explain([*hosts, pipeline], request(pipeline="p"), steps=[Relative])["reasons"]
    assert not any(text.startswith("Without filter") for text in reasons)
    assert any(text.startswith("a passes filter_status_conditions, but") for text in reasons)


def test_a_refusals_funnel_ends_with_the_filter_that_its_sentence_blames():
    report = explain([host("a", used=(0, 250)), host("theirs", spec=FOR_P2)], request(project="p1"))
    stages = [(one["topic"], one["removed"]["names"]) for one in report["findings"]["narrowing"]]
    assert stages == [("allowed projects", ["theirs"]), ("capacity", ["a"])]
    assert report["decision"]["cause"] == "filter_has_enough_capacity"


def test_a_demoted_favourite_and_a_lone_survivor():
    body = request(hosts=["a", "b"], weights={"a": 1, "b": 0})
    findings = explain([host("a", used=(0, 100)), host("b")], body)["findings"]
    assert tuple(findings["input"].values()) == ("a", "demoted", 2, 2)
    assert explain([host("a")], request())["findings"]["winner"]["certainty"] == "perfect"


def test_what_overrode_the_scores_is_named():
    hosts = [host("best"), host("worse", used=(0, 100))]
    held = explain([*hosts, build.hold("h", "worse", 4, 16, "vm")], request(), "best")
    assert held["findings"]["reordered_by"] == "hold"
    assert "already holds room there. No single multiplier" in held["why_not"]["text"]

    limited = explain(hosts, request(hosts=["worse"]), "best")
    assert limited["findings"]["reordered_by"] == "limit"
    assert limited["why_not"]["standing"] == "not_offered"

    forced = explain(hosts, request(hosts=["best", "worse"], forced=["worse"]), "best")
    assert forced["decision"]["ordered_by"] == "forced"
    assert "best was not judged. Placed vm on worse, because" in forced["why_not"]["text"]


def test_a_misspelt_host_gets_the_right_name():
    verdict = explain([host("node-17")], request(), "node17")["why_not"]
    assert verdict["text"] == "The inventory had no host node17. Did you mean node-17?"


@pytest.mark.parametrize(("words", "ending"), [("It is odd.", " It is odd."), (None, "")])
def test_a_weigher_may_add_a_sentence_and_may_fail_to(words, ending):
    class Odd(Weigher):
        name = "odd"

        def weigh(self, run, survivors):
            return survivors % 2

        def contrast(self, run, survivors, better, worse):
            return words.strip()

    core = Core(host("a"), host("b"), build.pipeline("p", weighers=["odd"]), steps=[Odd])
    assert core.ask(request(pipeline="p"))["explanation"].endswith(f"through odd.{ending}")


def test_a_fix_that_needs_other_hosts_from_nova_says_so():
    objects = [host("a", used=(64, 256)), host("b", zone="az-b")]
    assert ("zone", "Use zone az-b. Nova must then offer the host.") in fixes(
        objects, request(zone="az-a", hosts=["a"])
    )


def test_a_migration_is_not_fixed_by_staying():
    objects = [host("a", listed=["vm"]), host("b", used=(0, 250)), host("c")]
    body = request(intent="live_migration", ignore_hosts=["a", "c"])
    assert fixes(objects, body) == [
        ("constraint", "Drop c from ignore_hosts."),
        ("room", "Free 10 GiB on b, by moving VMs or reservations away."),
    ]
    assert fixes(objects[:1], body) == []


def ending(name, on, gib, seconds):
    return build.hold(name, on, 1, gib, name, endTime=rfc3339(START + seconds))


def test_a_wait_names_only_the_hold_that_is_in_the_way():
    holds = ending("tiny", "a", 1, 30), ending("large", "a", 250, 60), ending("far", "b", 1, 10)
    text = dict(fixes([host("a"), host("b", gib=8), *holds], request()))["wait"]
    assert text.startswith("Wait 60 s, until the room held for large runs out.")


def test_there_is_no_waiting_for_a_vm_that_nova_is_building():
    core = Core(host("a"))
    core.send(request("first", gib=250))

    def kinds():
        report = preview_report(core.state, read_request(request()), core.now, None)
        return [one["kind"] for one in report["fix"]["fixes"]]

    assert "wait" in kinds()
    core.event("hold.claimed", "first", host="a")
    assert "wait" not in kinds()


@pytest.mark.parametrize(
    ("fields", "runs_on", "text"),
    [
        ({"intent": "live_migration", "ignore_hosts": ["a"]}, "b", "It is running on b by now."),
        ({"intent": "live_migration", "ignore_hosts": ["a"]}, "a", None),
        ({"intent": "live_migration", "ignore_hosts": ["b"]}, None, None),
        ({"intent": "live_migration", "source_host": "a"}, "b", "It is running on b by now."),
        ({"intent": "evacuate"}, "b", "It is running on b by now."),
        ({"intent": "evacuate"}, None, None),
        ({"intent": "resize"}, None, None),
        ({"intent": "rebuild"}, None, None),
    ],
)
def test_a_refused_move_needs_a_fix_until_the_vm_has_moved(fields, runs_on, text):
    core, size = Core(host("a"), host("b")), {"vcpus": 2, "memory_mb": 1024}
    core.event("vm.running", "vm", host="a", **size)
    refused_at = core.now + 10
    core.now += 20
    if runs_on:
        core.event("vm.running", "vm", host=runs_on, **size)
    assert overtaken(core.state, read_request(request(**fields)), refused_at) == text


def test_two_mistakes_get_one_combined_fix():
    body = request(zone="az-x", specs={"trait:CUSTOM_X": "required"})
    assert fixes([host("a")], body) == [
        ("combined", "Drop the extra spec trait:CUSTOM_X=required, and use zone az-a.")
    ]


def test_a_flavor_of_another_kind_is_no_smaller_version():
    gpu = {"accel:device_profile": "gpu"}
    objects = [
        host("a", gib=64, traits=["COMPUTE_ACCELERATORS"]),
        build.flavor("plain", 4, 64),
        build.flavor("gpu", 4, 32, gpu),
    ]
    assert dict(fixes(objects, request(gib=128, specs=gpu)))["flavor"].startswith("Use gpu ")


def test_history_merges_stays_and_finds_loops():
    history = history_of([(0, "a"), (5, "a"), (7, None), (10, "b"), (40, "a")])
    assert history.stays == (Stay("a", 0, 2, 10), Stay("b", 10, 1, 30), Stay("a", 40, 1, 0))
    assert (history.loops, history.chain) == (["a"], "a -> b -> a")
    assert history_of([(0, "a"), (1, "a"), (2, "b")]).loops == []
