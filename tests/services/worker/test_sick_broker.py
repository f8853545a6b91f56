"""A broker that is up, but has an alarm or has lost some of what we declared."""

from urllib.parse import urlsplit

import pytest

from tests.servers import RabbitMQ
from tests.servers.polling import until
from tests.support.build import host, request
from tests.support.stack import Stack


def test_an_alarm_shows_everywhere_and_a_refused_caller_holds_nothing(tmp_path, database_url):
    with RabbitMQ() as broker, Stack(tmp_path, broker.url, database_url) as stack:
        stack.fleet(host("a"))
        worker = stack.worker().ready()
        processes = [worker, stack.start("web"), stack.start("controllers")]
        web = processes[1]
        for resource in ("memory", "disk"):
            for process in processes:
                process.ready()
            broker.raise_alarm(resource)
            for process in processes:
                until(lambda: f"low on {resource}" in process.faults())  # noqa: B023
                metrics = process.get("/metrics").text
                assert "moorage_broker_blocked 1.0" in metrics
                assert "moorage_ready 0.0" in metrics
            status = stack.run("status")
            assert (status.returncode, f"low on {resource}" in status.stdout) == (3, True)
            refused = web.post("/api/v1/requests", request("refused"))
            assert (refused.status_code, f"low on {resource}" in refused.text) == (503, True)
            broker.clear_alarm(resource)

        decision = web.ready().post("/api/v1/requests", request("later")).json()
        assert (decision["outcome"], decision["epoch"]) == ("placed", 1)
        decided = stack.sql("SELECT instance FROM moorage_journal WHERE topic LIKE 'decision.%'")
        assert [row[0] for row in decided] == ["later"]


@pytest.mark.parametrize(
    "path",
    [
        "exchanges/{}/moorage.in",
        "exchanges/{}/moorage.results",
        "queues/{}/moorage.dead",
        "queues/{}/moorage.default.requests",
        "bindings/{}/e/moorage.in/q/moorage.default.events/event.default",
    ],
)
def test_what_is_deleted_is_declared_and_bound_again(stack, vhosts, broker_url, path):
    vhost = urlsplit(broker_url).path[1:]

    def bindings():
        return sorted(
            (one["source"], one["destination"], one["routing_key"])
            for one in vhosts.api("GET", f"bindings/{vhost}")
            if one["destination"].startswith(("moorage.default.", "moorage.dead"))
        )

    def exchanges():
        return {one["name"] for one in vhosts.api("GET", f"exchanges/{vhost}")}

    stack.fleet(host("a"))
    worker = stack.worker().ready()
    before = bindings()
    vhosts.api("DELETE", path.format(vhost))
    until(lambda: bindings() == before and exchanges() >= {"moorage.in", "moorage.results"})
    client = stack.client()
    assert client.call(request())["outcome"] == "placed"
    assert client.event({"type": "nonsense"})["outcome"] == "rejected"
    until(lambda: client.drain("moorage.dead"))
    worker.ready()


def test_a_dead_letter_is_not_lost_with_its_queue(stack):
    stack.fleet(host("a"))
    stack.worker().ready()
    client = stack.client()
    client.channel.queue_delete("moorage.dead")
    client.event({"type": "nonsense"}, message_id="bad")
    until(lambda: '"bad"' in stack.run("dead", "list", "--json").stdout)


def test_novas_exchange_is_only_bound_to_and_never_declared(stack, vhosts, broker_url):
    """RabbitMQ 4.2.6 and 4.3.0 refuse even a passive declare without the right to configure."""
    client, link = stack.client(), stack.link("broker_url")
    client.channel.exchange_declare("nova", "topic")
    ours, parts = r"^(moorage\.|amq\.gen-|amq\.default$)", urlsplit(broker_url)
    rights = {"configure": ours, "write": ours, "read": f"{ours}|^nova$"}
    vhosts.api("PUT", f"permissions{parts.path}/{parts.username}", rights)
    stack.fleet(host("a"))
    link.sent = bytearray()
    stack.worker(notifications_url=link.url).wait_for_log("reading Nova's notifications")
    exchange_declare = b"\x00\x28\x00\x0a\x00\x00"
    assert b"\x04nova" in link.sent
    assert exchange_declare not in link.sent
