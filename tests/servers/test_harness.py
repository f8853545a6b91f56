"""The promises of the harness that other tests rely on without checking."""

import subprocess
import sys
import time
from pathlib import Path

import aio_pika
import pytest

from tests.servers import MissingProgramError, Postgres, Program
from tests.servers.databases import run_sql
from tests.servers.ports import is_listening
from tests.servers.programs import CHECKOUT


async def test_a_virtual_host_does_not_see_another_ones_messages(broker_url, vhosts):
    async def depth_after_one_more(url):
        async with await aio_pika.connect(url) as connection:
            channel = await connection.channel()
            queue = await channel.declare_queue("q", durable=True)
            await channel.default_exchange.publish(aio_pika.Message(b""), "q")
            return (await queue.declare()).message_count

    assert await depth_after_one_more(broker_url) == 1
    assert await depth_after_one_more(broker_url) == 2
    assert await depth_after_one_more(vhosts.create()) == 1


def test_a_database_starts_empty(database_url):
    assert run_sql(database_url, "SELECT * FROM pg_tables WHERE schemaname = 'public'") == []


def test_postgres_keeps_its_address_and_data_across_a_kill():
    with Postgres(tls=True) as server:
        url = server.create_database(tls=True)
        run_sql(url, "CREATE TABLE kept AS SELECT 7")
        server.kill()
        assert not is_listening(server.port)
        server.start()
        assert run_sql(url, "SELECT * FROM kept") == [(7,)]
        assert run_sql(url, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == [(True,)]
    assert not server.folder.exists()


def test_a_server_ends_with_a_run_that_is_killed():
    script = (
        "import os; from tests.servers import Postgres; server = Postgres(); server.start();"
        "print(server.port, server.folder, flush=True); os.kill(os.getpid(), 9)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=CHECKOUT, capture_output=True, text=True, check=False
    )
    port, folder = run.stdout.strip().split(maxsplit=1)
    for _ in range(600):
        if not Path(folder).exists():
            break
        time.sleep(0.05)
    assert not Path(folder).exists()
    assert not is_listening(int(port))


def test_a_program_that_cannot_be_had_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("MOORAGE_TEST_TOOLS", str(tmp_path))
    with pytest.raises(MissingProgramError, match=r"micromamba.*apt-get install etcd-server"):
        Program("etcd", conda="etcd", debian="etcd-server").find()
