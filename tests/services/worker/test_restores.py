"""The database goes back in time, by the runbook's commands or by a replica that lagged."""

import os
import re
import subprocess
from contextlib import aclosing
from pathlib import Path

import pytest

from moorage.client import InvalidInputError, connect
from tests.servers import Link, Postgres
from tests.servers.polling import until
from tests.support.build import host, request
from tests.support.stack import Stack

RUNBOOK = Path(__file__).parents[3] / "docs/operate/runbook.md"
BACKUP, RESTORE = re.findall(
    r"(?s)```sh\n(.*?)```", RUNBOOK.read_text().partition("## Backup and restore")[2]
)[:2]


@pytest.fixture(scope="module")
def postgres():
    with Postgres(config={"fsync": "off"}) as server:
        yield server


@pytest.fixture
def database_url(postgres):
    return postgres.create_database()


@pytest.fixture
def shell(stack, postgres):
    programs = Path(postgres.tool("pg_dump")).parent
    env = {
        "PATH": f"{programs}{os.pathsep}{os.defpath}",
        "MOORAGE_DATABASE_URL": stack.settings["database_url"],
    }
    return lambda script: subprocess.run(
        ["sh", "-ec", script], cwd=stack.folder, env=env, check=True
    )


def outcomes(client, prefix, count, cpu=4):
    return [client.call(request(f"{prefix}{n}", cpu))["outcome"] for n in range(count)]


def held(web):
    items = web.get("/api/v1/snapshot").json()["items"]
    specs = (one["spec"] for one in items if one["kind"] == "Reservation")
    return sorted(spec["inFlightReservation"]["vmID"] for spec in specs)


def test_a_restore_under_a_running_leader_leaves_one_whole_history(stack, shell):
    stack.fleet(host("a", gib=64))
    leader, client = stack.worker().ready(), stack.client()
    web = stack.start("web").ready()
    outcomes(client, "kept", 1)
    shell(BACKUP)
    assert outcomes(client, "lost", 4, cpu=20) == ["placed"] * 3 + ["no_host"]
    assert web.get("/api/v1/why", instance="lost2").status_code == 200
    lost_epoch = client.wait(client.published)[-1]["epoch"]
    shell(RESTORE)

    assert outcomes(client, "new", 4) == ["placed"] * 3 + ["no_host"]
    assert held(web) == ["kept0", "new0", "new1", "new2"]
    rows = stack.sql("SELECT seq, epoch FROM moorage_journal ORDER BY seq")
    assert [row["seq"] for row in rows] == list(range(1, len(rows) + 1))
    assert rows[-1]["epoch"] > lost_epoch
    client.wait(lambda: sum(one["epoch"] > lost_epoch for one in client.published("decision")) >= 4)
    found = web.get("/api/v1/decisions").json()["items"]
    assert [one["request"]["instance"] for one in found] == [*(f"new{n}" for n in "3210"), "kept0"]
    assert web.get("/api/v1/why", instance="new2").json()["basis"] == "rebuilt"
    leader.kill()
    stack.worker().ready()
    assert outcomes(client, "more", 1) == ["no_host"]


def test_followers_that_were_away_while_the_journal_regrew_load_it_again(stack, shell):
    stack.fleet(host("a", gib=160), host("b", gib=160, zone="az-b"))
    leader = stack.worker(checkpoint_entries=1).ready()
    standby, web, client = stack.worker().ready(), stack.start("web").ready(), stack.client()
    shell(BACKUP)
    for number in range(3):
        client.call(request(f"lost{number}", zone="az-b"))
    until(lambda: len(held(web)) == 3)
    standby.freeze()
    web.freeze()
    shell(RESTORE)
    for number in range(10):
        assert client.call(request(f"new{number}", zone="az-a"))["host"] == "a"
    leader.kill()
    standby.thaw()
    web.thaw()

    assert client.call(request("eleventh", zone="az-a"))["outcome"] == "no_host"
    assert held(web) == [f"new{number}" for number in range(10)]
    assert standby.logged("loading the state again")


async def test_a_subscriber_that_keeps_a_copy_is_told_and_another_carries_on(stack, shell):
    stack.fleet(host("a"))
    stack.worker().ready()
    web, client = stack.start("web").ready(), stack.client()
    shell(BACKUP)
    async with connect(stack.settings["broker_url"], api_url=web.url) as api:
        seq, _ = await api.snapshot()
        outcomes(client, "lost", 2)
        async with aclosing(api.results(["decision.#"], after=seq)) as copy:
            assert [(await anext(copy)).request.instance for _ in "ab"] == ["lost0", "lost1"]
            shell(RESTORE)
            outcomes(client, "new", 5)
            with pytest.raises(InvalidInputError, match="start from a snapshot"):
                await anext(copy)

    tail = stack.spawn("tail", "--json", "--topic", "decision.#", url=web.url)
    until(lambda: "Following" in tail.read_text())
    outcomes(client, "old", 1)
    until(lambda: "old0" in tail.read_text())
    shell(RESTORE)
    outcomes(client, "fresh", 1)
    until(lambda: "fresh0" in tail.read_text())


def test_a_failover_to_a_replica_that_lagged(tmp_path, broker_url):
    with (
        Postgres(config={"fsync": "off"}) as primary,
        Link(primary.url) as replication,
        primary.replica(replication.port) as replica,
    ):
        hosts = f"127.0.0.1:{replica.port},127.0.0.1:{primary.port}"
        with Stack(tmp_path, broker_url, f"postgresql://postgres@{hosts}/postgres") as stack:
            stack.fleet(host("a", gib=48))
            for _ in range(2):
                stack.worker().ready()
            web, client = stack.start("web").ready(), stack.client()
            outcomes(client, "kept", 1)
            replica.wait_for(primary)
            replication.black_hole()
            assert outcomes(client, "lost", 3) == ["placed", "placed", "no_host"]
            primary.kill()
            replica.promote()

            assert outcomes(client, "new", 3) == ["placed", "placed", "no_host"]
            assert held(web.ready()) == ["kept0", "new0", "new1"]
