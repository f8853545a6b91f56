"""Moorage decides and records; Nova goes its own way."""

from tests.shim.moorage_site import NODES, NOVA_ORDER, until
from tests.shim.nova_process import new_id


def test_nova_keeps_its_order_while_moorage_decides_and_holds_nothing(nova, site, start):
    start(mode=None)  # Shadow is the default.
    server, later = new_id(), new_id()

    assert nova.schedule(server) == NOVA_ORDER
    assert until(lambda: site.decisions(server))[0]["host"] == "kvm-a"
    nova.schedule(later)
    until(lambda: site.decisions(later))  # So all results for the first have arrived.
    assert site.holds(server) == {}


def test_moorage_hears_novas_real_order_and_weights(nova, site, start):
    start(mode="shadow")
    server = new_id()

    weighed = nova.call("schedule_and_watch_weights", instances=[server])

    (message,) = until(lambda: site.requests.mentioning(server))
    body = message["body"]
    assert body["options"] == {"shadow": True, "vetted": True}
    assert [entry["host"] for entry in body["hosts"]] == [host for host, _ in weighed]
    assert body["weights"] == dict(weighed)
    assert len(set(body["weights"].values())) == 4


def test_each_server_of_a_batch_is_recorded_once_even_with_one_candidate(nova, site, start):
    start(NODES[:2], mode="shadow")
    servers, later = [new_id(), new_id()], new_id()

    chosen = nova.call("schedule", instances=servers, policy="anti-affinity")

    assert chosen == [["kvm-b"], ["kvm-a"]]
    nova.schedule(later)
    until(lambda: site.requests.mentioning(later))
    offered = [list(message["body"]["weights"]) for message in site.requests.mentioning(*servers)]
    assert offered == [["kvm-b", "kvm-a"], ["kvm-a"]]


def test_a_refusal_changes_nothing(nova, site, start):
    start(mode="shadow")
    server = new_id()

    assert nova.schedule(server, memory_mb=11_000_000) == NOVA_ORDER
    assert until(lambda: site.decisions(server))[0]["outcome"] == "no_host"


def test_nova_never_waits_for_the_broker(nova, frozen_broker):
    # Were it to wait, this would take an hour.
    nova.start(NODES, mode="shadow", on_error="closed", broker_urls=frozen_broker, timeout=3600)

    assert nova.schedule() == NOVA_ORDER


def test_a_lost_shadow_request_is_logged(nova, dead_broker):
    nova.start(NODES, mode="shadow", broker_urls=dead_broker)
    server = new_id()

    assert nova.schedule(server) == NOVA_ORDER
    until(lambda: f"Moorage did not get the shadow request for server {server}" in nova.log)


def test_a_forked_worker_sends_its_own_shadow_requests(nova, site, start):
    start(mode="shadow")
    before, in_child = new_id(), new_id()
    nova.schedule(before)
    until(lambda: site.requests.mentioning(before))

    nova.call("schedule_across_fork", parent=[], child=[{"instances": [in_child]}])
    try:
        assert until(lambda: site.requests.mentioning(in_child))
    finally:
        nova.call("reap")
