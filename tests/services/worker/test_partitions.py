"""Links that go silent or slow. No heartbeat ends within a test, so nothing here rests on one."""

import pytest

from tests.servers.polling import until
from tests.support.build import host, nova_request, request

PATIENT = {"heartbeat_seconds": 600}
CUTS = {
    "the broker is a black hole": lambda broker, _: broker.black_hole(),
    "the broker does not hear": lambda broker, _: broker.black_hole("to_server"),
    "the broker's link is half open": lambda broker, _: broker.half_open(),
    "the database is a black hole": lambda _, database: database.black_hole(),
    "the database is not heard": lambda _, database: database.black_hole("to_client"),
    "the database is slow": lambda _, database: database.slow_down(0.7),
}


def linked_leader(stack, **settings):
    stack.fleet(host("a"))
    broker, database = stack.link("broker_url"), stack.link("database_url")
    leader = stack.worker(broker_url=broker.url, database_url=database.url, **PATIENT, **settings)
    return leader.ready(), broker, database


@pytest.mark.parametrize("cut", CUTS)
def test_the_standby_takes_over_from_a_leader_that_is_cut_off(stack, cut):
    # The slow link would renew a lease of this length in time.
    leader, broker, database = linked_leader(stack, lease_seconds=4 if "slow" in cut else 1.25)
    standby, client = stack.worker(**PATIENT).ready(), stack.client()
    CUTS[cut](broker, database)
    standby.wait_for_log("lock taken")
    assert client.call(request(), message_id="m")["outcome"] == "placed"
    if "black hole" in cut:
        until(lambda: not leader.is_ready())
    broker.heal()
    database.heal()
    leader.wait_for_log("standing by")


def test_the_requests_that_a_frozen_leader_has_are_answered_once_each(stack):
    stack.fleet(host("a", gib=64))
    leader = stack.worker(**PATIENT).ready()
    stack.worker(**PATIENT).ready()
    client = stack.client()
    client.call(request("before"), message_id="before")
    leader.freeze()
    without_id = client.publish(request("anonymous"))
    sent = [client.publish(request(name), message_id=name) for name in "xy"]
    assert [client.answer(one)["outcome"] for one in sent] == ["placed", "placed"]
    assert without_id not in client.replies
    leader.thaw()
    assert client.answer(without_id)["outcome"] == "placed"
    client.call(request("last"))
    placed = stack.sql("SELECT instance FROM moorage_journal WHERE topic LIKE 'decision.%.placed'")
    assert sorted(row[0] for row in placed) == ["anonymous", "before", "x", "y"]


def test_a_slow_leader_without_a_standby_carries_on(stack):
    leader, _, database = linked_leader(stack)
    database.slow_down(0.3)
    leader.wait_for_log("the database answers slowly; offering the lock")
    decision = stack.client().call(request())
    assert (decision["outcome"], decision["epoch"]) == ("placed", 1)


def test_the_web_process_replaces_silent_connections_and_is_unready_while_it_cannot(stack):
    stack.fleet(host("a"))
    stack.worker().ready()
    link = stack.link("broker_url")
    web = stack.start("web", broker_url=f"{link.url}?heartbeat=600", hook_timeout=60).ready()
    link.half_open()
    answer = web.post("/scheduler/nova/external", nova_request(hosts=["a"]))
    assert answer.json() == {"hosts": ["a"]}
    web.wait_for_log("following results", count=2)

    web.ready()
    link.black_hole()
    lost = web.post("/api/v1/requests", request("doubtful"))
    assert (lost.status_code, "outcome is unknown" in lost.text) == (504, True)
    until(lambda: not web.is_ready())
    assert web.post("/api/v1/requests", request("refused")).status_code == 503
    link.heal()
    web.ready()
