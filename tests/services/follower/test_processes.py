"""Followers as real processes, on a real broker and database."""

import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pika
import pytest
from prometheus_client.parser import text_string_to_metric_families

from moorage.broker import topology
from tests.servers import RabbitMQ
from tests.servers.polling import until
from tests.services.follower import probed
from tests.support.amqp import PlainClient
from tests.support.build import host, request
from tests.support.stack import Stack

HOUR = 3_600


def start(stack, command, safety_net=HOUR, **settings):
    program, env = [sys.executable, probed.__file__], {"SAFETY_NET": str(safety_net)}
    if command == "worker":
        return stack.worker(program=program, env=env, **settings)
    return stack.start(command, program=program, env=env, **settings)


def start_leader(stack):
    stack.fleet(host("a"), host("b"))
    return start(stack, "worker", lease_seconds=60).ready()


def start_followers(stack, commands=("web", "controllers"), **settings):
    followers = [start(stack, command, **settings) for command in commands]
    for follower in followers:
        follower.wait_for_log("following results")
        follower.ready()
    return followers


def queue_of(follower):
    return follower.logged("following results")[-1]["queue"]


def vhost_of(url):
    return urlsplit(url).path[1:]


def bound_queues(vhosts, url):
    """The followers' queues that are bound to the results exchange."""
    return sorted(
        one["destination"]
        for one in vhosts.api("GET", f"bindings/{vhost_of(url)}")
        if one["source"] == "moorage.results" and ".follower." in one["destination"]
    )


def state_of(daemon):
    return daemon.get("/replica").json()["state"]


def converge(leader, followers):
    until(lambda: all(state_of(one) == state_of(leader) for one in followers), "equal states")


def counted(follower, outcome):
    families = text_string_to_metric_families(follower.get("/metrics").text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if (sample.name, sample.labels) == ("moorage_follower_results_total", {"outcome": outcome})
    )


def boot(client, names):
    """Place VMs, land two in three, and delete one in three."""
    for number, name in enumerate(names):
        placed_on = client.call(request(name, 1, 1))["host"]
        assert placed_on
        if number % 3:
            client.event({"type": "vm.landed", "instance": name, "host": placed_on})
        if number % 3 == 2:
            client.event({"type": "vm.deleted", "instance": name})


def publish(client, results):
    for topic, fields in results:
        body = json.dumps(fields, separators=(",", ":"), ensure_ascii=False)
        client.channel.basic_publish("moorage.results", topic, body)


@pytest.fixture(scope="module")
def own_broker():
    """For tests that kill the broker or need rabbitmqctl."""
    with RabbitMQ() as broker:
        yield broker


@pytest.fixture
def elsewhere(vhosts):
    """A virtual host that has only the results that the test passes on."""
    url = vhosts.create()
    with PlainClient(url) as relay:
        relay.url = url
        yield relay
    vhosts.delete(url)


def test_each_follower_has_a_queue_and_is_moved_by_results_alone(stack, vhosts, broker_url):
    leader, client = start_leader(stack), stack.client()
    followers = start_followers(stack, ["web", "controllers", "worker"])
    queues = list(map(queue_of, followers))
    assert [queue.rpartition(".")[0] for queue in queues] == [
        f"moorage.default.follower.{role}" for role in ("web", "controllers", "worker")
    ]
    assert bound_queues(vhosts, broker_url) == sorted(queues)

    boot(client, "uvwxyz")
    converge(leader, followers)
    for follower in followers:
        assert counted(follower, "applied") > 0
        assert counted(follower, "gap") == counted(follower, "unusable") == 0

    # The standby checks what it applied against the journal, and then gives up its queue.
    standby, before = followers.pop(), state_of(leader)
    leader.terminate()
    assert client.call(request("next"))["epoch"] == 2
    assert state_of(standby)["objects"].keys() > before["objects"].keys()
    assert standby.get("/replica").json()["loads"] == 1
    until(lambda: bound_queues(vhosts, broker_url) == sorted(queues[:2]))
    converge(standby, followers)


def test_results_that_are_dropped_repeated_and_reordered(stack, elsewhere):
    leader, client = start_leader(stack), stack.client()
    followers = start_followers(stack, broker_url=elsewhere.url)
    chance = random.Random(7)
    for turn in range(4):
        client.results.clear()
        boot(client, [f"vm-{turn}-{number}" for number in range(9)])
        newest = state_of(leader)["seq"]
        client.wait(lambda: newest in (one["seq"] for one in client.published()))  # noqa: B023
        assert all(state_of(one)["seq"] < newest for one in followers)

        _, *middle, last = client.results
        passed_on = [last, *chance.choices(middle, k=len(middle))]
        chance.shuffle(passed_on)
        publish(elsewhere, passed_on)
        converge(leader, followers)
    for follower in followers:
        assert counted(follower, "gap") > 0
        assert follower.get("/replica").json()["loads"] == 1


def test_without_any_result_a_query_is_current_and_the_safety_net_catches_up(stack, elsewhere):
    leader, client = start_leader(stack), stack.client()
    web, standby = start_followers(stack, ["web", "worker"], broker_url=elsewhere.url)
    controllers = start_followers(stack, ["controllers"], broker_url=elsewhere.url, safety_net=0.2)
    whole_host = request("big", 1, 256)
    assert elsewhere.call(whole_host, "query.default")["outcome"] == "placed"

    assert {client.call(request(name, 1, 200))["host"] for name in "xy"} == {"a", "b"}
    assert state_of(standby) != state_of(leader) != state_of(web)
    assert elsewhere.call(whole_host, "query.default")["outcome"] == "no_host"
    assert web.get("/api/v1/snapshot").json()["seq"] == state_of(leader)["seq"]
    converge(leader, controllers)


def test_a_deleted_queue_is_declared_again(tmp_path, own_broker, database_url):
    url = own_broker.create_vhost()
    with Stack(tmp_path, url, database_url) as stack:
        leader, client = start_leader(stack), stack.client()
        followers = start_followers(stack)
        for follower in followers:
            follower.freeze()
            words = ["--vhost", vhost_of(url), "--force", queue_of(follower)]
            own_broker.run_tool("rabbitmqctl", "delete_queue", *words)
        assert bound_queues(own_broker.vhosts, url) == []
        boot(client, "uvw")
        for follower in followers:
            follower.thaw()
            follower.wait_for_log("following results", count=2)
        converge(leader, followers)
        assert bound_queues(own_broker.vhosts, url) == sorted(map(queue_of, followers))

        boot(client, "xyz")
        converge(leader, followers)


def test_a_deleted_exchange_is_declared_and_bound_again(stack, vhosts, broker_url):
    web = start(stack, "web", safety_net=0.2)
    web.wait_for_log("following results")
    stack.client().channel.exchange_delete("moorage.results")
    until(lambda: bound_queues(vhosts, broker_url) == [queue_of(web)])


def test_a_frozen_follower_has_a_bounded_queue_and_delays_nothing(stack, broker_url):
    leader, client = start_leader(stack), stack.client()
    # Without heartbeats, the broker keeps the frozen process's connection and queue.
    (web,) = start_followers(stack, ["web"], broker_url=f"{broker_url}?heartbeat=0")
    web.freeze()
    boot(client, "uvw")
    sent = topology.SUBSCRIBER_MESSAGES + 2_000
    with pika.BlockingConnection(pika.URLParameters(broker_url)) as connection:
        channel = connection.channel()
        channel.tx_select()
        for _ in range(sent):
            channel.basic_publish("", queue_of(web), b"{}")
        channel.tx_commit()
    boot(client, "xyz")
    newest = state_of(leader)["seq"]
    client.wait(lambda: newest in (one["seq"] for one in client.published()))

    web.thaw()
    converge(leader, [web])
    # It had at most a prefetch on the way. The newest results were kept, and older ones dropped.
    assert sent - 2_500 < counted(web, "ignored") <= topology.SUBSCRIBER_MESSAGES + 500


def test_a_result_wakes_the_live_feed(stack):
    leader, client = start_leader(stack), stack.client()
    (web,) = start_followers(stack, ["web"])
    after = state_of(leader)["seq"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(web.get, "/feed", after=after)
        until(lambda: web.get("/replica").json()["waiting"] > 1, "the feed and its index to wait")
        client.call(request("awaited-vm"))
        assert "awaited-vm" in waiting.result().text


def test_a_follower_reads_the_journal_through_a_broker_outage(stack, own_broker):
    leader, client = start_leader(stack), stack.client()
    (web,) = start_followers(stack, ["web"], broker_url=own_broker.url, safety_net=0.2)
    time.sleep(1)  # RabbitMQ has yet to write down the queue for probes.
    own_broker.kill()
    try:
        until(lambda: "The broker cannot be reached" in web.get("/").text)
        boot(client, "uvw")
        converge(leader, [web])
        until(lambda: "producer" in web.get("/readyz").json()["faults"])
    finally:
        own_broker.start()
    web.wait_for_log("following results", count=2)
    assert "The broker cannot be reached" not in web.ready().get("/").text


def test_the_documented_permissions_are_enough(stack, vhosts, broker_url):
    allowed = r"^(moorage\.|amq\.gen-|amq\.default$)"
    user = urlsplit(broker_url).username
    rights = dict.fromkeys(["configure", "write", "read"], allowed)
    vhosts.api("PUT", f"permissions/{vhost_of(broker_url)}/{user}", rights)
    leader = start_leader(stack)
    followers = start_followers(stack, ["web"])
    stack.fleet(host("c"))
    until(lambda: "Hypervisor/c" in state_of(leader)["objects"])
    converge(leader, followers)
