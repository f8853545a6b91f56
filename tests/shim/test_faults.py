"""What Nova does when Moorage gives no decision."""

import pytest

from tests.shim.moorage_site import MOORAGE_ORDER, NODES, NOVA_ORDER, until
from tests.shim.nova_process import new_id

both_ways = pytest.mark.parametrize(
    ("on_error", "expected"), [("open", NOVA_ORDER), ("closed", None)], ids=["open", "closed"]
)


@both_ways
def test_a_dead_broker(nova, dead_broker, on_error, expected):
    nova.start(NODES, mode="enforce", on_error=on_error, broker_urls=dead_broker)

    assert nova.schedule() == expected
    assert "the broker cannot be reached" in nova.log
    assert "nova:CANARY@127" not in nova.log


@both_ways
def test_a_frozen_broker(nova, frozen_broker, on_error, expected):
    nova.start(NODES, mode="enforce", on_error=on_error, broker_urls=frozen_broker, timeout=0.2)

    assert nova.schedule() == expected
    assert "No decision from Moorage" in nova.log


@both_ways
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"pipeline": "no-such-pipeline"}, "the request was answered rejected"),
        ({"default_scope": "misspelt"}, "no queue takes request.misspelt"),
        ({"default_scope": "full"}, "the queue for request.full may be full"),
        ({"default_scope": "unserved", "timeout": 0.2}, "No decision from Moorage"),
    ],
    ids=["rejected", "unroutable", "queue full", "no worker"],
)
def test_an_error_is_not_a_refusal(nova, start, on_error, expected, settings, cause):
    start(on_error=on_error, **settings)

    assert nova.schedule() == expected
    assert cause in nova.log
    assert "Moorage refused" not in nova.log


def test_a_wrong_password_is_named_but_not_shown(nova, site, start):
    start(broker_urls=site.broker.url.replace(":guest@", ":wrong-CANARY@"), timeout=5)

    assert nova.schedule() is None
    assert "ACCESS_REFUSED" in nova.log
    assert "wrong-CANARY" not in nova.log


@pytest.mark.parametrize(("on_error", "pauses"), [("open", True), ("closed", False)])
def test_only_failing_open_pauses_after_a_timeout(nova, frozen_broker, on_error, pauses):
    settings = {"timeout": 0.2, "pause_after_timeout": 3600}
    nova.start(NODES, mode="enforce", on_error=on_error, broker_urls=frozen_broker, **settings)
    nova.schedule()
    nova.schedule()

    assert ("was not asked" in nova.log) == pauses


def test_the_pause_ends(nova, frozen_broker):
    settings = {"timeout": 0.2, "pause_after_timeout": 0}
    nova.start(NODES, mode="enforce", on_error="open", broker_urls=frozen_broker, **settings)

    assert [nova.schedule(), nova.schedule()] == [NOVA_ORDER] * 2
    assert "was not asked" not in nova.log


def test_dead_and_frozen_nodes_of_a_cluster_are_passed_over(
    nova, site, start, dead_broker, frozen_broker
):
    # Each node gets its share of the timeout, so the frozen one costs a second.
    start(broker_urls=",".join([dead_broker, frozen_broker, *[site.broker.url] * 19]), timeout=20)

    assert nova.schedule() == MOORAGE_ORDER


def test_the_first_request_after_a_broker_restart_is_placed(schedulers, site):
    for nova in schedulers.values():
        nova.start(
            NODES, mode="enforce", on_error="closed", broker_urls=site.broker.url, timeout=90
        )
        assert nova.schedule() == MOORAGE_ORDER

    site.broker.stop()
    site.broker.start()
    site.wait_for_worker()

    for nova in schedulers.values():
        server = new_id()
        assert nova.schedule(server) == MOORAGE_ORDER
        assert until(lambda server=server: site.holds(server)) == {server: ["kvm-a"]}
