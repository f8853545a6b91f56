"""What a real worker does not make requests wait for."""

import os

from tests.support.build import host, request


def test_requests_are_answered_between_the_hosts_of_a_large_change(stack):
    def fleet(used):
        stack.fleet(*(host(f"h{number:04}", used=(0, used)) for number in range(3_000)))

    fleet(0)
    worker, client, decided = stack.worker().ready(), stack.client(), []
    loaded = len(worker.logged("source applied"))
    fleet(1)
    while len(worker.logged("source applied")) == loaded:
        asked = request(options={"max_candidates": 1})
        sent = [client.publish(asked) for _ in range(5)]
        decided += (client.answer(one)["seq"] for one in sent)

    rows = stack.sql("SELECT seq FROM moorage_journal WHERE topic = 'hypervisor.applied'")
    changes = sorted(row["seq"] for row in rows)[3_000:]
    assert len(changes) == 3_000
    assert any(changes[0] < seq < changes[-1] for seq in decided)


def test_a_standby_is_ready_and_takes_over_before_it_has_read_its_fleet(stack):
    stack.fleet(host("a"))
    leader = stack.worker().ready()
    os.mkfifo(endless := stack.folder / "endless.json")  # Reading it waits for a writer.
    standby = stack.worker(fleet=endless).ready()
    leader.terminate()

    assert stack.client().call(request())["host"] == "a"
    assert standby.logged("lock taken")
