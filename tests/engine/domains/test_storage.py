"""Cinder and Manila, in the core and from their hooks to `moorage why`."""

import json
import math

import httpx
import pytest

from moorage.model.domain import DOMAINS
from moorage.wire.redaction import without_secrets
from tests.support.build import SECRET, knowledge, storage_request
from tests.support.core import Core
from tests.support.processes import TIMEOUT, json_lines

BUSY, IDLE, NEW = "filer@one#aggr1", "filer@two#aggr2", "filer@three#aggr3"
USAGE = knowledge(
    "netapp-storage-pool-cpu-usage-manila",
    [
        {"StoragePoolName": BUSY, "AvgCPUUsagePct": 1, "MaxCPUUsagePct": 1},
        {"StoragePoolName": BUSY, "AvgCPUUsagePct": 8, "MaxCPUUsagePct": 40},
        {"storagepoolname": "#aggr2", "AvgCPUUsagePct": 1, "MaxCPUUsagePct": 2},
    ],
)


def core_of(*objects):
    return Core(*objects, domains=tuple(DOMAINS))


def test_cinder_keeps_its_raw_weights_and_needs_no_inventory():
    options = {"limit_to_request": True, "honour_forced": True}
    body = storage_request({"b": 40.0, "c": 50.0, "a": 40.0}, domain="cinder", options=options)
    core = core_of()
    decision = core.ask(body)
    assert list(decision["scores"].items()) == [("c", 50), ("a", 40), ("b", 40)]
    assert decision["explanation"].endswith("by 10, mostly through Cinder's own weights.")
    assert (core.send(body)["held"], decision["funnel"], decision["exempt"]) == ([], [], [])
    assert [record.topic for record in core.records] == ["decision.cinder.placed"]


def test_manila_avoids_busy_pools_by_their_last_record():
    decision = core_of(USAGE).ask(
        storage_request({BUSY: 0.3, IDLE: 0.0, NEW: 0.0}, domain="manila")
    )
    activations = {BUSY: -0.75 * 0.8 - 0.25, IDLE: -0.075 - 0.05, NEW: 0}
    assert decision["activations"] == {"netapp_cpu_usage_balancing": pytest.approx(activations)}
    assert decision["hosts"] == [NEW, IDLE, BUSY]
    assert decision["scores"][BUSY] == pytest.approx(math.tanh(0.3) + math.tanh(-0.85))
    assert decision["explanation"].endswith(f"{BUSY} has 8% CPU usage, peaking at 40%.")


def test_missing_or_stale_records_give_a_warning_and_placement_goes_on():
    body = storage_request({BUSY: 0.3, IDLE: 0.0}, domain="manila")
    decision = core_of().send(body)
    assert decision["host"] == BUSY
    assert decision["warnings"][0].endswith("netapp-storage-pool-cpu-usage-manila does not exist.")

    dated = USAGE | {"spec": {"maxAgeSeconds": 300}}
    dated["status"] = USAGE["status"] | {"lastExtracted": "2030-01-01T00:00:00Z"}
    core = core_of(dated)
    core.wait(300)
    assert core.send(body)["host"] == IDLE
    core.wait(300)
    decision = core.send(body)
    assert decision["host"] == BUSY
    assert decision["warnings"][0].endswith("is stale: 10 min old, and good for 5 min.")


@pytest.mark.parametrize(
    ("spec", "key"),
    [
        ({"volume_id": "v1", "volume_properties": {"id": "x", "metadata": {"k": SECRET}}}, "v1"),
        ({"volume_properties": {"id": "v2"}}, "v2"),
        ({"request_spec": {"share_id": "s1"}}, "s1"),
        ({"share_instance_properties": {"id": "instance", "share_id": "s2"}}, "s2"),
        ({"volume_id": 7, "volume_properties": [SECRET]}, "req-1"),
        (SECRET, "req-1"),
        ([1, SECRET], "req-1"),
        (None, "req-1"),
    ],
)
def test_history_is_kept_by_volume_or_share_else_by_request(spec, key):
    body = storage_request({"a": 0.0}, spec, domain="cinder")
    assert SECRET not in json.dumps(without_secrets(body))
    core = core_of()
    for form in (body, without_secrets(body)):
        assert core.send(form)["outcome"] == "placed"
    assert [record.instance for record in core.records] == [key, key]
    assert core.records[0].request() == core.records[1].request()


def test_the_short_form_needs_no_weights():
    decision = core_of().send({"domain": "manila", "instance": "s1", "hosts": ["b", "a"]})
    assert decision["hosts"] == ["a", "b"]


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"weights": {"a": 1.0}}, "weights: no weight for host b"),
        ({"hosts": [{"host": "a"}]}, "weights: b is not in hosts"),
        ({"hosts": [{}]}, "hosts[0].host: is required"),
        ({"pipeline": "pods-scheduler"}, "does not place cinder requests"),
    ],
)
def test_a_bad_request_is_rejected_under_its_own_domain(changes, text):
    core = core_of()
    decision = core.send(storage_request({"a": 1.0, "b": 1.0}, domain="cinder") | changes)
    assert text in decision["explanation"]
    assert core.records[0].topic == "decision.cinder.rejected"


def test_from_the_hooks_and_the_broker_to_why(stack):
    stack.fleet(USAGE)
    worker, web = stack.worker(domains="Cinder, manila"), stack.start("web")
    worker.ready()

    def post(domain, body):
        return httpx.post(
            f"{web.ready().url}/scheduler/{domain}/external", json=body, timeout=TIMEOUT
        )

    volume = storage_request({"slow": 1.0, "fast": 2.0}, {"volume_id": "vol-1", "key": SECRET})
    assert post("cinder", volume).json() == {"hosts": ["fast", "slow"]}
    share = storage_request({BUSY: 0.3, IDLE: 0.0}, {"share_id": "share-1"})
    assert post("manila", share).json() == {"hosts": [IDLE, BUSY]}
    uneven = post("cinder", volume | {"weights": {}, "spec": {"key": SECRET}})
    assert (uneven.status_code, "no weight" in uneven.text) == (400, True)

    moved = volume | {"domain": "cinder", "weights": {"slow": 3.0, "fast": 2.0}}
    assert stack.run("submit", "-", stdin=json.dumps(moved)).returncode == 0
    (report,) = json_lines(stack.run("why", "vol-1", "--json").stdout)
    assert [stay["host"] for stay in report["history"]["stays"]] == ["fast", "slow"]
    assert "Cinder's own weights give" in report["reasons"][1]
    why_not = stack.run("why", "share-1", "--host", BUSY).stdout
    assert f"{BUSY} has 8% CPU usage, peaking at 40%." in why_not
    assert "Why this host" in web.get(f"/decisions/{report['decision']['id']}").text

    stored = stack.sql("SELECT body FROM moorage_journal")
    dead = stack.run("dead", "list", "--json").stdout
    assert "no weight" in dead
    assert SECRET not in f"{stored}{dead}{worker.log_file.read_text()}{web.log_file.read_text()}"
