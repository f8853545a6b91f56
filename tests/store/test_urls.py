"""A URL that works in psql works here, or is refused with the option's name."""

import subprocess

import pytest

from moorage.model.errors import InvalidInputError
from moorage.store.store import Store
from tests.servers import Link, Postgres, free_port
from tests.support.build import host, write_fleet
from tests.support.processes import moorage


@pytest.fixture(scope="module")
def primary():
    with Postgres(config={"fsync": "off"}) as server:
        yield server


@pytest.fixture(scope="module")
def standby(primary):
    with primary.replica(primary.port) as server:
        yield server


async def value(url, sql):
    store = Store(url, "default")
    try:
        return (await store.database.fetch(sql))[0][0]
    finally:
        await store.close()


@pytest.mark.parametrize(
    "options",
    [
        "connect_timeout=10&channel_binding=prefer&gssencmode=disable&sslmode=prefer",
        "keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3",
        "tcp_user_timeout=9000&application_name=x&fallback_application_name=y&sslsni=1",
        "client_encoding=UTF8&sslcompression=0&target_session_attrs=primary&connect_timeout=0&",
    ],
)
async def test_ordinary_options_work(primary, options):
    url = f"{primary.url}?{options}"
    subprocess.run([primary.tool("psql"), url, "-c", "SELECT 1"], check=True)
    assert await value(url, "SELECT 1") == 1


@pytest.mark.parametrize("options", ["options=-c%20work_mem%3D7MB", "work_mem=7MB"])
async def test_the_servers_settings_reach_it(primary, options):
    assert await value(f"{primary.url}?{options}", "SHOW work_mem") == "7MB"


@pytest.mark.parametrize(
    "option",
    [
        *("channel_binding=require", "gssencmode=require", "hostaddr=127.0.0.1"),
        *("sslrootcert=system", "connect_timeout=soon", "target_session_attrs=best"),
        *("sslmode=maybe", "no_such_option=1", "work_mem=much", "require_auth=scram-sha-256"),
    ],
)
async def test_an_option_that_cannot_be_honoured_is_named(primary, option):
    with pytest.raises(InvalidInputError, match=option.partition("=")[0]):
        await value(f"{primary.url}?{option}", "SELECT 1")


@pytest.mark.parametrize("option", ["no_such_option=1", "target_session_attrs=standby"])
def test_a_worker_refuses_to_start_with_it(primary, tmp_path, option):
    fleet = write_fleet(tmp_path / "fleet.json", [host("a")])
    done = moorage("up", fleet=fleet, port=0, database_url=f"{primary.url}?{option}")
    assert (done.returncode, option.partition("=")[0] in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://postgres@{hosts}/postgres?connect_timeout=30",
        "postgresql:///postgres?user=postgres&host={names}&port={ports}",
    ],
)
async def test_a_silent_host_a_closed_port_and_a_standby_are_passed_over(primary, standby, form):
    with Link(primary.url) as silent:
        silent.black_hole()
        ports = [str(port) for port in (silent.port, free_port(), standby.port, primary.port)]
        url = form.format(
            hosts=",".join(f"127.0.0.1:{port}" for port in ports),
            names=",".join(["127.0.0.1"] * 4),
            ports=",".join(ports),
        )
        assert await value(url, "SELECT inet_server_port()") == primary.port


async def test_a_reader_may_ask_for_the_standby(primary, standby):
    hosts = f"127.0.0.1:{primary.port},127.0.0.1:{standby.port}"
    url = f"postgresql://postgres@{hosts}/postgres?target_session_attrs=standby"
    assert await value(url, "SELECT pg_is_in_recovery()")
