"""Captures and replays with volumes, shares, pods and machines in them."""

import pytest

from moorage.model.domain import DOMAINS
from moorage.wire.capture.anonymise import Anonymiser
from moorage.wire.capture.lines import journal_line, start_lines
from tests.support import build
from tests.support.cluster import (
    affinity,
    for_machine,
    for_pod,
    node,
    pod,
    pod_affinity,
    pool,
    requirement,
)
from tests.support.core import Core

POOLS = {"secret@a#secret-1": 0.2, "secret@b#secret-2": 0.0}
LABELS = {"secret/app": "secret-db"}
SECRETLY = {"namespace": "secret-shop"}
FLEET = (
    node("secret-a", labels={"secret/rack": "secret-7", "secret/cores": "16"}),
    node("secret-b", labels={"secret/rack": "secret-8"}, taints=["secret=secret:NoSchedule"]),
    node("secret-c", unschedulable=True),
    pool("secret-p", classes=["secret-big"]),
    pool("secret-q", classes=["secret-small"], labels={"secret/rack": "secret-7"}),
    pod(
        "secret-db",
        nodeName="secret-a",
        uid="secret-0",
        affinity=pod_affinity("podAntiAffinity", "secret/rack", LABELS),
        **SECRETLY,
    ),
    build.knowledge(
        "netapp-storage-pool-cpu-usage-manila",
        [{"StoragePoolName": "#secret-1", "AvgCPUUsagePct": 9}],
    ),
)
BY_NAME = {"matchFields": [requirement("metadata.name", "NotIn", "secret-a")]}
MESSAGES = (
    for_pod(
        "secret-1",
        "2",
        uid="secret-1",
        affinity=affinity([requirement("secret/cores", "Gt", "8")]),
        **SECRETLY,
    ),
    for_pod("secret-2", "2", **SECRETLY),
    {
        "type": "object.applied",
        "object": pod("secret-1", "2", uid="secret-1", nodeName="secret-a", **SECRETLY),
    },
    for_pod(
        "secret-3", labels=LABELS, tolerations=[{"key": "secret", "value": "secret"}], **SECRETLY
    ),
    for_pod(
        "secret-4", affinity=affinity(BY_NAME), tolerations=[{"operator": "Exists"}], **SECRETLY
    ),
    for_pod("secret-5", nodeSelector={"secret/rack": "secret-7"}, **SECRETLY),
    for_machine("secret-m", "secret-small", machinePoolSelector={"secret/rack": "secret-7"}),
    build.storage_request(POOLS, {"share_id": "secret-s"}, domain="manila"),
    build.storage_request(POOLS, {"volume_id": "secret-v"}, domain="cinder"),
)


@pytest.fixture
def captured():
    core = Core(*FLEET, domains=tuple(DOMAINS))
    lines = list(start_lines(core.state, (), core.now))
    answers = [core.send(message, f"m{number}") for number, message in enumerate(MESSAGES)]
    core.wait(901)
    answers.append(core.send(for_pod("secret-6", "1", **SECRETLY), "last"))
    decisions = [answer for answer in answers if "hosts" in answer]
    assert [one["host"] for one in decisions] == [
        *("secret-a", None, "secret-b", "secret-b", "secret-a", "secret-q"),
        *("secret@b#secret-2", "secret@a#secret-1", "secret-a"),
    ]
    return [*lines, *filter(None, map(journal_line, core.records))], decisions


@pytest.mark.parametrize("anonymous", [False, True])
def test_a_capture_gives_every_decision_again(cli, captured, tmp_path, anonymous):
    lines, decisions = captured
    path = build.write_stream(
        tmp_path / "c.jsonl", map(Anonymiser().line, lines) if anonymous else lines
    )
    assert ("secret" in path.read_text()) != anonymous
    ran = cli("replay", path, "--verify", "--strict", "--json")
    assert (ran.status, ran.summary["different"]) == (0, 0)
    assert [one["funnel"] for one in ran.decisions] == [one["funnel"] for one in decisions]


def test_a_landed_pod_keeps_its_room_and_a_pipeline_replaces_only_its_own_domains(cli, tmp_path):
    fleet = build.write_fleet(tmp_path / "fleet.json", [node("a"), build.host("h")])
    bodies = [for_pod("one", "3"), build.request(), for_pod("two", "3")]
    lines = ({"at": 1_000 * number, "body": body} for number, body in enumerate(bodies))
    words = [
        "--fleet",
        fleet,
        "--domains",
        "nova,pods",
        "--pipeline",
        "kvm-dense-packing",
        "--json",
    ]
    stream = build.write_stream(tmp_path / "stream.jsonl", lines)
    landed, expired = (cli("replay", stream, *words, *more).decisions for more in (["--land"], []))
    assert [(one["pipeline"], one["host"]) for one in landed] == [
        ("pods-scheduler", "a"),
        ("kvm-dense-packing", "h"),
        ("pods-scheduler", None),
    ]
    assert expired[-1]["host"] == "a"
