"""Particular faults, one at a time. The chaos run mixes the common ones."""

import json
import os
import sys
import time
from datetime import datetime

import pytest

from tests.reservations.ledger import FLAVORS, ID, batch, terms
from tests.servers import Postgres, RabbitMQ
from tests.servers.databases import fill_disk, free_disk
from tests.servers.polling import until
from tests.services.worker import saboteur
from tests.support.build import host, request, slot, write_fleet
from tests.support.stack import Stack

SABOTEUR = [sys.executable, saboteur.__file__]


def test_a_new_holder_with_a_stale_inventory_overbooks_nothing_and_leaks_nothing(stack):
    stale = write_fleet(stack.folder / "stale.json", [host("a", gib=32)])
    os.utime(stale, (time.time() - 3_600,) * 2)
    stack.fleet(host("a", gib=32))
    first = stack.worker(hold_seconds=6).ready()
    stack.worker(fleet=stale, hold_seconds=6).ready()
    client = stack.client()
    for name in ("arrives", "vanishes"):
        assert client.call(request(name))["host"] == "a"
    stack.fleet(host("a", gib=32, used=(4, 16), listed=["arrives"]))
    client.wait(lambda: client.published("reservation.deleted"))
    first.kill()

    # No event says anything more about either VM, and the successor's file lists neither.
    client.wait(
        lambda: any(one["reason"] == "expired" for one in client.published("reservation.deleted"))
    )
    assert [client.call(request(name))["outcome"] for name in "xy"] == ["placed", "no_host"]


def test_a_restart_brings_back_nothing_that_was_deleted_and_starts_from_a_checkpoint(stack):
    reserved = slot("s", "a", 4, 16)
    stack.fleet(host("a", gib=16), reserved)
    worker = stack.worker(checkpoint_entries=1).ready()
    client = stack.client()
    client.event({"type": "object.deleted", "object": reserved})
    for number in range(20):
        client.event({"type": "vm.deleted", "instance": f"old{number}"})
    until(lambda: any(one["seq"] > 15 for one in worker.logged("checkpoint written")))
    worker.terminate()
    stack.sql("UPDATE moorage_checkpoint SET at = at - 8 * 86400")

    worker = stack.worker().ready()
    worker.wait_for_log("journal pruned")
    assert stack.sql("SELECT min(seq) FROM moorage_journal")[0][0] > 15
    worker.kill()
    stack.worker().ready()
    assert client.call(request())["host"] == "a"
    assert (
        "was deleted"
        in client.event({"type": "vm.landed", "instance": "old19", "host": "a"})["explanation"]
    )


def test_a_message_that_raises_takes_no_other_with_it(stack):
    stack.fleet(host("a", gib=32))
    stack.worker(program=SABOTEUR).ready()
    client = stack.client()
    sent = [client.publish(request(name)) for name in ("before", "raises", "after")]
    assert [client.answer(one)["outcome"] for one in sent] == ["placed", "failed", "placed"]
    assert json.loads(until(lambda: client.drain("moorage.dead"))[0][1])["instance"] == "raises"


def test_a_message_that_kills_workers_is_given_up_and_its_batch_is_not(stack):
    stack.fleet(host("a", gib=32))
    stack.worker().ready().terminate()
    client = stack.client()
    sent = [
        client.publish(request(name), message_id=name) for name in ("before", "crashes", "after")
    ]

    def answered():
        worker = stack.worker(program=SABOTEUR, lease_seconds=1)
        client.wait(lambda: worker.process.poll() is not None or sent[2] in client.replies)
        return sent[2] in client.replies

    assert any(answered() for _ in range(7))
    assert [client.answer(one)["outcome"] for one in sent] == ["placed", "failed", "placed"]


def test_a_full_disk_is_reported_and_counts_against_no_message(stack):
    stack.fleet(host("a"))
    workers = [stack.worker().ready(), stack.worker().ready()]
    client = stack.client()
    fill_disk(stack.settings["database_url"])
    sent = client.publish(request(), message_id="m")
    until(lambda: sum(len(one.logged("lock taken")) for one in workers) > 7)
    assert ["No space left" in one.faults() for one in workers] == [True, True]
    status = stack.run("status")
    assert (status.returncode, "No space left" in status.stdout) == (3, True)
    free_disk(stack.settings["database_url"])
    assert client.answer(sent)["outcome"] == "placed"
    for worker in workers:
        worker.ready()
    assert stack.run("status").returncode == 0


def test_a_message_whose_values_the_database_refuses_is_given_up(stack):
    stack.fleet(host("a"))
    stack.worker(program=SABOTEUR).ready()
    client = stack.client()
    sent = [client.publish(request(name), message_id=name) for name in ("unstorable", "after")]
    assert [client.answer(one)["outcome"] for one in sent] == ["failed", "placed"]


def test_a_long_step_keeps_the_lock_and_a_hung_one_loses_it(stack):
    stack.fleet(host("a"))
    stack.worker(program=SABOTEUR, lease_seconds=3, heartbeat_seconds=600).ready()
    stack.worker().ready()
    client = stack.client()
    assert client.call(request("dawdles"))["epoch"] == 1
    client.publish(request("hangs"))
    until(lambda: stack.sql("SELECT epoch FROM moorage_lease")[0][0] > 1)
    # The hung leader may yet be given this one, and only a message with an id is taken from it.
    assert client.call(request("next"), message_id="next")["outcome"] == "placed"


def test_the_largest_commitments_cost_neither_the_lock_nor_a_connection(stack):
    stack.fleet(*FLAVORS, *(host(f"h{n}", 1_024, 4_096) for n in range(200)))
    leader, client = stack.worker(lease_seconds=3).ready(), stack.client()
    events = [
        batch(terms(2_000 * 128)),
        batch(terms(2**30, "endless", allowRejection=False)),
        batch(deleted=[ID, "endless"]),
    ]
    receipts = [client.event(event) for event in events]
    assert [(one["outcome"], one["epoch"]) for one in receipts] == [("applied", 1)] * 3
    assert leader.logged("retrying") == []


@pytest.mark.parametrize("name", ["lands-unseen", "never-lands"])
def test_a_doubtful_commit_raises_the_epoch_and_is_answered_once(stack, name):
    stack.fleet(host("a", gib=32))
    stack.worker(program=SABOTEUR).ready()
    client = stack.client()
    decision = client.call(request(name), message_id="m")
    assert (decision["outcome"], decision["epoch"]) == (
        "placed",
        1 if name == "lands-unseen" else 2,
    )
    assert [client.call(request(one))["outcome"] for one in "xy"] == ["placed", "no_host"]
    client.wait(lambda: len({one["seq"] for one in client.published("reservation.applied")}) == 2)


def test_a_worker_whose_clock_is_a_day_out_goes_by_the_databases(stack):
    stack.fleet(host("a", gib=16))
    holder = stack.worker().ready()
    skewed = stack.worker(program=SABOTEUR, env={"CLOCK_SKEW": "86400"}).ready()
    client = stack.client()
    first = client.call(request())
    assert skewed.logged("lock taken") == []
    holder.terminate()
    second = client.call(request("next"), headers={"deadline": int(time.time() + 3_600)})
    assert (second["outcome"], second["epoch"]) == ("no_host", first["epoch"] + 1)
    assert abs(datetime.fromisoformat(second["at"]).timestamp() - time.time()) < 3_600


def test_loading_10_000_hosts_costs_neither_the_lease_nor_the_connection(stack):
    stack.fleet(host("first"))
    worker = stack.worker().ready()
    stack.fleet(*(host(f"h{n}", listed=[f"vm{n}-{k}" for k in range(5)]) for n in range(10_000)))
    worker.wait_for_log("source applied", count=3)
    decision = stack.client().call(request(options={"max_candidates": 1}))
    assert (decision["candidates"], decision["epoch"], worker.logged("retrying")) == (10_000, 1, [])


def test_tls_and_readiness_through_outages(tmp_path):
    with (
        RabbitMQ(tls=True) as broker,
        Postgres(tls=True) as database,
        Stack(tmp_path, broker.url, database.create_database(tls=True)) as stack,
    ):
        stack.fleet(host("a"))
        untrusting = stack.worker(broker_url=broker.tls_url)
        worker = stack.worker(broker_url=f"{broker.tls_url}?cafile={broker.ca_file}").ready()
        assert "CERTIFICATE_VERIFY_FAILED" in untrusting.wait_for_log("retrying")["error"]
        untrusting.kill()
        assert stack.client().call(request())["host"] == "a"
        sessions = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name LIKE '%:%'"
        assert {row[0] for row in stack.sql(f"SELECT ssl FROM {sessions}")} == {True}

        database.stop()
        until(lambda: not worker.is_ready())
        status = stack.run("status")
        assert (status.returncode, "Cannot reach postgresql://" in status.stdout) == (3, True)
        database.start()
        worker.ready()
        broker.kill()
        until(lambda: not worker.is_ready())
        assert worker.get("/healthz").status_code == 200
        assert worker.terminate() == 0
