"""Today's processes on the databases that a release left behind."""

import asyncio
import gzip
import json
import re
import shutil

import asyncpg
import pytest

from moorage.wire.journal.checkpoint import decode_checkpoint
from moorage.wire.objects import dump_object
from tests.released.corrections import corrected_report
from tests.released.releases import (
    Api,
    by_key,
    copy_configuration,
    differences,
    object_differences,
    read_json,
)

# These differ between two runs of one version.
PER_RUN = {"at", "seq", "epoch", "id", "message_id"}


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.param


@pytest.fixture
def expected(release, database):
    return read_json(release / f"expected/{database}.json.gz")


@pytest.fixture
def restored(release, database, stack):
    """A stack whose database is the release's."""
    copy_configuration(release, stack.folder)
    stack.settings["config"] = "settings.yaml"
    if database == "sqlite":
        shutil.copy(release / "ledger.sqlite", stack.folder)
        stack.settings["database_url"] = "sqlite:///ledger.sqlite"
    else:
        asyncio.run(restore(release / "postgres.sql.gz", stack.settings["database_url"]))
    return stack


async def restore(dump, url):
    script = gzip.decompress(dump.read_bytes()).decode()
    connection = await asyncpg.connect(url)
    try:
        await connection.execute(re.sub(r"(?m)^\\(un)?restrict .*", "", script))  # Only for psql.
    finally:
        await connection.close()


def test_a_follower_reads_what_the_release_read(restored, expected):
    api = Api(restored.start("web"))
    snapshot = api.get("snapshot")
    assert snapshot["seq"] == expected["snapshot"]["seq"]
    assert object_differences(expected["snapshot"]["items"], snapshot["items"]) == []
    assert differences(expected["journal"], api.get("journal")["entries"]) == []
    why = {one: api.get("why", instance=one, host="h02") for one in expected["why"]}
    released = {one: corrected_report(report) for one, report in expected["why"].items()}
    assert differences(released, why) == []


def test_a_worker_carries_on_as_the_release_did(restored, database, expected):
    if database == "sqlite":
        del restored.settings["broker_url"]
        api = Api(restored.start("up"))
    else:
        restored.start("worker").ready()
        api = Api(restored.start("web"))

    probes = expected["probes"]
    answers = [api.post("queries", probe["body"]) for probe in probes]
    assert differences([probe["answer"] for probe in probes], answers, ignore=PER_RUN) == []

    repeated = [message | {"answer": api.send(message)} for message in expected["messages"]]
    assert differences(expected["messages"], repeated) == []

    later = [message | {"answer": api.send(message)} for message in expected["later_messages"]]
    assert differences(expected["later_messages"], later, ignore=PER_RUN) == []
    assert room_taken(api.get("snapshot")) == room_taken(expected["later_snapshot"])

    last = expected["snapshot"]["seq"]
    published = api.get("journal", after=last)["entries"]
    assert published[0]["result"]["seq"] == last + 1
    assert published[0]["result"]["epoch"] > expected["journal"][-1]["result"]["epoch"]


def test_a_checkpoint_holds_the_state_that_its_journal_led_to(release):
    expected = read_json(release / "expected/sqlite.json.gz")
    objects = {}
    for entry in expected["journal"][: expected["checkpoint_seq"]]:
        if changed := entry["result"].get("object"):
            [key] = by_key([changed])
            objects[key] = None if entry["topic"].endswith(".deleted") else changed
    state = decode_checkpoint((release / "checkpoint.zst").read_bytes())
    assert state.seq == expected["checkpoint_seq"]
    today = json.loads(json.dumps([dump_object(one) for one in state]))
    assert object_differences(filter(None, objects.values()), today) == []
    # Without its digests, the next read of the fleet file would undo what events have changed.
    assert len(state.digests["fleet"]) == len(
        read_json(release / "expected/fleets.json.gz")["fleet.yaml"]
    )


def room_taken(snapshot):
    """The host and the size of each VM and reservation."""
    return {
        key: {field: one["spec"].get(field) for field in ("host", "targetHost", "resources")}
        for key, one in by_key(snapshot["items"]).items()
        if one["kind"] in {"VirtualMachine", "Reservation"}
    }
