"""Having the release write its ledgers and captures, and noting what it reads back from them."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import yaml

from tests.released.freeze import scenario
from tests.released.releases import Api, copy_configuration, replay, write_json
from tests.released.surface.declared import CHECKOUT
from tests.servers import Postgres
from tests.servers.polling import until
from tests.servers.postgres import POSTGRES
from tests.support.build import SECRET
from tests.support.processes import Daemon, moorage

FIRST_START = datetime(2025, 1, 1, 0, 0, tzinfo=UTC)
# A worker writes a checkpoint at once if the last one is over six hours old.
SECOND_START = datetime(2025, 1, 1, 7, 0, tzinfo=UTC)
THIRD_START = datetime(2025, 2, 1, 0, 0, tzinfo=UTC)
CAPTURES = {
    "whole": ("--since", FIRST_START.isoformat()),
    "since-checkpoint": ("--since", SECOND_START.isoformat()),
    "anonymised": ("--since", FIRST_START.isoformat(), "--anonymise"),
}
BACKDATED = [sys.executable, Path(__file__).with_name("backdated.py")]


def freeze_ledgers(release, scratch):
    # With its own copy of the shipped pipelines, a ledger is not changed by later ones.
    shutil.copytree(CHECKOUT / "pipelines", release / "pipelines")
    _write_yaml(release / "pipelines/pack-by-cpu.yaml", scenario.pipelines())
    _write_yaml(release / "settings.yaml", scenario.SETTINGS)
    _write_yaml(release / "fleet.yaml", scenario.fleet())
    copy_configuration(release, scratch)
    _freeze_sqlite(release, scratch)
    _freeze_postgres(release, scratch)


def _write_yaml(path, document):
    plain = json.loads(json.dumps(document))  # Shared parts would become YAML anchors.
    path.write_text(
        yaml.safe_dump(plain, allow_unicode=True, default_flow_style=None, sort_keys=False)
    )


def _freeze_sqlite(release, scratch):
    url = "sqlite:///ledger.sqlite"
    expected = _fill(scratch, url)
    shutil.copy(scratch / "ledger.sqlite", release)
    with closing(sqlite3.connect(scratch / "ledger.sqlite")) as database:
        [(data,)] = database.execute("SELECT data FROM moorage_checkpoint ORDER BY -seq LIMIT 1")
    (release / "checkpoint.zst").write_bytes(data)

    replays = {}
    for name, flags in CAPTURES.items():
        capture = release / f"capture-{name}.jsonl.gz"
        words = ("capture", "--output", capture, *flags)
        moorage(*words, cwd=scratch, database_url=url).check_returncode()
        replays[capture.name] = replay(capture)
    write_json(release / "expected/replays.json.gz", replays)
    with _running(scratch, url, THIRD_START) as (up, api):
        for name in ("exported.yaml", "exported.json"):
            moorage("fleet", "export", "--url", up.url, "-o", release / name).check_returncode()
        _write_expected(release, "sqlite", expected | _carry_on(api))


def _freeze_postgres(release, scratch):
    with Postgres() as server:
        url = server.create_database()
        expected = _fill(scratch, url)
        pg_dump = POSTGRES.find().resolve().with_name("pg_dump")
        # INSERT statements need no psql to restore them.
        options = ["--inserts", "--no-owner", "--no-privileges", "--compress=9"]
        subprocess.run([pg_dump, *options, "--file", release / "postgres.sql.gz", url], check=True)
        with _running(scratch, url, THIRD_START) as (_, api):
            _write_expected(release, "postgres", expected | _carry_on(api))


def _write_expected(release, database, expected):
    """The bodies that were sent lose the tests' made-up password. The answers stay whole."""
    sent = (*expected["messages"], *expected["later_messages"], *expected["probes"])
    for one in sent:
        one["body"] = json.loads(re.sub(rf'"[^"]*{SECRET}[^"]*"', '""', json.dumps(one["body"])))
    write_json(release / f"expected/{database}.json.gz", expected)


def _carry_on(api):
    """What the release does with the frozen ledger when it is started on it much later."""
    messages = _send(api, scenario.after_upgrade())
    return {"later_messages": messages, "later_snapshot": api.get("snapshot")}


def _fill(scratch, url):
    with _running(scratch, url, FIRST_START) as (up, api):
        up.wait_for_log("checkpoint written")
        messages = _send(api, scenario.before_checkpoint())
        _wait_for_controllers(api)
    with _running(scratch, url, SECOND_START) as (up, api):
        checkpoint = up.wait_for_log("checkpoint written")["seq"]
        messages += _send(api, scenario.after_checkpoint())
        _wait_for_controllers(api)
        for message in messages:
            assert api.send(message) == message["answer"], message
        answers = [message["answer"] for message in messages]
        decisions = [one["id"] for one in answers if "hosts" in one]
        return {
            "checkpoint_seq": checkpoint,
            "messages": messages,
            "snapshot": api.get("snapshot"),
            "journal": api.get("journal")["entries"],
            "why": {one: api.get("why", instance=one, host="h02") for one in decisions},
            "probes": [
                {"body": body, "answer": api.post("queries", body)} for body in scenario.probes()
            ],
        }


@contextmanager
def _running(scratch, url, start):
    clock = {"SECONDS_BACK": str(time.time() - start.timestamp())}
    settings = {"config": "settings.yaml", "database_url": url}
    with Daemon(scratch, "up", program=BACKDATED, env=clock, **settings) as up:
        yield up, Api(up)
        assert up.terminate() == 0


def _send(api, bodies):
    messages, winner = [], ""
    for message_id, body in bodies.items():
        message = {
            "route": "events" if "type" in body else "requests",
            "parameters": {"message_id": message_id},
            "body": body | {"host": winner} if body.get("host") == "WINNER" else body,
        }
        if message_id == "expired":
            message["parameters"]["deadline"] = "2020-01-01T00:00:00Z"
        message["answer"] = api.send(message)
        winner = message["answer"].get("host")
        messages.append(message)
    return messages


def _wait_for_controllers(api):
    """They are done when the journal has stopped growing."""

    def quiet():
        before = api.get("snapshot")["seq"]
        time.sleep(3)
        return api.get("snapshot")["seq"] == before

    until(quiet, "the controllers to finish")
