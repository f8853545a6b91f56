"""Explanations and searches from a database, on both kinds."""

import asyncio
import json
import random
from contextlib import asynccontextmanager

import httpx
import pytest

from moorage.engine.pipeline import Registry
from moorage.engine.weighers import WEIGHERS
from moorage.model.objects import key_of
from moorage.services.explain import reports
from moorage.services.process import Process
from moorage.services.replica import history
from moorage.services.replica.history import rewind, state_at
from moorage.settings.connection import ProducerSettings, ServerSettings
from moorage.settings.http import AccessSettings
from moorage.store.decisions import Decisions, Search
from moorage.web.app import full_app
from moorage.web.context import WebContext
from tests.services.explain.ledger import Ledger
from tests.support import build
from tests.support.build import host, request
from tests.support.core import Core


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/moorage.db"
    return request.getfixturevalue("database_url")


@pytest.fixture
def sqlite(tmp_path):
    return f"sqlite:///{tmp_path}/moorage.db"


@asynccontextmanager
async def site(url, *objects):
    """The core that writes, its ledger, and the pages and API that read."""
    core = Core(*objects or (host("a"), host("b", used=(0, 8))))
    async with Ledger(url, core) as ledger:
        process = Process(ServerSettings(database_url=url), "default", Registry())
        # Rounding up would date decisions in the future, perhaps in a bucket that has not begun.
        core.now = int((await process.read_lease()).now)
        app = full_app(
            WebContext.of(process, ProducerSettings()), AccessSettings(web_credentials=None)
        )
        try:
            async with httpx.AsyncClient(
                transport=httpx.ASGITransport(app), base_url="http://localhost"
            ) as http:
                yield core, ledger, http
        finally:
            await process.store.close()


async def api(http, path, **query):
    return (await http.get(f"/api/v1/{path}", params=query)).raise_for_status().json()


async def test_the_state_at_every_entry_is_the_one_that_there_was(sqlite):
    draw, states = random.Random(1), {}
    async with site(sqlite) as (core, ledger, _):
        for turn in range(60):
            vm, on = f"vm-{draw.randrange(5)}", draw.choice("ab")
            draw.choice(
                (
                    lambda vm=vm: core.send(request(vm)),
                    lambda vm=vm: core.send(request(vm)),
                    lambda vm=vm, on=on: core.event("vm.landed", vm, host=on),
                    lambda vm=vm: core.event("hold.released", vm),
                    lambda turn=turn: core.observe(host("a", used=(0, turn)), host("b")),
                )
            )()
            core.now += 1
            states[core.state.seq] = ({key_of(o): o for o in core.state}, dict(core.state.sources))
            await (ledger.checkpoint() if turn % 25 == 24 else ledger.commit())
        for seq, (objects, sources) in states.items():
            loaded = await state_at(ledger.store, seq, Registry())
            for state in (loaded, await rewind(ledger.store, core.state.copy(), seq)):
                assert (state.seq, state.sources) == (seq, sources)
                assert {key_of(one): one for one in state} == objects


async def test_why_goes_back_from_the_present_unless_that_is_further_than_a_checkpoint(
    sqlite, monkeypatch
):
    loads = []
    monkeypatch.setattr(history, "state_at", lambda *given: loads.append(1) or state_at(*given))
    async with site(sqlite) as (core, ledger, http):
        core.send(request("old"))
        for _ in range(50):
            core.send(request("recent"))
            core.event("hold.released", "recent")
        await ledger.commit()
        for instance, checkpoints in (("recent", 0), ("old", 1)):
            assert (await api(http, "why", instance=instance))["basis"] == "rebuilt"
            assert len(loads) == checkpoints


async def test_why_not_is_answered_as_things_stood_then(url):
    async with site(url, host("a"), host("b", used=(0, 250))) as (core, ledger, http):
        core.send(request("old"))
        core.observe(host("a"), host("b", used=(0, 8)), host("c"))
        core.send(request("new"))
        await ledger.checkpoint()
        core.send(request("newest", ignore_hosts=["b"]))
        await ledger.commit()
        # Forwards and backwards, within one checkpoint's stretch and across two.
        standings = {"old": "removed", "new": "outranked", "newest": "removed"}
        for instance in ("old", "new", "old", "newest", "new", "old"):
            report = await api(http, "why", instance=instance, host="b")
            assert (report["basis"], report["why_not"]["standing"]) == (
                "rebuilt",
                standings[instance],
            )
        assert report["why_not"]["objections"][0]["short_memory_mb"] == 10 * 1024
        assert (await api(http, "why", instance="old", host="c"))["why_not"]["rank"] is None


async def test_fixes_are_for_now_and_follow_the_state(sqlite):
    async with site(sqlite, host("a")) as (core, ledger, http):
        core.send(request("first", gib=250))
        core.send(request("second"))
        await ledger.commit()
        fixes = (await api(http, "why", instance="second", fix=True))["fix"]["fixes"]
        assert [fix["kind"] for fix in fixes] == ["wait", "size", "room"]
        assert "room held for first runs out" in fixes[0]["text"]

        core.event("hold.released", "first")
        await ledger.commit()
        fixes = (await api(http, "why", instance="second", fix=True))["fix"]["fixes"]
        assert [fix["text"] for fix in fixes] == ["Send it again: it fits now."]


async def test_a_release_that_would_decide_otherwise_shows_the_record(sqlite, monkeypatch):
    async with site(sqlite) as (core, ledger, http):
        recorded = core.send(request())
        await ledger.commit()
        binpack = next(step for step in WEIGHERS if step.name == "kvm_binpack")
        weigh = binpack.weigh
        monkeypatch.setattr(binpack, "weigh", lambda *given: -weigh(*given))
        report = await api(http, "why", instance="vm", host="b")
        assert (report["basis"], report["decision"]) == ("differs", recorded)
        assert report["findings"] is None
        assert report["why_not"]["text"].startswith("b had rank 2 of 2 in the answer.")
        assert "would decide otherwise" in (await http.get(f"/decisions/{recorded['id']}")).text


async def test_history_has_the_chain_and_the_ten_before(url):
    async with site(url) as (core, ledger, http):
        for turn in range(13):
            core.send(request(intent="live_migration", ignore_hosts=["ab"[turn // 5 % 2]]))
            core.now += 60
        core.send(request(options={"skip_history": True}))
        await ledger.commit()
        history = (await api(http, "why", instance="vm"))["history"]
        stays = [(one["host"], one["decisions"], one["seconds"]) for one in history["stays"]]
        assert stays == [("b", 5, 300), ("a", 5, 300), ("b", 3, 0)]
        assert (history["loops"], history["count"], len(history["decisions"])) == (["b"], 13, 11)


async def test_history_lists_the_viewed_decision_and_says_when_it_is_cut(sqlite, monkeypatch):
    async with site(sqlite) as (core, ledger, http):
        ids = [core.send(request())["id"] for _ in range(15)]
        await ledger.commit()

        async def seen_from(decision):
            found = (await api(http, "why", instance=decision))["history"]
            return [one["id"] for one in found["decisions"]], found["count"], found["cut"]

        newest = ids[::-1][:11]
        assert await seen_from(ids[10]) == (newest, 15, False)
        assert await seen_from(ids[0]) == ([*newest, ids[0]], 15, False)
        monkeypatch.setattr(reports, "MAX_HISTORY", 12)
        assert await seen_from(ids[-1]) == (newest, 12, True)
        assert await seen_from(ids[0]) == ([*newest, ids[0]], 13, True)


async def test_a_refusal_needs_no_fix_once_its_vm_has_room_runs_or_is_deleted(sqlite):
    async with site(sqlite) as (core, ledger, http):
        refusal = core.send(request(gib=999))["id"]

        async def fix():
            await ledger.commit()
            core.now += 1
            found = (await api(http, "why", instance=refusal, fix=True))["fix"]
            return found["needless"], bool(found["fixes"])

        assert await fix() == (None, True)
        core.send(request())
        assert await fix() == ("Room is held for it on a by now.", False)
        core.event("vm.landed", "vm", host="a")
        assert await fix() == ("It is running on a by now.", False)
        core.event("vm.deleted", "vm")
        assert await fix() == ("It has been deleted.", False)


async def test_every_kind_of_decision_has_a_page_and_an_answer_for_a_host(sqlite):
    async with site(sqlite) as (core, ledger, http):
        decisions = [
            core.send(request("placed")),
            core.send(request("detailed", options={"detail": True})),
            core.send(request("shadow", hosts=["b", "a"], options={"shadow": True})),
            core.send(request("refused", gib=999)),
            core.send(request("forced", hosts=["a"], forced=["a"])),
            core.send(request("misforced", hosts=["a"], forced=[])),
            core.send(request("passed", hosts=["metal"])),
            core.send(request("vmware", hosts=["x"], pipeline="vmware-hana-bin-packing")),
            core.send(request("nobody", pipeline="vmware-hana-bin-packing")),
            core.send(request("invalid", pipeline="none")),
            core.send(request("late"), deadline="2000-01-01T00:00:00Z"),
            core.send(request("failed", intent="live_migration", source_host="gone")),
            core.send({"instance": "half\x01read"}),
            core.send([]),
        ]
        await ledger.commit()
        assert len({one["outcome"] for one in decisions}) == 6
        for one in decisions:
            report = await api(http, "why", instance=one["id"], host="b", fix=True)
            assert report["basis"] != "differs"
            assert "b" in report["why_not"]["text"].split()
            for query in ({}, {"host": "b", "fix": 1}):
                assert (await http.get(f"/decisions/{one['id']}", params=query)).status_code == 200
        assert (await http.get("/")).text.count('href="/decisions/') > len(decisions)


async def test_search(url):
    async with site(url) as (core, ledger, http):
        core.send(request("one", project="p1", request_id="req-1"))
        core.send(request("two", gib=999, project="p1"))
        core.send(request("a", project="p2", ignore_hosts=["a"]))
        core.send(request("100%' --", project="p2", zone="nowhere"))
        await ledger.commit()

        async def found(**query):
            items = (await api(http, "decisions", **query))["items"]
            return [one["request"]["instance"] for one in items]

        assert await found() == ["100%' --", "a", "two", "one"]
        assert await found(q="a") == ["a", "one"]
        assert await found(q=" req-1 ") == await found(request_id="req-1") == ["one"]
        assert await found(q="p1") == await found(project="p1") == ["two", "one"]
        assert await found(q="p1", outcome="no_host") == ["two"]
        assert await found(host="b") == await found(instance="a") == ["a"]
        assert await found(cause="filter_correct_az") == await found(q="100%' --") == ["100%' --"]
        assert await found(q="%") == []
        assert await found(before=5, limit=2) == ["a", "two"]
        assert (await api(http, "why", instance="req-1"))["decision"]["id"] == "default-1"


async def test_refusals_are_counted_by_cause_and_time(url):
    async with site(url) as (core, ledger, http):
        now = core.now
        for minutes_ago, zone, gib in [(90, "az-a", 999), (30, "x", 1), (30, "y", 1), (0, "", 999)]:
            core.now = now - 60 * minutes_ago
            core.send(request(zone=zone, gib=gib))
        await ledger.commit()
        zone, room = (await api(http, "refusals"))["causes"]
        assert (zone["cause"], zone["count"], room["count"]) == ("filter_correct_az", 2, 1)
        assert zone["counts"].index(2) + 15 == room["counts"].index(1)
        assert zone["latest"]["request"]["zone"] == "y"


async def test_indexers_side_by_side_miss_nothing_and_pruning_takes_the_index_too(url):
    async with site(url) as (core, ledger, http):
        for number in range(600):
            core.send(request(f"vm-{number}", gib=999))
        await ledger.checkpoint()

        async def index():
            decisions = Decisions(ledger.store)
            while await decisions.index_some(600) < 600:
                pass
            return len(await decisions.search(Search(), 601, 1_000))

        assert await asyncio.gather(index(), index()) == [600, 600]
        await ledger.store.journal.prune(core.now + 1, 600)
        assert (await ledger.store.database.fetch("SELECT count(*) FROM moorage_decision"))[0][
            0
        ] == 1
        assert (await api(http, "why", instance="vm-599"))["basis"] == "rebuilt"
        assert (await http.get("/decisions/default-1")).status_code == 404


@pytest.mark.parametrize("within_a_step", [False, True])
async def test_an_index_that_lagged_in_a_restored_dump_gets_no_gap(url, within_a_step):
    async with site(url) as (core, ledger, _):
        for number in range(9):
            core.send(request(f"vm-{number}", gib=999))
        await ledger.commit()
        decisions = Decisions(ledger.store)
        await decisions.index_some(6)
        insert = decisions._insert

        async def restore(*pending):
            await ledger.store.database.fetch("DELETE FROM moorage_decision WHERE seq > 2")
            decisions._insert = insert
            if pending:
                await insert(*pending)

        if within_a_step:
            decisions._insert = restore
            await decisions.index_some(9)
        else:
            await restore()
        assert await decisions.index_some(9) == 9
        assert len(await decisions.search(Search(), 10, 100)) == 9


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/", 200, "No decisions yet"),
        ("/?q=nobody", 200, "No decision that is still kept matches"),
        ("/?outcome=odd", 400, "outcome"),
        ("/?q=%00", 400, "q:"),
        ("/decisions/other-1", 404, "another scope"),
        ("/decisions/default-99999999999999999999", 404, "no decision"),
        ("/hosts/none", 404, "has no host none"),
        ("/fleet?zone=none", 200, "No host matches"),
        ("/try?vcpus=many", 400, "vCPUs: must be a number"),
        ("/try?memory_gib=inf", 400, "Memory in GiB: must be a number"),
        ("/try?vcpus=0", 400, "vCPUs: must be a number above 0"),
        ("/try?flavor=none", 400, "unknown flavor"),
        ("/try?traits=custom_x", 200, "No host has trait CUSTOM_X"),
        ("/api/v1/why?instance=none", 404, "retention_days"),
        ("/static/none.css", 404, "no such file"),
    ],
)
async def test_empty_states_and_mistakes_are_put_in_words(sqlite, path, status, words):
    async with site(sqlite) as (_, _, http):
        response = await http.get(path)
        assert (response.status_code, words in response.text) == (status, True), response.text


async def test_trying_a_pasted_request_changes_nothing(sqlite):
    async with site(sqlite) as (_, ledger, http):
        body = build.nova_request(hosts=["a", "b"])
        page = await http.post("/try", data={"body": json.dumps(body), "host": "b"})
        assert "b could take it, and came 2nd of 2" in page.text
        report = await http.post("/api/v1/why", json=body)
        assert (report.json()["basis"], report.json()["decision"]["host"]) == ("preview", "a")
        assert build.SECRET not in report.text
        assert (await http.post("/try", data={"body": "{"})).status_code == 400
        assert (await ledger.store.lease.read()).seq == 0


async def test_the_fleet_shows_who_holds_each_part(sqlite):
    objects = [
        host("a", used=(4, 20), listed=["runner"]),
        host("down", conditions=[{"type": "Ready", "status": "False"}]),
        host("over", used=(0, 300)),
        host("silent", zone="", capacity={}),
        build.hold("h", "a", 2, 8, "coming"),
        build.slot("s", "a", 8, 64, project="payer"),
        build.failover("f", "a", 4, 16, protects=["covered"]),
    ]
    async with site(sqlite, *objects) as (_, _, http):
        page = (await http.get("/hosts/a")).text
        assert "running 20 GiB, held 8 GiB, committed 64 GiB, failover 16 GiB of 256 GiB" in page
        assert all(name in page for name in ("runner", "coming", "payer", "covered", "148 GiB"))
        fleet = (await http.get("/fleet")).text
        assert "<b>148 GiB</b> usable of 768 GiB" in fleet
        for name, trouble in [
            ("down", "Ready is False"),
            ("over", "more is"),
            ("silent", "no cap"),
        ]:
            assert trouble in fleet
            assert trouble in (await http.get(f"/hosts/{name}")).text
