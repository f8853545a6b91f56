"""A ledger as format version 1 stored it. These files are never written again."""

import json
from pathlib import Path

import zstandard

from moorage.core.explain.trial import retry
from moorage.wire.journal.checkpoint import decode_checkpoint
from moorage.wire.journal.records import Record, apply_record

STORED = Path(__file__).with_name("version-1")


def test_a_stored_checkpoint_and_journal_open_whole():
    state = decode_checkpoint(zstandard.compress((STORED / "checkpoint.jsonl").read_bytes()))
    assert (len(state.hosts), len(state.digests["fleet"])) == (12, 19)
    answers = {}
    for line in (STORED / "journal.jsonl").read_text().splitlines():
        *head, body, extra = json.loads(line)
        record = Record(*head, body.encode(), extra and bytes.fromhex(extra))
        if record.is_decision:
            answers[record.instance] = json.loads(record.reply())["hosts"]
            again, _ = retry(state, record.request(), record.at, record.message_id)
            assert list(again.hosts) == answers[record.instance]
        apply_record(state, record)
    assert {name: len(hosts) for name, hosts in answers.items()} == {
        "a": 12,
        "b": 12,
        "shop--web": 1,
        "v": 2,
    }
    assert {name: vm.host for name, vm in state.vms.items()} == {"old": "h00", "a": "h03"}
    assert sorted(one.instance for one in state.reservations.values() if one.end) == [
        "b",
        "shop--web",
    ]
    assert state.deschedulings["old"].host == "h00"
