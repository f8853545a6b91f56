"""A capture's lines, replayed as they are, anonymised, and under other pipelines and fleets."""

import gzip
import json
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.engine.objects.free import free
from moorage.model.proposals import ReportCapacity
from moorage.model.resources import NOTHING
from moorage.reservations.capacity.records import group_records
from moorage.reservations.lifecycle.holds import hold_name
from moorage.services.replay.run import Decided, Replay
from moorage.services.replay.variant import Variant
from moorage.settings.scheduler import SchedulerSettings
from moorage.sources.stream import read_stream
from moorage.sources.traffic import open_traffic
from moorage.wire.capture.aliases import Aliases
from moorage.wire.capture.anonymise import Anonymiser
from moorage.wire.capture.lines import journal_line, start_lines
from tests.reservations import ledger
from tests.services.replay.day import Day
from tests.support import build
from tests.support.core import Core

DENSE = "kvm-dense-packing"


def essence(decision):
    fields = ("outcome", "hosts", "held", "explanation", "funnel", "warnings", "at", "message_id")
    return {field: decision[field] for field in fields}


def captured(tmp_path, core, *messages):
    lines = list(start_lines(core.state, (), core.now))
    for number, message in enumerate(messages):
        core.send(message, f"m{number}")
    lines += filter(None, map(journal_line, core.records))
    return build.write_stream(tmp_path / "capture.jsonl", lines)


@cache  # In random order, pytest would rebuild a module's fixture whenever its parameter changes.
def captured_day(seed):
    day = Day(seed).live(60)
    day.lines, day.decisions = day.capture(150)
    return day


@pytest.fixture(params=range(4))
def day(request):
    return captured_day(request.param)


@pytest.fixture
def capture(day, tmp_path):
    return build.write_stream(tmp_path / "capture.jsonl", day.lines)


def test_an_unchanged_capture_gives_every_decision_again(cli, day, capture):
    ran = cli("replay", capture, "--verify", "--strict", "--json")
    assert ran.status == 0
    assert list(map(essence, ran.decisions)) == list(map(essence, day.decisions))
    assert {one["outcome"] for one in day.decisions} >= {"placed", "rejected", "expired"}
    assert (ran.summary["recorded"], ran.summary["different"]) == (len(day.decisions), 0)


def test_an_unchanged_capture_ends_in_the_holders_state(day, capture):
    with open_traffic(capture) as traffic:
        replay = Replay(Variant(SchedulerSettings()), traffic.opening)
        for item in traffic.items:
            replay.feed(item)
    assert replay.state.by_kind == day.core.state.by_kind


def test_an_anonymised_capture_names_nothing_and_decides_alike(cli, day, tmp_path):
    path = build.write_stream(tmp_path / "a.jsonl", map(Anonymiser().line, day.lines))
    assert "secret" in json.dumps(day.lines)
    assert "secret" not in path.read_text()
    ran = cli("replay", path, "--verify", "--strict", "--json")
    assert ran.status == 0
    assert [one["funnel"] for one in ran.decisions] == [one["funnel"] for one in day.decisions]


def test_vms_that_go_elsewhere_take_room_once_and_only_there(day, capture):
    with open_traffic(capture) as traffic:
        replay = Replay(Variant(SchedulerSettings(), DENSE), traffic.opening)
        state, refused = replay.state, set()
        for item in traffic.items:
            result = replay.feed(item)
            if not isinstance(result, Decided):
                continue
            assert all(free(state, host).covers(NOTHING) for host in state.hosts.values())
            if result.decision.outcome == "no_host" and result.decision.request.intent == "create":
                refused.add(result.decision.instance)
    assert replay.measures.counts["different"] > 10
    expected = sum(size[0] for vm, (_, size) in day.running.items() if vm not in refused)
    assert sum(state.running(host).cpu for host in state.hosts.values()) == expected


def test_verify_fails_when_a_decision_differs(cli, capture):
    ran = cli("replay", capture, "--verify", "--pipeline", DENSE)
    assert ran.status == 1
    assert "recorded placed, secret-rack" in ran.out


def test_other_commands_see_only_the_messages(day, capture):
    lines = list(read_stream(capture))
    readable = [one for one in day.decisions if one["outcome"] != "rejected"]
    assert [line.kind for line in lines].count("request") == len(readable)
    assert not any("object" in line.body for line in lines)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_capture_that_is_cut_off_gives_all_before_the_cut(cli, tmp_path, pack):
    lines, decisions = Day(9).capture(60)
    last = max(number for number, line in enumerate(lines) if "decision" in line)
    data = build.write_stream(tmp_path / "whole", lines[: last + 1]).read_bytes()
    (tmp_path / "cut").write_bytes(pack(data[:-20]).removesuffix(pack(data[:-20])[-8:]))
    ran = cli("replay", tmp_path / "cut", "--json")
    assert ran.status == 0
    assert list(map(essence, ran.decisions)) == list(map(essence, decisions[:-1]))
    assert f"cut:{last + 1}: " in ran.err
    assert cli("replay", tmp_path / "cut", "--strict").status == 2


def test_a_later_format_and_joined_captures_are_refused(cli, tmp_path):
    path = captured(tmp_path, Core(build.host("a")), build.request())
    text = path.read_text()
    path.write_text(text + text)
    assert "another capture starts" in cli("replay", path).err
    path.write_text(text.replace('"version": 1', '"version": 3', 1))
    ran = cli("replay", path)
    assert (ran.status, "upgrade Moorage" in ran.err) == (2, True)


def test_a_fleet_adds_and_resizes_hosts_and_keeps_what_ran(cli, tmp_path):
    core = Core(build.host("a", 8, 32, used=(6, 8)), build.host("b", 1, 1))
    requests = [build.nova_request(f"vm-{n}", 4, 8, hosts=["a"]) for n in range(3)]
    path = captured(tmp_path, core, *requests)
    assert build.SECRET not in path.read_text()
    assert cli("replay", path, "--json").summary["no_host"] == 3
    fleet = build.write_fleet(tmp_path / "f.json", [build.host("a", 10, 32), build.host("c", 4, 8)])
    ran = cli("replay", path, "--fleet", fleet, "--json")
    assert sorted(str(one["host"]) for one in ran.decisions) == ["None", "a", "c"]
    assert "lacks 1 host of the capture (b)" in ran.err


def test_given_pipelines_and_settings_override_the_captured_ones(cli, tmp_path):
    core = Core(build.host("a"), build.host("b", used=(8, 64)), hold_candidates=2)
    path = captured(tmp_path, core, build.request())
    assert cli("replay", path, "--json").decisions[0]["held"] in (["a", "b"], ["b", "a"])
    packing = [build.step("kvm_binpack", resourceWeights={"memory": 1.0})]
    own = build.pipeline("kvm-general-purpose-load-balancing", weighers=packing)
    pipelines = build.write_fleet(tmp_path / "p.json", [own])
    ran = cli("replay", path, "--pipelines", pipelines, "--hold-candidates", 1, "--json")
    assert ran.decisions[0]["held"] == ["b"]


def test_anonymising_keeps_the_rules_that_go_by_name(cli, tmp_path):
    own = build.pipeline(
        "own",
        [
            build.step("filter_exclude_hosts", excludedHosts=["secret-a"]),
            build.step(
                "filter_external_customer",
                domainNamePrefixes=["iaas-"],
                ignoredDomainNames=["iaas-secret2"],
            ),
            build.step("filter_quota_enforcement", enforce=True),
            "filter_allowed_projects",
            "filter_has_enough_capacity",
        ],
    )
    quota = {"projectID": "secret-q", "projectName": "secret", "availabilityZone": "az-a"}
    core = Core(
        own,
        build.host("secret-a"),
        build.host("secret-b", traits=["CUSTOM_EXTERNAL_CUSTOMER_EXCLUSIVE"]),
        build.host("secret-c", spec={"allowedProjects": ["secret-p"]}),
        build.slot(
            "secret-slot", "secret-c", 64, 256, project="secret-p", pending={"secret": (1, 1)}
        ),
        build.failover("secret-cover", "secret-b", 1, 1, protects=["secret-vm"]),
        build.knowledge(
            "noise", [{"Project": "secret-p", "ComputeHost": "secret-a", "by": {"secret": 1}}]
        ),
        build.obj(
            "ProjectQuota", "quota-secret-q-az-a", quota | {"quota": {"hw_version_v1_cores": 1}}
        ),
    )
    common = {"pipeline": "own", "zone": "az-a", "specs": {"quota:hw_version": "v1"}}
    path = captured(
        tmp_path,
        core,
        build.request("secret-1", project="secret-p", domain_name="iaas-secret1", **common),
        build.request("secret-2", project="secret-p", domain_name="iaas-secret2", **common),
        build.request("secret-3", project="secret-q", **common),
        {"type": "ledger.reviewed", "projects": ["secret-p"], "instances": ["secret-1"]},
    )
    lines = map(json.loads, path.read_text().splitlines())
    anonymous = build.write_stream(tmp_path / "a.jsonl", map(Anonymiser().line, lines))
    assert "secret" not in anonymous.read_text()
    ran = cli("replay", anonymous, "--verify", "--strict", "--json")
    assert (ran.status, [len(one["hosts"]) for one in ran.decisions]) == (0, [1, 2, 0])


@pytest.mark.parametrize("anonymise", [False, True])
def test_commitments_quota_and_failover_cover_replay_too(cli, tmp_path, anonymise):
    hosts = [build.host(f"secret-{name}") for name in "abcd"]
    bought = ledger.commitment(128, "secret-1", projectID="secret-p")
    core = ledger.Ledger(*hosts, *ledger.FLAVORS, bought, ledger.quota("secret-p", cores=999))
    lines = list(start_lines(core.state, (), core.now))
    core.settle()
    core.send(ledger.batch(ledger.terms(192, "secret-2", projectID="secret-q")), "m1")
    for number in range(18):
        core.boot(f"secret-vm{number}", 64, project=f"secret-{'pqr'[number % 3]}")
        core.now += 1
        if number == 2:
            assert core.cover().proposals
        if number == 9:
            core.send(ledger.batch(deleted=["secret-2"]), "m2")
            core.propose(ReportCapacity(core.now, tuple(group_records(core.state, core.now))))
    lines += filter(None, map(journal_line, core.records))
    path = build.write_stream(tmp_path / "c", map(Anonymiser().line, lines) if anonymise else lines)
    assert ("secret" in path.read_text()) != anonymise
    ran = cli("replay", path, "--verify", "--strict", "--json")
    assert (ran.status, ran.summary["recorded"], ran.summary["no_host"] > 0) == (0, 18, True)


def test_an_anonymised_deletion_by_name_still_finds_its_hold(cli, tmp_path):
    hold = {"kind": "Reservation", "metadata": {"name": hold_name("x", "a")}}
    messages = [build.request("x"), {"type": "object.deleted", "object": hold}, build.request("y")]
    lines = captured(tmp_path, Core(build.host("a", 4, 16)), *messages).read_text().splitlines()
    path = build.write_stream(tmp_path / "a.jsonl", map(Anonymiser().line, map(json.loads, lines)))
    assert cli("replay", path, "--json").summary["placed"] == 2


@given(st.lists(st.text("ab-1", min_size=1, max_size=4), max_size=40))
def test_host_aliases_sort_as_the_names_do_in_any_order_of_arrival(names):
    aliases = Aliases()
    first = {name: aliases.host(name) for name in names}
    assert [aliases.host(name) for name in sorted(first)] == sorted(set(first.values()))
