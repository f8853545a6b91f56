"""The journal says who sent a message, and who purged dead letters."""

import asyncio
import getpass
import json
import os
import socket

import pytest

from moorage.client import connect
from moorage.services.worker import batch
from moorage.store.journal import LookedUp
from moorage.wire.inbound import decode
from tests.servers.polling import until
from tests.support.build import host, request
from tests.support.core import Core

RELEASED = {"type": "hold.released", "instance": "vm"}
HERE = socket.gethostname()


@pytest.fixture
def worker(stack):
    stack.fleet(host("a"))
    return stack.worker().ready()


@pytest.fixture
def command(cli, stack):
    def run(*words):
        servers = (f"--{key.replace('_', '-')}={url}" for key, url in stack.settings.items())
        return cli(*words, *servers)

    return run


def journalled(stack, topic):
    query = "SELECT body FROM moorage_journal WHERE topic LIKE $1 ORDER BY seq"
    return [json.loads(row["body"]) for row in stack.sql(query, topic)]


def bury(client, *message_ids):
    for message_id in message_ids:
        client.call(b"not json", message_id=message_id)
    queue = client.channel.queue_declare
    until(lambda: queue("moorage.dead", passive=True).method.message_count == len(message_ids))


def test_the_header_is_in_the_answer_the_journal_and_the_log(stack, worker, command):
    client = stack.client()
    assert client.call(request(), message_id="m", headers={"by": "ann"})["by"] == "ann"
    assert client.call(request(), message_id="m", headers={"by": "bob"})["by"] == "ann"
    assert client.event(RELEASED, headers={"by": "bob"})["by"] == "bob"
    assert [one["by"] for one in journalled(stack, "decision.%")] == ["ann"]
    assert [one["by"] for one in journalled(stack, "receipt.%")] == ["bob"]
    assert worker.wait_for_log("decision")["by"] == "ann"
    assert "(by ann)" in command("why", "vm").out

    for headers, by in [
        (None, None),
        ({"by": ""}, None),
        ({"by": 7}, None),
        ({"by": "a\0b"}, "a\\0b"),
        ({"by": "é" * 999}, "é" * 255),
    ]:
        receipt = client.event(RELEASED, headers=headers)
        assert (receipt["outcome"], receipt.get("by")) == ("applied", by)


def test_a_message_that_is_rejected_or_fails_keeps_its_sender(monkeypatch):
    core = Core(host("a"))
    applied = batch.Batch(core.state, 1, LookedUp(core.now, {}, {}))

    def answer(body, message_id, by):
        message = decode("request", json.dumps(body).encode(), message_id)._replace(by=by)
        reply = json.loads(applied.add(message).reply)
        return reply["outcome"], reply["by"]

    assert answer(request(), "m", "ann") == ("placed", "ann")
    assert answer(request("other"), "m", "bob") == ("rejected", "bob")
    assert answer([], "", "cy") == ("rejected", "cy")
    faults, step = [ZeroDivisionError()], batch.step

    def failing_once(*given):
        if faults:
            raise faults.pop()
        return step(*given)

    monkeypatch.setattr(batch, "step", failing_once)
    assert answer(request("other"), "", "di") == ("failed", "di")


@pytest.mark.usefixtures("worker")
def test_the_client_names_its_user_unless_a_call_names_another(stack):
    async def senders(**options):
        async with connect(stack.settings["broker_url"], **options) as client:
            decision, receipt = await client.place(request()), await client.send(RELEASED)
            other = json.loads(await client.call("event", RELEASED, by="bob"))
        return decision.by, receipt.by, other["by"]

    assert asyncio.run(senders(user="ann")) == ("ann", "ann", "bob")
    assert asyncio.run(senders()) == (None, None, "bob")


@pytest.mark.usefixtures("worker")
@pytest.mark.parametrize(("user", "name"), [("ann", "ann"), ("é/a:b@c #", "é/a_b@c #"), ("", None)])
def test_commands_journal_who_ran_them(stack, command, monkeypatch, user, name):
    monkeypatch.setattr(getpass, "getuser", lambda: user or {}["no such uid"])
    bury(stack.client(), "junk")

    assert command("reservations", "release", "vm").status == 0  # Straight to the broker.
    assert command("dead", "purge").status == 0  # Through the command's own API.

    until(lambda: len(journalled(stack, "receipt.%")) == 2)
    assert {one["by"] for one in journalled(stack, "receipt.%")} == {
        f"{name or os.getuid()}@{HERE}"
    }


@pytest.mark.usefixtures("worker")
def test_over_http_the_credentials_name_the_sender(stack, cli):
    url = stack.start("web", web_credentials="ops:secret").ready().url
    ran = cli("reservations", "release", "vm", "--url", url.replace("//", "//ops:secret@"))
    assert ran.status == 0
    assert [one["by"] for one in journalled(stack, "receipt.%")] == ["ops"]


def test_a_purge_is_journalled_even_if_it_has_to_wait_for_a_leader(stack, worker, command):
    client = stack.client()
    bury(client, "one", "two")
    first, second = (letter["id"] for letter in command("dead", "list", "--json").results)
    worker.terminate()

    assert command("dead", "purge", "one").out == "Purged 1 dead letter.\n"
    assert command("dead", "purge", "absent").status == 2
    stack.worker().ready()
    client.event(RELEASED)

    purge, _ = journalled(stack, "receipt.%")
    assert purge["event"] == {"type": "dead_letters.purged", "ids": [first]}
    assert (purge["outcome"], purge["explanation"]) == (
        "applied",
        f"Purged 1 dead letter: {first}.",
    )
    assert [letter["id"] for letter in command("dead", "list", "--json").results] == [second]
