"""The main job, with a plain AMQP client, real workers, RabbitMQ and PostgreSQL."""

import json
import subprocess
from collections import Counter

import pika
import pytest
import zstandard

from moorage.client import connect
from tests.servers.polling import until
from tests.support.build import (
    SECRET,
    host,
    knowledge,
    notification,
    nova_request,
    request,
    write_stream,
)
from tests.support.processes import MOORAGE, environment, json_lines


def test_200_requests_at_room_for_100_and_then_all_again(stack):
    stack.fleet(*(host(f"h{n:02}", 20, 80) for n in range(20)))
    workers = [stack.worker(), stack.worker()]
    for worker in workers:
        worker.ready()
    client = stack.client()

    def send_all():
        sent = [client.publish(request(f"vm{n}"), message_id=f"m{n}") for n in range(200)]
        return [client.answer(one) for one in sent]

    first = send_all()
    assert Counter(one["outcome"] for one in first) == {"placed": 100, "no_host": 100}
    assert set(Counter(one["host"] for one in first if one["host"]).values()) == {5}
    assert len(first[0]["hosts"]) == 20
    assert send_all() == first

    holder = next(worker for worker in workers if worker.logged("lock taken"))
    assert holder.terminate() == 0
    assert send_all() == first
    assert client.call(request("one-more"))["outcome"] == "no_host"

    client.wait(lambda: len(client.published("decision.nova.placed")) >= 300)
    assert {len(one["hosts"]) for one in client.published("decision.nova.placed")} == set(
        range(1, 11)
    )
    assert len({one["seq"] for one in client.published("reservation.applied")}) == 100


def test_simultaneous_members_of_a_group_and_a_wave_of_evacuations(stack):
    stack.fleet(*(host(f"h{n}", 24, 96) for n in range(10)), host("near", zone="az-b"))
    stack.worker().ready()
    client = stack.client()

    def hosts(count, name, **fields):
        sent = [client.publish(request(f"{name}{n}", **fields)) for n in range(count)]
        return Counter(client.answer(one)["host"] for one in sent)

    apart = hosts(10, "apart", zone="az-a", group={"id": "a", "policy": "anti-affinity"})
    assert apart == {f"h{n}": 1 for n in range(10)}
    assert hosts(50, "fleeing", zone="az-a", intent="evacuate") == {f"h{n}": 5 for n in range(10)}
    assert hosts(10, "together", group={"id": "t", "policy": "affinity"}) == {"near": 10}


def test_bad_messages_are_answered_and_no_secret_is_kept_anywhere(stack):
    stack.fleet(host("a"))
    worker = stack.worker(log_level="debug").ready()
    client = stack.client()
    good = nova_request(hosts=["a"])
    bad = [
        json.dumps(good).encode()[:-9],
        nova_request(cpu=0),
        nova_request(hosts={"a": float("nan")}),
        nova_request(hosts=["a"], body={"pipeline": "nope"}),
    ]
    sent = [client.publish(body, message_id=f"m\x00{n}") for n, body in enumerate([*bad, good])]
    answers = [client.answer(one) for one in sent]
    assert [one["outcome"] for one in answers] == ["rejected"] * 4 + ["placed"]
    assert client.call(nova_request(cpu=0), "query.default")["outcome"] == "rejected"
    assert client.event(notification("instance.create.end", "vm", on="a"))["outcome"] == "applied"
    assert client.event(notification("instance.create.end", 7, on="a"))["outcome"] == "rejected"

    letters = []
    until(lambda: letters.extend(client.drain("moorage.dead")) or len(letters) == 6)
    assert json.loads(letters[1][1])["spec"]["nova_object.data"]["instance_uuid"] == "vm"
    rows = stack.sql("SELECT body, extra FROM moorage_journal")
    kept = [
        *(row["body"] + str(row["extra"] and zstandard.decompress(row["extra"])) for row in rows),
        *(str((properties.headers, body)) for properties, body in letters),
        str((client.results, client.replies)),
        worker.log_file.read_text(),
    ]
    assert SECRET not in "".join(kept)
    assert "guest:guest" not in kept[-1]


def test_a_result_too_large_for_the_broker_goes_out_shortened(stack):
    stack.fleet(host("a"), knowledge("huge", [{"padding": "x" * 2**20}] * 17))
    client = stack.client()
    stack.worker().ready()
    assert client.call(request())["epoch"] == 1
    (shortened,) = client.wait(lambda: client.published("knowledge.applied"))
    assert (shortened["truncated"], shortened["object"]["metadata"]["name"]) == (True, "huge")


def test_odd_amqp_properties_cost_one_message_at_most(stack):
    stack.fleet(host("a"))
    worker = stack.worker().ready()
    client = stack.client()
    client.publish(request("garbled"), message_id=b"\xff\xfe")
    client.publish(request("unheard"), reply_to="amq.rabbitmq.reply-to.nonsense")
    client.publish(request("unheard"), reply_to="no-such-queue")
    assert client.call(request("nanos"), timestamp=2**63)["outcome"] == "placed"
    late = client.call(request("late"), headers={"deadline": "2001-01-01T00:00:00Z"})
    assert late["outcome"] == "expired"
    (garbled,) = client.wait(lambda: client.published("decision.nova.rejected"))
    assert "AMQP properties" in garbled["explanation"]
    assert len(worker.logged("lock taken")) == 1


def test_dead_letters_can_be_listed_retried_and_purged(stack):
    stack.fleet(host("a"))
    (pipelines := stack.folder / "pipelines").mkdir()
    worker = stack.worker(pipelines=pipelines).ready()
    client = stack.client()
    client.call(request(pipeline="late"), message_id="early")
    client.call(b"not json", message_id="junk")
    until(
        lambda: client.channel.queue_declare("moorage.dead", passive=True).method.message_count == 2
    )
    letters = json_lines(stack.run("dead", "list", "--json").stdout)
    assert [(one["message_id"], one["readable"]) for one in letters] == [
        ("early", True),
        ("junk", False),
    ]

    (pipelines / "late.yaml").write_text("kind: Pipeline\nmetadata: {name: late}\nspec: {}")
    client.wait(lambda: any("late" in str(one) for one in client.published("pipeline.applied")))
    assert "Sent default-" in stack.run("dead", "retry").stdout
    assert client.wait(lambda: client.published("decision.nova.placed"))[0]["pipeline"] == "late"
    assert stack.run("dead", "purge").stdout == "Purged 1 dead letter.\n"
    assert client.drain("moorage.dead") == []
    assert worker.is_ready()


def test_any_worker_answers_queries_and_sees_every_answered_decision(stack):
    stack.fleet(host("a", gib=16))
    holder = stack.worker(lease_seconds=60).ready()
    stack.worker().ready()
    client = stack.client()
    assert client.call(request(), "query.default")["hosts"] == ["a"]
    client.call(request())
    holder.kill()
    answer = client.call(request("next"), "query.default")
    assert (answer["outcome"], "seq" in answer) == ("no_host", False)


def test_two_scopes_share_the_servers_and_nothing_else(stack):
    stack.fleet(host("east", gib=16), host("west", gib=16, zone="az-b"))
    workers = [
        stack.worker(scope=scope, host_selector=f"topology.kubernetes.io/zone={zone}")
        for scope, zone in (("east", "az-a"), ("west", "az-b"))
    ]
    for worker in workers:
        worker.ready()
    client = stack.client()
    answers = [
        client.call(request(), f"request.{scope}", message_id="same") for scope in ("east", "west")
    ]
    assert [(one["scope"], one["hosts"]) for one in answers] == [
        ("east", ["east"]),
        ("west", ["west"]),
    ]
    client.call({"type": "vm.deleted", "instance": "vm"}, "event.east")
    stream = write_stream(
        stack.folder / "s.jsonl", [request("x", zone="az-a"), request("y", zone="az-b")]
    )
    done = stack.run("submit", "--json", stream, scope_by_zone="az-a=east,az-b=west")
    assert [one["host"] for one in json_lines(done.stdout)] == ["east", None]
    status = json.loads(stack.run("status", "--json", scope="west").stdout)
    assert (status["healthy"], status["hosts"], status["holds"]) == (True, 1, 1)


def test_notifications_come_through_a_queue_of_our_own(stack):
    stack.fleet(host("a"))
    client = stack.client()
    client.channel.exchange_declare("nova", "topic")
    client.channel.queue_declare("versioned_notifications.info", durable=True)
    client.channel.queue_bind("versioned_notifications.info", "nova")
    worker = stack.worker(notifications_url=stack.settings["broker_url"]).ready()
    worker.wait_for_log("reading Nova's notifications")
    client.call(request())
    landing = notification("instance.create.end", "vm", on="a")
    foreign = {"type": "object.deleted", "object": host("a")}
    for body in (notification("instance.update", "vm", on="a"), foreign, landing, landing):
        client.channel.basic_publish("nova", "versioned_notifications.info", json.dumps(body))
    client.wait(lambda: len(client.published("receipt.")) == 2)
    assert len({one["seq"] for one in client.published("receipt.")}) == 1
    assert client.wait(lambda: client.published("reservation.deleted"))[0]["reason"] == "confirmed"
    assert len(client.drain("versioned_notifications.info")) == 4


def test_a_stalled_subscriber_never_blocks_placement_and_a_full_queue_refuses(stack):
    stack.fleet(host("a"))
    worker = stack.worker(queue_length=3).ready()
    client = stack.client()
    bounds = {"x-max-length": 1, "x-overflow": "reject-publish"}
    client.channel.queue_declare("stalled", durable=True, arguments=bounds)
    client.channel.queue_bind("stalled", "moorage.results", "#")
    assert {client.call(request(f"vm{n}", gib=1))["outcome"] for n in range(5)} == {"placed"}
    client.wait(lambda: len(client.published("decision.")) == 5)
    until(lambda: "moorage_unconfirmed_results_total 9.0" in worker.get("/metrics").text)
    worker.terminate()
    with pytest.raises(pika.exceptions.NackError):
        [client.publish(request()) for _ in range(10)]


async def test_the_client_and_the_web_process_over_the_broker(stack):
    stack.fleet(host("a"))
    worker, web = stack.worker(), stack.start("web")
    worker.ready()
    async with connect(stack.settings["broker_url"], api_url=web.ready().url) as client:
        decision = await client.place(nova_request(hosts=["a"]), message_id="m")
        assert await client.place(request("vm", 8), message_id="m") == decision
        assert (await client.send({"type": "hold.released", "instance": "vm"})).outcome == "applied"
        results = client.results(["reservation.*"], after=decision.seq)
        assert [(await anext(results)).reason for _ in range(2)] == ["placed", "released"]
        await results.aclose()


def test_tail_stops_after_its_count_without_an_error(stack):
    stack.fleet(host("a"))
    stack.worker().ready()
    command = [*MOORAGE, "tail", "--topic", "decision.#", "--count", "1", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(stack.settings), **pipes) as tail:
        assert tail.stderr.readline() == "Following scope default.\n"
        stack.client().call(request())
        assert (json.loads(tail.stdout.read())["host"], tail.stderr.read()) == ("a", "")
    assert tail.returncode == 0
