"""Some statements are written oddly to steer the query planner. These tests check the plans."""

import json

import pytest

from moorage.store import history
from moorage.store.decisions import Decisions
from moorage.store.store import Store
from moorage.wire.journal.records import Record

BY_MESSAGE, BY_INSTANCE = "moorage_journal_by_message_id", "moorage_journal_by_instance"
ENTRIES = 3_000


def entry(seq, instance):
    return Record(seq, 1, 0.0, "decision.nova.placed", f"m{seq}", instance, b"{}", None)


STATEMENTS = {
    "look_up": (lambda store: store.journal.look_up(["m1"], ["vm"]), {BY_MESSAGE, BY_INSTANCE}),
    "about": (lambda store: Decisions(store).about("vm", 5), {BY_INSTANCE}),
    "last_decisions": (lambda store: history.last_decisions(store, "vm", 5), {BY_INSTANCE}),
    "commit_if_new": (
        lambda store: store.journal.commit_if_new(1, [entry(ENTRIES + 1, "vm")], ["vm"]),
        {BY_MESSAGE, BY_INSTANCE},
    ),
}


async def journal_with(url, entries):
    store = Store(url, "default", upgrades=True)
    await store.prepare()
    await store.lease.acquire("one", 60, await store.lease.read())
    await store.journal.commit(1, [entry(seq, "vm") for seq in range(1, entries + 1)])
    return store


async def explained(store, statement, explain):
    """The plan of the one statement that `statement` runs."""
    fetch, plans = store.database.fetch, []

    async def explaining(sql, *args, **options):
        plans.append(await fetch(f"{explain} {sql}", *args))
        return []

    store.database.fetch = explaining
    try:
        await statement(store)
    finally:
        await store.close()
    (plan,) = plans
    return plan


def journal_scans(node):
    """The index of each read of the journal, or None where the whole table is read."""
    is_scan = node["Node Type"] in {
        "Seq Scan",
        "Index Scan",
        "Index Only Scan",
        "Bitmap Index Scan",
    }
    if is_scan and node.get("Index Name", node.get("Relation Name")).startswith("moorage_journal"):
        yield node.get("Index Name")
    for child in node.get("Plans", ()):
        yield from journal_scans(child)


@pytest.mark.parametrize(("entries", "analysed"), [(0, False), (1, True), (ENTRIES, True)])
@pytest.mark.parametrize("name", STATEMENTS)
async def test_postgresql_reads_the_journal_by_the_right_index(
    database_url, name, entries, analysed
):
    """A cached plan may date from any of these states, and has to suit a large journal."""
    statement, indexes = STATEMENTS[name]
    store = await journal_with(database_url, entries)
    if analysed:
        await store.database.fetch("ANALYZE")
    ((plan,),) = await explained(store, statement, "EXPLAIN (FORMAT JSON)")
    assert set(journal_scans(json.loads(plan)[0]["Plan"])) == indexes


@pytest.mark.parametrize("name", [name for name in STATEMENTS if name != "commit_if_new"])
async def test_sqlite_reads_the_journal_by_the_right_index(tmp_path, name):
    """Nothing runs ANALYZE in SQLite, so its plans do not depend on the rows."""
    statement, indexes = STATEMENTS[name]
    store = await journal_with(f"sqlite:///{tmp_path}/state.db", 1)
    steps = [row[-1] for row in await explained(store, statement, "EXPLAIN QUERY PLAN")]
    reads = [step.split() for step in steps if " moorage_journal" in step]
    assert {(words[0], *words[4:5]) for words in reads} == {("SEARCH", one) for one in indexes}
