"""Our HTTP clients, against a small server on loopback that records what it is sent."""

import asyncio
import base64
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from pydantic import SecretStr

from moorage.client import UnavailableError
from moorage.client.over_http import HttpTransport
from moorage.clients.prometheus import PrometheusApi
from moorage.web.keystone import Keystone


@asynccontextmanager
async def transport(url):
    http = HttpTransport(url)
    try:
        yield http
    finally:
        await http.close()


@pytest.fixture
async def server():
    async def handle(request):
        running.seen.append(request)
        running.peers.add(request.transport.get_extra_info("peername"))
        answer = running.answer
        return web.json_response(answer) if isinstance(answer, dict) else await answer(request)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    async with Server(app, host="127.0.0.1") as running:
        running.seen, running.peers, running.answer = [], set(), {}
        running.address = f"127.0.0.1:{running.port}"
        yield running


async def test_a_password_is_sent_as_utf_8_and_a_list_repeats_its_parameter(server):
    async with transport(f"http://me:p%40%E6%97%A5@{server.address}/behind/") as http:
        await http.request("GET", "dead", id=["a&b", "é"], absent=None)
    (request,) = server.seen
    assert (
        request.headers["Authorization"] == f"Basic {base64.b64encode('me:p@日'.encode()).decode()}"
    )
    assert request.path == "/behind/api/v1/dead"
    assert list(request.query.items()) == [("id", "a&b"), ("id", "é")]


async def test_a_stream_that_breaks_off_is_an_outage_and_shows_no_password(server):
    async def break_off(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b': topic t\ndata: {"text": "%s"}\n\n' % (b"x" * 2**20))
        await received.wait()
        request.transport.abort()
        return response

    async def follow():
        async with http.subscribe(["#"]) as results:
            async for result in results:
                found.append((result.topic, len(result.fields["text"])))
                received.set()

    server.answer, found, received = break_off, [], asyncio.Event()
    async with transport(f"http://me:hunter2@{server.address}") as http:
        with pytest.raises(UnavailableError) as lost:
            await follow()
    assert found == [("t", 2**20)]
    assert "hunter2" not in str(lost.value)


@pytest.mark.parametrize("prefix", ["", "/", "/metrics", "/metrics/"])
async def test_prometheus_may_stand_below_a_path(server, prefix):
    server.answer = {"status": "success", "data": {"resultType": "vector", "result": []}}
    api = PrometheusApi(SecretStr(f"http://{server.address}{prefix}?tenant=a"), {"q": "up"})
    assert await api.rows("q") == []
    assert server.seen[0].path_qs == f"{prefix.rstrip('/')}/api/v1/query?tenant=a"


@pytest.mark.parametrize(("expires_at", "calls"), [("2999", 2), ("2000", 4)])
async def test_keystone_is_asked_over_one_connection_and_once_for_a_live_token(
    server, expires_at, calls
):
    facts = {"roles": [{"name": "Admin"}], "expires_at": f"{expires_at}-01-01T00:00:00Z"}
    server.answer = {"token": facts}
    keystone = Keystone(f"http://{server.address}/v3")
    for token in "aba":
        assert (await keystone.token(token)).has_any(["admin"])
    assert not (await keystone.token("b")).has_any(["service"])
    await keystone.close()
    assert (len(server.seen), len(server.peers)) == (calls, 1)


@asynccontextmanager
async def answering(data):
    """The address of a server that sends these bytes to every caller."""

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(data)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as running:
        yield f"127.0.0.1:{running.sockets[0].getsockname()[1]}"


@pytest.fixture
def proxy(monkeypatch):
    """Sets one proxy variable. Requests then go to that proxy, and no name is looked up."""
    for name in ("http", "https", "all", "no"):
        monkeypatch.delenv(f"{name}_proxy", raising=False)
        monkeypatch.delenv(f"{name}_proxy".upper(), raising=False)
    return monkeypatch.setenv


async def test_an_answer_that_is_not_http_shows_no_secret_of_the_url():
    async with answering(b"SSH-2.0\r\n\r\n") as address:
        api = PrometheusApi(SecretStr(f"http://{address}?token=hunter2"), {"q": "up"})
        with pytest.raises(UnavailableError, match=r"\d: it did not answer in HTTP$"):
            await api.rows("q")


@pytest.mark.parametrize(("variable", "scheme"), [("ALL_PROXY", "http://"), ("HTTP_PROXY", "")])
async def test_a_proxy_is_used_and_netrc_is_not(server, proxy, tmp_path, variable, scheme):
    (tmp_path / "netrc").write_text("default login me password hunter2\n")
    proxy("NETRC", str(tmp_path / "netrc"))
    proxy(variable, scheme + server.address)
    async with transport("http://moorage.invalid") as http:
        await http.request("GET", "status")
    (request,) = server.seen
    assert request.host == "moorage.invalid"
    assert [name for name in request.headers if "Authorization" in name] == []


async def test_a_proxys_refusal_is_named_without_its_password(proxy):
    async with answering(b"HTTP/1.1 407 Log in\r\nContent-Length: 0\r\n\r\n") as address:
        proxy("HTTPS_PROXY", f"http://me:hunter2@{address}")
        async with transport("https://moorage.invalid") as http:
            with pytest.raises(UnavailableError, match=r"invalid: the proxy answered 407 Log in$"):
                await http.request("GET", "status")
