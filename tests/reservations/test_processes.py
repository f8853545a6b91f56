"""Workers and controllers as real processes, on RabbitMQ and PostgreSQL."""

import signal
import sys
from pathlib import Path

import pytest

from tests.reservations.ledger import FLAVORS, batch, terms, vm_request
from tests.servers.polling import until
from tests.support.build import host, vm
from tests.support.processes import TIMEOUT, json_lines

DYING = [sys.executable, str(Path(__file__).with_name("dying_worker.py"))]


def test_a_commitment_outlasts_a_rush_and_two_controllers_do_the_work_once(stack):
    hosts = [host(f"h{n}") for n in range(4)]
    stack.fleet(*FLAVORS, *hosts, vm("precious", "h0", "m", project="p3"))
    settings = {"flavor_failover_requirements": "m=2", "failover_min_interval": "200ms"}
    for process in [stack.worker(), *(stack.start("controllers", **settings) for _ in range(2))]:
        process.ready()
    client = stack.client()
    assert client.event(batch(terms(320)))["outcome"] == "applied"

    def acknowledged():
        listed = json_lines(stack.run("reservations", "--instance", "precious", "--json").stdout)
        done = all("acknowledgedAt" in one["status"]["failoverReservation"] for one in listed)
        return done and len(listed) >= 2 and listed

    assert len(until(acknowledged, "failover cover")) == 2
    rush = [client.publish(vm_request(f"other-{n}", project="p2")) for n in range(30)]
    outcomes = [client.answer(one)["outcome"] for one in rush]
    assert outcomes.count("placed") == (1024 - 320 - 3 * 64) // 32
    assert outcomes[-1] == "no_host"
    ours = [client.publish(vm_request(f"ours-{n}")) for n in range(11)]
    assert [client.answer(one)["outcome"] for one in ours] == ["placed"] * 10 + ["no_host"]
    full = stack.run("capacity", "--flavor", "s", "--json")
    assert (full.returncode, json_lines(full.stdout)[0]["status"]["committedCapacity"]) == (1, 10)


@pytest.mark.parametrize(("moment", "stored"), [("deciding", 0), ("committed", 20)])
def test_killing_the_lock_holder_in_a_batch_leaves_all_of_it_or_none(stack, moment, stored):
    def written():
        rows = stack.sql("SELECT topic FROM moorage_journal")
        topics = [row["topic"] for row in rows]
        return topics.count("reservation.applied"), topics.count("committedresource.applied")

    stack.fleet(FLAVORS[0], *(host(f"h{n}") for n in range(3)))
    doomed = stack.worker(program=DYING, env={"DIE": moment}, lease_seconds=1).ready()
    client = stack.client()
    sent = client.publish(batch(terms(320), terms(320, "second")), "event.default", message_id="b")
    assert doomed.process.wait(TIMEOUT) == -signal.SIGKILL
    assert written() == (stored, stored // 10)
    stack.worker()
    assert client.answer(sent)["outcome"] == "applied"
    assert written() == (20, 2)
