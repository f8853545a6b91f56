"""The lease and the journal, which must behave alike in PostgreSQL and SQLite."""

import asyncio

import asyncpg
import pytest
from alembic.script import ScriptDirectory

from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.store.journal import Checkpoint, PrunedError
from moorage.store.lease import LockLostError
from moorage.store.liquid_version import liquid_version
from moorage.store.migrations import additions, configuration
from moorage.store.schema import ADDED_TABLES, REVISIONS
from moorage.store.store import Store
from moorage.wire.journal.records import Mark, Record
from moorage.wire.results.encode import DELETION_TOPIC


@pytest.fixture(params=["postgresql", "sqlite"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/state.db"
    return request.getfixturevalue("database_url")


@pytest.fixture
async def store(url):
    opened = Store(url, "default", upgrades=True)
    await opened.prepare()
    yield opened
    await opened.close()


async def acquire(store, holder, seconds=60):
    return await store.lease.acquire(holder, seconds, await store.lease.read())


def entries(first, last, epoch=1):
    return [
        Record(seq, epoch, 100.0 + seq, "decision.nova.placed", f"m{seq}", "é", b'{"a":1}', b"\x00")
        for seq in range(first, last + 1)
    ]


async def test_the_lock_has_one_holder_and_every_taking_raises_the_epoch(store):
    assert (await acquire(store, "one")).epoch == 1
    assert await acquire(store, "two") is None
    assert (await acquire(store, "one")).epoch == 2
    await store.lease.renew(2, 0, published=0)
    assert (await acquire(store, "two")).epoch == 3


async def test_a_former_holder_can_change_nothing(store):
    await acquire(store, "one", seconds=0)
    await store.journal.commit(1, entries(1, 2))
    await acquire(store, "two")
    with pytest.raises(LockLostError):
        await store.journal.commit(1, entries(3, 4))
    with pytest.raises(LockLostError):
        await store.lease.renew(1, 60, published=2)
    assert await store.journal.read(0, 10) == entries(1, 2)
    assert (await store.lease.read())[:2] == (2, "two")


async def test_a_commit_a_renewal_and_a_checkpoint_need_the_history_that_they_were_made_on(store):
    await acquire(store, "one")
    await store.journal.commit(1, entries(1, 2))
    ours, thrown_away = entries(2, 2)[0].mark, Mark(2, 5.0)
    for records, after in [
        (entries(4, 4), None),
        (entries(2, 2), None),
        (entries(3, 3), thrown_away),
    ]:
        with pytest.raises(LockLostError):
            await store.journal.commit(1, records, after)
    for published, committed in [(3, None), (0, thrown_away), (0, Mark(3, 103.0))]:
        with pytest.raises(LockLostError):
            await store.lease.renew(1, 60, published, committed)
    await store.journal.save_checkpoint(Checkpoint(2, 1), b"lost", thrown_away)
    assert await store.journal.checkpoints() == []

    await store.lease.renew(1, 60, 2, ours)
    await store.journal.save_checkpoint(Checkpoint(2, 1), b"kept", ours)
    await store.journal.commit(1, entries(3, 3), ours)
    assert await store.journal.marked_checkpoint() == (b"kept", ours)


async def test_a_gap_in_the_journal_is_named(store):
    await acquire(store, "one")
    await store.journal.commit(1, entries(1, 4))
    await store.database.fetch("DELETE FROM moorage_journal WHERE seq = 3")
    with pytest.raises(UnavailableError, match="lacks entry 3"):
        await store.journal.read(0, 10)


async def test_liquids_version_rises_with_each_change_and_only_then(store):
    versions = [await liquid_version(store, digest) for digest in "aabba"]
    assert 2**48 < versions[0] == versions[1] < versions[2] == versions[3] < versions[4] < 2**53
    await store.database.fetch(
        "UPDATE moorage_liquid SET version = 2 * version"
    )  # A clock is set back.
    assert await liquid_version(store, "b") == 2 * versions[4] + 1


async def test_a_scope_keeps_its_hosts_until_it_gives_them_up_or_is_abandoned(store, url):
    other = Store(url, "other")
    await acquire(store, "one")
    assert await store.host_claims.claim(["a", "b"], 900) == {}
    assert await other.host_claims.claim(["b", "c"], 900) == {"b": "default"}
    await other.host_claims.release(["a"])
    await store.host_claims.release(["b"])
    assert await other.host_claims.claim(["a", "b"], 900) == {"a": "default"}
    await store.lease.renew(1, -901, published=0)
    assert await other.host_claims.claim(["a"], 900) == {}
    assert (await store.host_claims.owned(), await other.host_claims.owned()) == (set(), {*"abc"})
    await other.close()


async def test_a_batch_lands_whole_or_not_at_all(store):
    await acquire(store, "one")
    await store.journal.commit(1, entries(1, 1))
    with pytest.raises(UnavailableError):
        await store.journal.commit(1, [*entries(2, 3), entries(4, 4)[0]._replace(message_id="m1")])
    assert (await store.lease.read()).seq == 1
    assert (await store.journal.look_up(["m1", "m2"], [])).answers == {"m1": entries(1, 1)[0]}


async def test_pruning_keeps_what_a_checkpoint_or_the_outbox_still_needs(store):
    await acquire(store, "one")
    await store.journal.commit(1, entries(1, 9))
    for seq in (2, 5, 8):
        await store.journal.save_checkpoint(Checkpoint(seq, 100.0 + seq), bytes([seq]))
    assert await store.journal.prune(before=107, published=4) == 1
    assert await store.journal.prune(before=107, published=9) == 3
    assert [one.seq for one in await store.journal.checkpoints()] == [5, 8]
    assert await store.journal.newest_checkpoint(at_most=7) == bytes([5])
    assert await store.journal.read(5, 10) == entries(6, 9)
    with pytest.raises(PrunedError):
        await store.journal.read(3, 10)


async def test_a_newer_schema_is_refused(store, url):
    await store.database.fetch("UPDATE moorage_schema SET version_num = '9999'")
    older = Store(url, "default", upgrades=True)
    with pytest.raises(InvalidInputError, match="from a newer release"):
        await older.prepare()
    await older.close()


def test_the_list_of_revisions_is_alembics():
    found = ScriptDirectory.from_config(configuration()).walk_revisions()
    assert tuple(reversed([script.revision for script in found])) == REVISIONS
    assert tuple(additions.metadata.tables) == ADDED_TABLES


async def test_a_holder_frozen_with_the_row_locked_is_evicted(database_url):
    store = Store(database_url, "default", upgrades=True)
    await store.prepare()
    await acquire(store, "frozen", seconds=0)
    frozen = await asyncpg.connect(database_url, server_settings={"application_name": "frozen"})
    await frozen.execute("BEGIN; UPDATE moorage_lease SET seq = 99")
    with pytest.raises(UnavailableError, match="lock timeout"):
        await acquire(store, "successor")
    assert (await asyncio.wait_for(acquire(store, "successor"), 30)).seq == 0
    frozen.terminate()
    await store.close()


async def test_a_guess_lands_only_if_looking_up_would_have_found_nothing(database_url):
    store = Store(database_url, "default", upgrades=True)
    await store.prepare()
    await acquire(store, "one")
    deletion = entries(2, 2)[0]._replace(topic=DELETION_TOPIC, instance="gone")
    await store.journal.commit(1, [*entries(1, 1), deletion])

    async def guess(epoch=1, instances=("é",), late=0, **changes):
        now = (await store.lease.read()).now
        record = entries(3, 3)[0]._replace(at=now - late, **changes)
        return await store.journal.commit_if_new(epoch, [record], instances)

    assert not await guess(message_id="m1")
    assert not await guess(instances=["é", "gone"])
    assert not await guess(late=5)
    assert not await guess(epoch=0)
    assert (await store.lease.read()).seq == 2
    assert await guess() or await guess()  # A busy machine can make one late.
    await store.close()


async def test_cancelled_statements_give_their_connections_back(database_url):
    store = Store(database_url, "default")
    fetch = store.database.fetch
    slow = [asyncio.ensure_future(fetch("SELECT pg_sleep(100)", seconds=200)) for _ in range(6)]
    with pytest.raises(UnavailableError):  # All six connections are taken.
        await asyncio.ensure_future(fetch("SELECT 1", seconds=0.2))
    for one in slow:
        one.cancel()
    await asyncio.wait(slow)
    assert (await fetch("SELECT 7"))[0][0] == 7
    await store.close()
