"""Vetted requests on hosts with providers, whose inventory is behind Placement's figures."""

import random

from moorage.core.explain.analysis import analyse
from moorage.core.explain.fixes import find_fixes
from moorage.core.explain.trial import retry
from moorage.wire.inbound import read_request
from tests.engine.test_vetted import vetted
from tests.support.build import cell, described, failover, gpu, topology
from tests.support.core import Core

SPECS = [
    {},
    {},
    {"hw:cpu_policy": "dedicated"},
    {"resources:VGPU": "1"},
    {"hw:mem_page_size": "large"},
]


def test_a_refusal_names_the_shared_cpus_when_nova_has_overruled_the_size():
    core = Core(*described("a", 16, 32, used=(12, 8), stock={"PCPU": (8, 8)}))
    asked = {"gib": 8, "free": {"a": 16}, "free_cpus": {"a": 16}}
    assert core.send(vetted("first", **asked))["held"] == ["a"]

    refusal, _ = retry(core.state, read_request(vetted("second", **asked)), core.now)

    assert "Closest: a has 0 free vCPUs, and the VM needs 4" in refusal.explanation
    assert refusal.doubted == ("a",)  # So the leader reads the host again before it answers.


def random_host(draw, name):
    pinned, used = draw.choice([0, 8]), (draw.choice([0, 8, 12, 16]), draw.choice([0, 16, 24, 32]))
    stock = {"DISK_GB": (100, draw.choice([0, 60, 100]))}
    stock |= {"PCPU": (pinned, draw.choice([0, 4, 8]))} if pinned else {}
    parts = described(name, 16, 32, used=used, stock=stock)
    extras = [
        gpu(name, vgpus=(2, draw.randint(0, 2))),
        failover(f"kept-on-{name}", name, 2, 8),
        topology(name, [cell(0, dedicated=pinned, huge=16, huge_used=draw.choice([0, 8, 16]))]),
    ]
    return parts + [one for one in extras if draw.random() < 0.4]


def test_every_request_is_decided_and_can_be_explained():
    draw, outcomes = random.Random(16), set()
    for _ in range(60):
        names = [f"h{number}" for number in range(draw.randint(1, 3))]
        core = Core(*(part for name in names for part in random_host(draw, name)))
        for number in range(5):
            offered = draw.sample(names, draw.randint(1, len(names)))
            cpus, free = {}, {}
            for name in offered:
                cpus[name], free[name] = draw.choice([4, 8, 24]), draw.choice([8, 16, 32])
            body = vetted(f"vm{number}", gib=8, free=free, free_cpus=cpus, specs=draw.choice(SPECS))
            body["flavor"]["root_gb"] = draw.choice([0, 40])

            _, trial = retry(core.state, read_request(body), core.now)
            assert all(verdict.text for verdict in analyse(trial).hosts)
            explained, _ = find_fixes(core.state, read_request(body), core.now)
            decision = core.send(body)

            assert decision["outcome"] == explained.outcome.value
            outcomes.add(decision["outcome"])
    assert outcomes == {"placed", "no_host"}
