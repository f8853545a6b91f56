"""What a follower makes of each kind of message, on the in-process bus."""

import asyncio

import orjson
import pytest

from moorage.broker import topology
from moorage.broker.bus import BusSession
from moorage.broker.interface import Outgoing
from moorage.engine.pipeline import Registry
from moorage.services import follower as following
from moorage.services.follower import Follower
from moorage.services.process import Process
from moorage.services.worker.outbox import as_result
from moorage.wire import limits
from tests.kubernetes.embedded import Embedded, eventually
from tests.support.build import host, request


class Pair:
    """A leader, and a follower of its database that gets only the results that a test sends."""

    def __init__(self, leader):
        self.leader = leader
        self.process = Process(leader.servers, "default", Registry())
        self.process.broker.shared = True
        self.replica = self.process.replica

    async def place(self, name):
        """The results of a placement: its decision and its hold."""
        before = self.leader.state.seq
        await self.leader.place(name)
        records = await self.leader.process.store.journal.read(before, 100)
        assert [one.topic for one in records] == ["decision.nova.placed", "reservation.applied"]
        return [as_result(record, "default") for record in records]

    async def send(self, *messages):
        expected = sum(self.outcomes.values()) + len(messages)
        async with await self.process.broker.connect("test") as session:
            await session.publish(messages)
        await eventually(lambda: sum(self.outcomes.values()) == expected)

    @property
    def outcomes(self):
        return {
            sample.labels["outcome"]: sample.value
            for family in self.process.metrics.registry.collect()
            for sample in family.samples
            if sample.name == "moorage_follower_results_total" and sample.value
        }

    def agree(self):
        ours, theirs = self.replica.state, self.leader.state
        return (ours.seq, ours.by_kind, ours.sources) == (
            theirs.seq,
            theirs.by_kind,
            theirs.sources,
        )


@pytest.fixture
async def pair(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "_SAFETY_NET_SECONDS", 3_600)
    async with Embedded(tmp_path, fleet=[host("a")]) as leader:
        pair = Pair(await leader.loaded())
        follower = Follower(pair.process, "test")
        running = asyncio.create_task(follower.run())
        # It is idle once it has subscribed, has read the journal, and waits for a reason to again.
        await eventually(lambda: follower._subscribed and follower._read_now._waiters)
        yield pair
        running.cancel()
        await asyncio.wait([running])
        await pair.process.store.close()


def changed(message, **fields):
    return message._replace(body=orjson.dumps(orjson.loads(message.body) | fields))


async def test_results_are_applied_without_the_journal_and_checked_by_the_next_query(pair):
    decision, hold = await pair.place("vm")
    await pair.send(hold, decision, hold)
    assert pair.agree()
    assert (pair.outcomes, pair.replica.unchecked) == ({"applied": 2, "known": 1}, 2)
    await pair.replica.catch_up()
    assert (pair.agree(), pair.replica.unchecked, pair.replica.loads) == (True, 0, 1)


async def test_what_is_no_entry_of_the_scope_is_ignored(pair):
    before = pair.replica.state.seq
    preview = await pair.leader.client.query(request())
    decision, _ = await pair.place("vm")
    await pair.send(
        changed(decision, scope="other"),
        changed(decision, seq=str(before + 1)),
        decision._replace(body=preview.model_dump_json().encode()),
        *(Outgoing(topology.RESULTS, "x", body) for body in (b"", b"\xff", b"[]", b"{}")),
    )
    assert (pair.outcomes, pair.replica.state.seq) == ({"ignored": 7}, before)


async def test_a_truncated_decision_is_enough_and_a_truncated_object_is_read(pair, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "RESULT_BYTES", 10)
        results = await pair.place("vm")
    assert all(orjson.loads(one.body)["truncated"] for one in results)
    await pair.send(*results)
    await eventually(pair.agree)
    assert (pair.outcomes, pair.replica.loads) == ({"applied": 1, "unusable": 1}, 1)


@pytest.mark.parametrize("fields", [{"version": 99}, {"object": {"kind": "?"}}, {"version": None}])
async def test_an_unreadable_result_is_read_from_the_journal(pair, fields):
    decision, hold = await pair.place("vm")
    await pair.send(decision, changed(hold, **fields))
    await eventually(pair.agree)
    assert pair.outcomes == {"applied": 1, "unusable": 1}


@pytest.mark.parametrize("journalled", [True, False])
async def test_a_query_never_sees_a_result_that_the_journal_does_not_have(pair, journalled):
    """Another installation on the same virtual host could publish one."""
    decision, hold = await pair.place("vm")
    await pair.send(decision, hold)
    foreign = changed(hold, seq=pair.replica.state.seq + 1, object=host("foreign"))
    await pair.send(foreign._replace(routing_key="hypervisor.applied"))
    assert "foreign" in pair.replica.state.hosts
    if journalled:
        await pair.place("next")
    await pair.replica.catch_up()
    assert pair.agree()


async def test_applied_results_are_checked_before_many_pile_up(pair, monkeypatch):
    monkeypatch.setattr(following, "_MAX_UNCHECKED", 4)
    await pair.send(*await pair.place("x"), *await pair.place("y"))
    await eventually(lambda: pair.replica.unchecked == 0)
    assert pair.outcomes == {"applied": 4}


@pytest.mark.parametrize(
    "restore",
    [
        "DELETE FROM moorage_journal WHERE seq > $1",
        "UPDATE moorage_journal SET at = at + 1 WHERE seq > $1",
    ],
)
async def test_a_journal_that_is_not_what_it_was_is_loaded_again(pair, restore):
    before = pair.replica.state.seq
    await pair.place("vm")
    await pair.replica.catch_up()
    await pair.process.store.database.fetch(restore, before)
    async with pair.replica.current() as state:
        assert state.seq == (before if "DELETE" in restore else before + 2)
    assert pair.replica.loads == 2


async def test_results_are_acknowledged_in_bulk_and_the_last_ones_when_it_is_quiet(
    pair, monkeypatch
):
    acknowledged, ack = [], BusSession.ack

    async def counting(session, delivery, **options):
        acknowledged.append(delivery.body)
        await ack(session, delivery, **options)

    monkeypatch.setattr(BusSession, "ack", counting)
    await pair.send(*[Outgoing(topology.RESULTS, "x", b"")] * (2 * following.PAGE))
    await eventually(lambda: acknowledged)
    assert len(acknowledged) <= 4
    monkeypatch.setattr(following, "_SAFETY_NET_SECONDS", 0.05)
    await pair.send(Outgoing(topology.RESULTS, "x", b"last"))
    await eventually(lambda: b"last" in acknowledged)
