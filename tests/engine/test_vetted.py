"""What Moorage refuses, and in what order it answers, when Nova has vetted the offered hosts."""

import json
import random

import pytest

from moorage.core.decide import decide, evaluate
from moorage.engine.filters.capacity import HasEnoughCapacity
from moorage.model.resources import NOTHING
from moorage.wire.inbound import decode, read_request
from moorage.wire.requests.short import dump_request
from tests.support.build import failover, host, nova_request, pipeline, request, slot, step
from tests.support.core import LIVE, START, Core

FULL = {"used": (64, 256)}


def vetted(instance="vm", cpu=4, gib=16, *, free, free_cpus=None, at=START, **fields):
    """`free` maps the offered hosts to the GiB that Placement has free, or to None for the hook."""
    cpus = free_cpus or dict.fromkeys(free, 64)
    figures = {name: [cpus[name], left * 1024] for name, left in free.items() if left is not None}
    facts = {"checked_at": at, "free": figures} if figures else None
    options = {"vetted": True}
    return request(instance, cpu, gib, hosts=list(free), options=options, nova=facts, **fields)


def doubted(core, body):
    return decide(core.state, decode("request", json.dumps(body).encode()), core.now).doubted


DISABLED = {"conditions": [{"type": "HypervisorDisabled", "status": "True"}]}
TENANT = {"aggregates": [{"uuid": "x", "metadata": {"filter_tenant_id": "other"}}]}


@pytest.mark.parametrize(
    ("stale", "fields", "objection"),
    [
        (FULL, {}, "it is 4 vCPUs and 16 GiB short"),
        (DISABLED, {}, "HypervisorDisabled"),
        ({"zone": "az-b"}, {"zone": "az-a"}, "it is in zone az-b"),
        (TENANT, {"project": "p1"}, "its aggregates keep it"),
        ({}, {"specs": {"trait:CUSTOM_X": "required"}}, "it lacks trait CUSTOM_X"),
        ({"traits": ["CUSTOM_Y"]}, {"specs": {"trait:CUSTOM_Y": "forbidden"}}, "forbidden trait"),
        ({}, {"destination": {"aggregates": ["y"]}}, "not in aggregate y"),
        ({"capacity": {}}, {}, "does not report"),
    ],
)
def test_what_nova_has_checked_makes_a_host_a_last_resort_and_no_less(stale, fields, objection):
    good = host("b", used=(32, 128), traits=["CUSTOM_X"], aggregates=[{"uuid": "y"}])
    core = Core(host("a", **stale), good)
    alone = vetted(free={"a": 256}, **fields)

    assert core.ask(alone | {"options": {}})["outcome"] == "no_host"
    assert core.ask(vetted(free={"a": 256, "b": 128}, **fields))["hosts"] == ["b", "a"]
    decision = core.send(alone)
    assert decision["held"] == ["a"]
    assert "a is taken on Nova's word" in decision["warnings"][-1]
    assert objection in decision["warnings"][-1]


def test_a_host_that_we_have_yet_to_read_is_used_unless_it_may_be_another_scopes():
    body = vetted(free={"a": 16, "new": 256})
    core = Core(host("a", used=(0, 240)))
    assert core.send(body)["hosts"] == ["a", "new"]
    assert core.send(body | {"instance": "second"})["held"] == ["new"]

    scoped = Core(host("a"), host_selector={"topology.kubernetes.io/zone": "az-a"})
    assert scoped.send(body)["hosts"] == ["a"]


@pytest.mark.parametrize(
    ("fleet", "filters"),
    [
        ({"conditions": [{"type": "Terminating", "status": "True"}]}, ["filter_status_conditions"]),
        ({"spec": {"allowedProjects": ["other"]}}, ["filter_allowed_projects"]),
        ({}, [step("filter_exclude_hosts", excludedHosts=["a"])]),
        (TENANT, [step("filter_aggregate_metadata", overruleNova=True)]),
    ],
)
def test_the_operators_own_rules_still_refuse(fleet, filters):
    core = Core(host("a", **fleet), pipeline("own", filters))
    assert core.send(vetted(free={"a": 256}, project="p1", pipeline="own"))["outcome"] == "no_host"


def test_a_hold_counts_against_placements_figures_until_those_include_its_claim():
    core = Core(host("a", **FULL))
    core.send(vetted("first", 4, 128, free={"a": 256}))
    assert core.ask(vetted("second", 4, 129, free={"a": 256}))["outcome"] == "no_host"

    core.event("hold.claimed", "first", host="a", at=START + 1)
    assert core.ask(vetted("second", 4, 129, free={"a": 256}))["outcome"] == "no_host"
    assert core.send(vetted("second", 4, 128, free={"a": 128}, at=START + 2))["held"] == ["a"]


def test_a_vm_that_came_after_nova_looked_counts_too():
    core = Core(host("a"))
    core.now += 1
    core.event("vm.landed", "first", host="a", vcpus=4, memory_mb=256 * 1024)

    assert core.ask(vetted(free={"a": 256}))["outcome"] == "no_host"
    assert core.ask(vetted(free={"a": 256}, at=core.now))["outcome"] == "placed"


@pytest.mark.parametrize(
    ("used", "free", "outcome", "reread"),
    [
        (176, 80, "placed", False),
        (192, 64, "no_host", False),  # The figures agree, so reading again would not help.
        (192, 80, "placed", False),
        (192, 79, "no_host", True),
        (192, None, "no_host", True),
        (0, 64, "no_host", False),  # Placement knows of VMs that we have yet to see.
    ],
)
def test_reserved_room_counts_against_placements_figures_too(used, free, outcome, reread):
    core = Core(host("a", used=(0, used)), failover("spare", "a", 4, 64))
    body = vetted(free={"a": free})

    assert doubted(core, body) == ("a",) * reread
    assert core.send(body)["outcome"] == outcome


@pytest.mark.parametrize(
    ("free", "project", "outcome"),
    [
        (64, "other", "no_host"),
        (None, "other", "no_host"),
        (80, "other", "placed"),
        (64, "p1", "placed"),
    ],
)
def test_room_that_may_have_just_come_free_in_a_slot_is_kept_for_its_project(
    free, project, outcome
):
    used_up = slot("s", "a", 4, 64, confirmed={"gone": (4, 64)})
    core = Core(host("a", used=(4, 256), vms=["gone"]), used_up)
    body = vetted(free={"a": free}, project=project, specs={"moorage:hw_version": "v1"})

    assert doubted(core, body) == ("a",) * (outcome == "no_host")
    assert core.send(body)["outcome"] == outcome


def test_a_request_with_other_hosts_waits_only_for_a_hold_that_has_lasted():
    core = Core(host("a"), host("b", used=(0, 1)))
    core.send(vetted("first", 4, 256, free={"a": 256}))
    body = vetted(free={"a": 256, "b": 255})

    assert doubted(core, body) == ()
    assert doubted(core, body | {"num_instances": 2}) == ("a",)
    core.now += 2
    assert doubted(core, body) == ("a",)


def test_the_columns_agree_with_the_rule_for_each_host():
    draw = random.Random(14)
    names = [f"h{number}" for number in range(12)]
    seen = set()
    for _ in range(40):
        fleet = [
            host(name, 16, 64, used=(draw.randint(0, 18), 8 * draw.randint(0, 9))) for name in names
        ]
        fleet += [failover(name, name, 2, draw.choice([0, 16])) for name in draw.sample(names, 4)]
        for name in draw.sample(names, 4):
            inside = {f"in-{name}": (2, draw.choice([8, 16]))}
            fleet.append(slot(f"slot-{name}", name, 2, 16, confirmed=inside))
        core = Core(*fleet)
        for number in range(8):
            free = {name: draw.choice([16, 32, 64, None]) for name in draw.sample(names, 8)}
            project, specs = draw.choice(["p1", "p2"]), {"moorage:hw_version": "v1"}
            body = vetted(f"vm{number}", free=free, project=project, specs=specs)
            evaluation = evaluate(core.state, read_request(body), core.now).evaluation
            [(capacity, keeps)] = [
                one[:2] for one in evaluation.filtered if isinstance(one.filter, HasEnoughCapacity)
            ]
            for name, kept in zip(evaluation.run.candidates.names, keeps, strict=True):
                assert kept == (capacity.shortfall(evaluation.run, name) == NOTHING)
                seen.add((name in free, bool(kept)))
            assert core.send(body)["outcome"] in {"placed", "no_host"}  # The commit agrees too.
    assert len(seen) == 4


def member(on, *, arriving):
    spec = {"host": on, "group": "g", "resources": {"cpu": 1, "memory": "1Gi"}}
    status = {"arriving": arriving}
    return {"kind": "VirtualMachine", "metadata": {"name": "m"}, "spec": spec, "status": status}


@pytest.mark.parametrize(
    ("policy", "on", "arriving", "hosts"),
    [
        ("anti-affinity", "a", True, ["b"]),
        ("anti-affinity", "a", False, ["b", "a"]),
        ("affinity", "b", True, ["b"]),
        ("affinity", "b", False, ["b", "a"]),
    ],
)
def test_only_a_member_on_its_way_rules_a_host_out(policy, on, arriving, hosts):
    core = Core(source=LIVE)
    fleet = [host(name, listed=["m"] * (name == on)) for name in "ab"]
    core.observe(*fleet, member(on, arriving=arriving))
    body = vetted(free={"a": 256, "b": 256}, group={"id": "g", "policy": policy, "hosts": []})

    assert core.ask(body)["hosts"] == hosts
    assert doubted(core, body) == (on,) * arriving


@pytest.mark.parametrize(
    ("weights", "order"),
    [
        ({"a": -999_999.0, "b": 1.0, "c": 2.0}, "bca"),
        ({"a": -1e6, "b": -5e5, "c": 0.0}, "cba"),  # Fewer failed builds go first.
        ({"a": 3.0, "b": 1e6, "c": 1e6 + 2}, "bca"),  # b and c are in the VM's cell.
        ({"a": -9.0, "b": 1.0, "c": 900.0}, "abc"),
    ],
)
def test_novas_vetoes_outrank_the_pipeline_and_its_ordinary_weights_do_not(weights, order):
    core = Core(*(host(name, used=(0, 64 * number)) for number, name in enumerate("abc")))

    decision = core.send(nova_request(hosts=weights))

    assert (decision["hosts"], decision["held"]) == (list(order), [order[0]])
    assert ("Nova weighs a down" in decision["explanation"]) == (order != "abc")


@pytest.mark.parametrize(
    ("specs", "size"),
    [
        ({"resources:VCPU": "2"}, "2 vCPUs and 16 GiB"),
        ({"resources:VCPU": "1", "resources:PCPU": "2"}, "3 vCPUs and 16 GiB"),
        ({"resources1:VCPU": "2", "resources_b:MEMORY_MB": "1024"}, "2 vCPUs and 1 GiB"),
        ({"resources:VCPU": "0", "resources:MEMORY_MB": "x"}, "0 vCPUs and 16 GiB"),
    ],
)
def test_resources_specs_replace_the_flavors_figures(specs, size):
    assert f"({size})" in Core(host("a")).send(request(cpu=40, specs=specs))["explanation"]


def test_a_refusal_says_when_placements_answer_may_have_been_cut_short():
    fleet = [host(f"h{number}") for number in range(1_001)]
    core = Core(*fleet, failover("spare", "h0", 64, 256))

    by_hook = core.ask(nova_request(hosts=["h0"]))["explanation"]
    assert "If Placement stopped at its limit of candidates, raise [scheduler]" in by_hook
    assert "max_placement_results" not in core.ask(vetted(free={"h0": 256}))["explanation"]


def test_what_the_shim_adds_survives_the_journal():
    removal = {"step": "placement", "message": "it is disabled", "hosts": ["a"]}
    facts = {"checked_at": 1.5, "free": {"a": [1, -2]}, "limit_reached": 5}
    facts["refusal"] = {"stage": "filters", "message": "Oh.", "removals": [removal]}
    read = read_request(
        nova_request(hosts=["a"], body={"nova": facts, "options": {"vetted": True}})
    )

    assert (read.vetted, read.batch_size, read.nova.refusal.stage) == (True, 3, "filters")
    assert read_request(json.loads(json.dumps(dump_request(read)))) == read
