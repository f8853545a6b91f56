"""Nova's hook, over HTTP against real processes."""

import json
import sys
import uuid

import pytest
import requests

from tests.nova.fork import PATH, hosts_from, post
from tests.servers.polling import until
from tests.support.build import SECRET, host, nova_request, write_fleet
from tests.support.processes import Daemon, json_lines, moorage

# Moorage prefers the emptiest, so its order is the reverse of Nova's. Nova never offers kvm-0.
FLEET = [
    host(f"kvm-{n}", 6400, 25600, used=(0, 6000 * n), listed=[f"on-{n}"]) for n in (0, 1, 2, 3)
]
NOVA_ORDER = ["kvm-3", "kvm-2", "kvm-1"]
OUR_ORDER = NOVA_ORDER[::-1]
SLOW_CLOCK = (
    "import time; real = time.time; time.time = lambda: real() - 3600;"
    "from moorage.cli.main import main; main()"
)


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hook")
    fleet = write_fleet(folder / "fleet.json", FLEET)
    with Daemon(folder, "up", fleet=fleet, hook_timeout=60) as daemon:
        yield daemon.ready()


@pytest.fixture
def vm():
    return str(uuid.uuid4())


def held(site, instance):
    items = site.get("/api/v1/reservations", instance=instance).json()["items"]
    return [item["spec"]["targetHost"] for item in items]


def decisions(site, instance):
    entries = site.get("/api/v1/journal", limit=5000).json()["entries"]
    results = [entry["result"] for entry in entries if entry["topic"].startswith("decision.")]
    return [result for result in results if result["request"]["instance"] == instance]


def test_the_reply_is_every_acceptable_offered_host_and_the_first_is_held(up, vm):
    assert hosts_from(up.url, nova_request(vm, hosts=NOVA_ORDER)) == OUR_ORDER
    assert held(up, vm) == ["kvm-1"]


def test_an_anti_affinity_batch_of_three_makes_four_calls_and_three_holds(up):
    servers = [str(uuid.uuid4()) for _ in range(3)]
    group = {"uuid": "g", "policy": "anti-affinity", "members": servers}
    offered = NOVA_ORDER
    for server in [*servers, servers[-1]]:
        offered = hosts_from(up.url, nova_request(server, hosts=offered, instance_group=group))

    assert [held(up, server) for server in servers] == [[name] for name in OUR_ORDER]


def test_a_true_refusal_is_an_empty_list_and_its_reason_is_logged(up, vm):
    assert hosts_from(up.url, nova_request(vm, gib=30_000, hosts=NOVA_ORDER)) == []
    assert "30,000 GiB" in up.logged("no host for Nova")[-1]["explanation"]


def test_a_setting_makes_novas_word_count(up, vm, tmp_path):
    body = nova_request(vm, gib=20_000, hosts=["kvm-3"])
    assert hosts_from(up.url, body) == []

    fleet = write_fleet(tmp_path / "fleet.json", FLEET)
    with Daemon(tmp_path, "up", fleet=fleet, hook_timeout=60, hook_vetted="true") as trusting:
        assert hosts_from(trusting.ready().url, body) == ["kvm-3"]


def test_bare_metal_keeps_novas_order(up, vm):
    body = nova_request(vm, hosts=["ironic-b", "ironic-a", "ironic-b"])

    assert hosts_from(up.url, body) == ["ironic-b", "ironic-a"]
    assert held(up, vm) == []


def test_options_cannot_widen_the_answer_or_loosen_capacity(up, vm):
    options = {"limit_to_request": False, "assume_empty_hosts": True}
    body = nova_request(vm, gib=15_000, hosts=NOVA_ORDER, body={"options": options})

    assert hosts_from(up.url, body) == ["kvm-1"]
    assert held(up, vm) == ["kvm-1"]
    requests.post(f"{up.url}/api/v1/events", json={"type": "hold.released", "instance": vm})


def test_a_tenants_intent_hint_does_not_escape_the_hold(up, vm):
    hints = {"_nova_check_type": ["capacity_probe"]}

    assert hosts_from(up.url, nova_request(vm, hosts=NOVA_ORDER, hints=hints)) == OUR_ORDER
    assert held(up, vm) == ["kvm-1"]
    assert up.logged("intent hint ignored")[-1]["instance"] == vm


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ([], 400, "spec: is required"),
        ({"instance": "vm", "flavor": {"vcpus": 1, "memory_mb": 1}}, 400, "short form"),
        (nova_request(hosts=[]), 400, "hosts: must offer a host"),
        (nova_request(body={"hosts": ["kvm-1"]}), 400, "hosts[0].host"),
        (nova_request(cpu=0, hosts=NOVA_ORDER), 400, "vcpus"),
        (nova_request(hosts=NOVA_ORDER, body={"pipeline": "kvm"}), 400, "unknown pipeline"),
        (
            nova_request(
                hosts=NOVA_ORDER, hints={"_nova_check_type": "live_migrate", "source_host": "gone"}
            ),
            503,
            "gone is not in the inventory",
        ),
    ],
)
def test_anything_but_a_decision_is_an_error_status(up, body, status, cause):
    response = post(up.url, body)

    assert (response.status_code, list(response.json())) == (status, ["detail"])
    assert cause in response.json()["detail"]


def test_malformed_json_is_the_callers_fault(up):
    assert requests.post(up.url + PATH, data=b'{"spec":').status_code == 400


@pytest.mark.parametrize("query", ["?mode=shadwo", "?shadow=true"])
def test_a_misspelt_mode_does_not_enforce(up, vm, query):
    assert post(up.url, nova_request(vm, hosts=NOVA_ORDER), query).status_code == 400
    assert decisions(up, vm) == []


def test_mode_off_echoes_nova_and_records_nothing(up, vm):
    assert hosts_from(up.url, nova_request(vm, hosts=NOVA_ORDER), "?mode=off") == NOVA_ORDER
    hosts_from(up.url, nova_request("later", hosts=NOVA_ORDER))
    assert decisions(up, vm) == []
    assert 'moorage_hook_calls_total{mode="off",outcome="passed"} 1' in up.get("/metrics").text


def test_shadow_mode_keeps_novas_order_and_the_report_says_why_we_differ(up, vm):
    bodies = [
        nova_request("agreed", hosts=OUR_ORDER),
        nova_request("agreed", hosts=OUR_ORDER),
        nova_request("too-big", gib=30_000, hosts=NOVA_ORDER),
        nova_request(vm, hosts=NOVA_ORDER),
    ]
    for body in bodies:
        assert hosts_from(up.url, body, "?mode=shadow") == list(body["weights"])

    until(lambda: decisions(up, vm))
    assert held(up, vm) == []
    (report,) = json_lines(moorage("shadow", "--json", url=up.url).stdout)
    assert (report["requests"], report["repeats"], report["agreement"]) == (3, 1, 1 / 3)
    assert [(one["verdict"], one["cause"]) for one in report["differences"]] == [
        ("refused", "filter_has_enough_capacity"),
        ("outranked", "kvm_binpack"),
    ]
    text = moorage("shadow", url=up.url).stdout
    assert "the same host in 1 of 3 compared (33.3%)" in text
    assert f"{vm}: Nova chose kvm-3, which trails kvm-1" in text
    assert up.get("/api/v1/shadow", hours=1e-9).json()["requests"] == 0


def test_through_a_real_broker_with_credentials_a_wrong_clock_and_a_stopped_worker(stack):
    stack.fleet(*FLEET)
    worker = stack.worker()
    web = stack.start(
        "web", program=[sys.executable, "-c", SLOW_CLOCK], web_credentials="nova:p@ss/word"
    )
    url = web.url.replace("//", "//nova:p%40ss%2Fword@")
    worker.ready()
    web.ready()
    client = stack.client()
    client.channel.queue_bind(client.channel.queue_declare("spy").method.queue, "moorage.in", "#")

    assert post(web.url, nova_request("stranger", hosts=NOVA_ORDER)).status_code == 401
    assert hosts_from(url, nova_request("in-time", hosts=NOVA_ORDER)) == OUR_ORDER

    worker.terminate()
    shadowed = nova_request("shadowed", hosts=NOVA_ORDER)
    assert hosts_from(url, shadowed, "?mode=shadow") == NOVA_ORDER
    assert post(url, nova_request("late", hosts=NOVA_ORDER)).status_code == 504
    stack.worker()
    client.wait(lambda: len(client.published("decision.")) == 3)

    outcomes = {one["request"]["instance"]: one["outcome"] for one in client.published("decision.")}
    assert outcomes == {"in-time": "placed", "shadowed": "expired", "late": "expired"}
    holds = requests.get(f"{url}/api/v1/reservations").json()["items"]
    assert [one["spec"]["inFlightReservation"]["vmID"] for one in holds] == ["in-time"]
    sent = [body.decode() for _, body in client.drain("spy")]
    assert len(sent) == 3
    assert SECRET not in json.dumps(sent) + web.log_file.read_text()
    report = requests.get(f"{url}/api/v1/shadow").json()
    assert [(one["verdict"], one["cause"]) for one in report["differences"]] == [
        ("undecided", "deadline")
    ]
