"""Whatever an explanation says is checked by asking the scheduler itself."""

import math
import re
from collections import Counter
from dataclasses import asdict
from fractions import Fraction

import pytest

from moorage.core.explain.fixes import find_fixes
from moorage.core.explain.trial import retry
from moorage.core.explain.why_not import why_not
from moorage.model.resources import GIB, MIB
from moorage.services.explain.reports import later_fix_report
from moorage.wire.inbound import read_request
from moorage.wire.requests.short import dump_request
from tests.core.explain.clouds import FILTERS, FLAVORS, WEIGHERS, cases, close_races, crowded
from tests.support import build
from tests.support.core import Core

CAPACITY = "filter_has_enough_capacity"


@pytest.fixture(scope="module")
def reports():
    return [(case, case.report()) for case in cases()]


@pytest.fixture(scope="module")
def verdicts():
    found = []
    for case in cases()[:100]:
        _, trial = retry(case.core.state, read_request(case.body), case.core.now)
        found += [(case, asdict(why_not(trial, host))) for host in case.core.state.hosts]
    return found


def refused(reports):
    return [(case, report) for case, report in reports if not report["decision"]["host"]]


def test_counts_add_up(reports):
    for case, report in reports:
        findings, answer = report["findings"], case.ask_uncut()
        left = findings["candidates"]
        for stage, recorded in zip(findings["funnel"], answer["funnel"], strict=True):
            left -= stage["removed"]["count"]
            assert (stage["step"], stage["removed"]["count"]) == tuple(recorded.values())
            assert stage["left"] == left
            if stage["step"] in FILTERS:
                removed = [h for h, step in answer["removed_by"].items() if step == stage["step"]]
                assert stage["removed"]["names"] == sorted(removed)[:10]
        assert left == findings["survivors"]["count"] == len(answer["hosts"])


def test_a_refusal_accounts_for_hosts_that_its_cause_really_removes(reports):
    causes = Counter()
    for case, report in refused(reports):
        decision = report["decision"]
        causes[decision["cause"]] += 1
        others = re.findall(r"(\d+) by [a-z]", decision["explanation"])
        blamed = len(case.body.get("hosts") or case.core.state.hosts) - sum(map(int, others))
        objected = [
            host
            for host in report["findings"]["hosts"]
            if decision["cause"] in {one["step"] for one in host["objections"]}
        ]
        assert 1 <= blamed <= len(objected)
    assert causes.keys() >= {CAPACITY, "filter_correct_az", "filter_has_requested_traits"}


def test_the_closest_host_takes_the_vm_once_it_has_what_the_sentence_says(reports):
    checked = 0
    for case, report in refused(reports):
        if found := re.search(r"Closest: (\w+), (.*?) short", report["decision"]["explanation"]):
            host, text = found.groups()
            amounts = {
                unit: Fraction(n) for n, unit in re.findall(r"([\d.]+) (vCPU|GiB|MiB)", text)
            }
            memory = amounts.get("GiB", 0) * GIB + amounts.get("MiB", 0) * MIB
            assert case.ask(case.grown(host, amounts.get("vCPU", 0), memory))["host"] == host
            checked += 1
    assert checked > 30


def test_the_closest_host_takes_the_vm_once_it_is_empty(reports):
    checked = 0
    for case, report in refused(reports):
        if found := re.search(r"Closest: (\w+)", report["decision"]["explanation"]):
            assert case.ask_emptied(found[1])["host"] == found[1], case.body
            checked += 1
    assert checked > 30


def test_too_small_even_when_empty_is_said_only_if_no_empty_host_would_do(reports):
    checked = 0
    for case, report in refused(reports):
        if "even when empty" in report["decision"]["explanation"]:
            assert not any(case.ask_emptied(host)["host"] for host in case.core.state.hosts)
            checked += 1
    assert checked > 1


def test_the_sentence_and_the_funnel_of_a_refusal_tell_one_story(reports):
    reordered = 0
    for _, report in refused(reports):
        decision, findings = report["decision"], report["findings"]
        *others, last = (one for one in findings["narrowing"] if one["removed"]["count"])
        assert (last["step"], last["left"]) == (decision["cause"], 0)
        said = re.findall(r"(\d+) by ([a-z -]+)", decision["explanation"])
        filters = [one for one in others if one["step"] in FILTERS]
        assert said == [(str(one["removed"]["count"]), one["topic"]) for one in filters]
        emptying = next(one for one in findings["funnel"] if not one["left"])
        reordered += emptying["step"] != last["step"]
    assert reordered > 10


def test_no_host_in_the_zone_means_not_even_an_unsuitable_one(reports):
    checked = 0
    for case, report in refused(reports):
        if found := re.match(r"No host( in \S+)? has .* free", report["decision"]["explanation"]):
            for host in report["findings"]["hosts"]:
                steps = {one["step"] for one in host["objections"]}
                assert CAPACITY in steps or (found[1] and "filter_correct_az" in steps), case.body
            checked += 1
    assert checked > 10


def test_the_stated_shortfall_is_enough_and_no_less_would_do(verdicts):
    def passes(case, host, vcpus, memory_mb):
        only_capacity = {**case.body, "pipeline": "room", "hosts": [], "weights": {}}
        grown = case.grown(host, vcpus, memory_mb * MIB)
        room = build.pipeline("room", [CAPACITY])
        return host not in case.ask(grown, room, body=only_capacity)["removed_by"]

    checked = 0
    for case, verdict in verdicts:
        for one in verdict["objections"]:
            if one["step"] == CAPACITY:
                host, vcpus, memory = verdict["host"], one["short_vcpus"], one["short_memory_mb"]
                assert passes(case, host, Fraction(vcpus), memory)
                assert not (vcpus and passes(case, host, Fraction(vcpus) - Fraction(1, 4), memory))
                assert not (memory and passes(case, host, Fraction(vcpus), memory - 1))
                checked += 1
    assert checked > 100


def test_every_host_has_an_answer_that_agrees_with_the_decision(verdicts):
    for case, verdict in verdicts:
        answer, host = case.ask_uncut(), verdict["host"]
        if host in answer["hosts"]:
            assert verdict["rank"] == answer["hosts"].index(host) + 1
            parts = [one["value"] for one in verdict["contributions"]]
            assert verdict["base"] + sum(parts) == pytest.approx(answer["scores"][host])
        elif host in answer["removed_by"]:
            steps = [one["step"] for one in verdict["objections"]]
            assert steps[0] == answer["removed_by"][host]
            # Each objection is the one that remains once those before it are out of the way.
            assert case.ask_varied(steps[0])["removed_by"].get(host) == [*steps, None][1]
        else:
            assert host not in case.body["hosts"]
    standings = {verdict["standing"] for _, verdict in verdicts}
    assert standings == {"chosen", "outranked", "removed", "not_offered", "not_considered"}


def test_a_host_wins_at_the_named_multiplier_and_at_none_where_none_is_named(verdicts):
    named = 0
    for case, verdict in verdicts:
        for one in verdict["contributions"] if verdict["standing"] == "outranked" else ():

            def wins(multiplier, case=case, one=one, host=verdict["host"]):
                return case.ask_varied(**{one["weigher"]: multiplier})["host"] == host

            if one["wins_at"] is not None:
                named += 1
                assert wins(one["wins_at"])
                step = math.copysign(0.0101, one["multiplier"] - one["wins_at"])
                assert case.body.get("intent") or not wins(one["wins_at"] + step)
            elif not case.body.get("intent"):
                assert not any(map(wins, (-100.0, -1.7, -0.1, 0.1, 1.7, 100.0)))
    assert named > 25


def test_the_critical_steps_are_exactly_those_that_change_the_winner(reports):
    counterfactuals = 0
    for case, report in reports[:100]:
        findings, winner = report["findings"], report["decision"]["host"]
        without = {step: case.ask_varied(step)["host"] for step in FILTERS}
        without |= {step: case.ask_varied(**{step: 0.0})["host"] for step in WEIGHERS}
        changing = [{"step": s, "winner": host} for s, host in without.items() if host != winner]
        assert findings["critical"] == changing
        first_weigher = next((one for one in changing if one["step"] in WEIGHERS), None)
        assert findings["counterfactual"] == first_weigher
        counterfactuals += first_weigher is not None
    assert counterfactuals > 5


def test_no_step_is_said_both_to_decide_and_to_have_no_effect(reports):
    checked = 0
    for report in [report for _, report in reports] + [case.report() for case in close_races()]:
        text = " ".join([report["decision"]["explanation"], *report["reasons"]])
        if idle := re.search(r"next to no effect among the best: ([^.]+)", text):
            rest = text.replace(idle[0], "")
            deciding = re.findall(r"(?:Without|mostly through|:) (kvm_\w+)(?:,|\.| gives)", rest)
            assert set(deciding).isdisjoint(idle[1].split(", ")), text
            checked += bool(deciding)
    assert checked > 20


def test_a_filter_is_credited_only_against_a_host_that_it_removes(reports):
    checked = Counter()
    for case, report in reports:
        text = " ".join(report["reasons"])
        direct = re.findall(r"Without (filter_\w+), (\w+) would win", text)
        indirect = [(step, host) for host, step in re.findall(r"(\w+) passes (filter_\w+)", text)]
        for step, host in direct + indirect:
            objections = {one["step"] for one in case.report(host)["why_not"]["objections"]}
            assert (step in objections) == ((step, host) in direct), text
            assert case.ask_varied(step)["host"] == host
            checked[step in objections] += 1
    assert (checked[True] > 20, checked[False] > 1) == (True, True)


def test_every_fix_places_and_finding_them_changes_nothing(reports):
    kinds = Counter()
    for case, _ in refused(reports):
        before = list(case.core.state)
        _, fixes = find_fixes(case.core.state, read_request(case.body), case.core.now)
        assert list(case.core.state) == before
        for fix in fixes:
            changed = fix.changes
            answer = case.ask(*changed, body=dump_request(fix.request), later=fix.wait_seconds)
            assert (answer["outcome"], answer["host"]) == ("placed", fix.host), fix.text
            kinds[fix.kind] += 1
    expected = {"zone", "flavor", "size", "constraint", "wait", "room", "repair", "combined"}
    assert kinds.keys() == expected


def test_no_larger_flavor_and_no_shorter_wait_would_do(reports):
    checked = Counter()
    for case, report in refused(reports):
        for fix in report["fix"]["fixes"]:
            checked[fix["kind"]] += 1
            if fix["kind"] == "wait":
                assert case.ask(later=fix["wait_seconds"] - 0.01)["host"] is None
            elif fix["kind"] == "flavor":
                flavor = fix["request"]["flavor"]
                for vcpus, gib in FLAVORS.values():
                    if flavor["vcpus"] < vcpus <= case.body["flavor"]["vcpus"]:
                        larger = flavor | {"vcpus": vcpus, "memory_mb": gib * 1024}
                        assert case.ask(body=fix["request"] | {"flavor": larger})["host"] is None
    assert min(checked["wait"], checked["flavor"]) > 3


@pytest.mark.parametrize("intent", ["live_migration", "evacuate", "resize"])
def test_no_fix_keeps_a_vm_on_the_host_that_it_is_to_leave(intent):
    loosened = 0
    for case in cases()[:120]:
        moving = case.moving(intent)
        request = read_request(moving.body)
        for fix in find_fixes(case.core.state, request, case.core.now)[1]:
            assert fix.host != "h0", fix.text
            assert "h0" in fix.request.ignore_hosts, fix.text
            assert (fix.request.zone, fix.request.group) == (request.zone, request.group), fix.text
            assert intent == "resize" or fix.request.flavor == request.flavor, fix.text
            loosened += fix.request.ignore_hosts != request.ignore_hosts
    assert loosened > 1


def test_a_wait_is_for_the_holds_that_are_in_the_way_and_for_no_other(reports):
    checked = 0
    for case, report in refused(reports + [(case, case.report()) for case in crowded()]):
        for fix in (one for one in report["fix"]["fixes"] if one["kind"] == "wait"):
            vms = re.search(r"room held for (.*) runs out", fix["text"])[1].split(", ")
            holds = [h for vm in vms for h in case.core.state.index.holds_of[vm].values()]
            assert case.ask(gone=holds)["host"], fix["text"]
            for kept in holds:
                assert not case.ask(gone=[one for one in holds if one is not kept])["host"], vms
            checked += 1
    assert checked > 20


def test_a_refused_vm_that_runs_by_now_gets_no_fix(reports):
    fixable = [
        (case, fix["host"])
        for case, report in refused(reports)
        for fix in report["fix"]["fixes"][:1]
        if fix["host"] not in case.body.get("ignore_hosts", ())
    ]
    assert len(fixable) > 40
    for case, host in fixable[:40]:
        core, request = Core(*case.core.state), read_request(case.body)
        core.send(case.body)
        refusal = core.records[0]

        def fixes(core=core, request=request, refusal=refusal):
            report = later_fix_report(core.state, request, refusal, core.now, is_deleted=False)
            return report["needless"], bool(report["fixes"])

        assert fixes() == (None, True)
        core.now += 1
        core.event("vm.running", "vm", host=host, vcpus=2, memory_mb=1024)
        assert fixes() == (f"It is running on {host} by now.", False), case.body
