"""The hook without servers behind it."""

import socket
import time

import httpx
import pytest

from moorage.engine.pipeline import Registry
from moorage.services.nova import hook
from moorage.services.process import Process
from moorage.settings.base import read_config
from moorage.settings.connection import ProducerSettings, ServerSettings
from moorage.settings.http import AccessSettings
from moorage.settings.nova import HookSettings
from moorage.web.app import full_app
from moorage.web.context import WebContext
from tests.nova.fork import PATH
from tests.servers import free_port
from tests.support.build import nova_request

BODY = nova_request(hosts=["b", "a"])


@pytest.fixture
def silent_broker():
    """It accepts connections and never speaks."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"amqp://127.0.0.1:{listener.getsockname()[1]}/"


def web(tmp_path, broker_url, *, clock_known=True, web_credentials=None, **settings):
    servers = ServerSettings(broker_url=broker_url, database_url=f"sqlite:///{tmp_path}/unused.db")
    process = Process(servers, "default", Registry())
    if clock_known:
        process.clock.set(time.time())
    app = full_app(
        WebContext.of(process, ProducerSettings(), HookSettings(**settings)),
        AccessSettings(web_credentials=web_credentials),
    )
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")


async def test_a_dead_or_silent_broker_is_an_error_status(tmp_path, silent_broker):
    for url in (f"amqp://127.0.0.1:{free_port()}/", silent_broker):
        http = web(tmp_path, url, hook_timeout=0.3)

        assert (await http.post(PATH, json=BODY)).status_code == 503
        metrics = (await http.get("/metrics")).text
        assert 'moorage_hook_calls_total{mode="enforce",outcome="no_answer"} 1' in metrics


async def test_no_deadline_is_made_up_before_the_databases_time_is_known(tmp_path):
    response = await web(tmp_path, None, clock_known=False, hook_timeout=0.1).post(PATH, json=BODY)

    assert response.status_code == 503
    assert "database" in response.json()["detail"]


async def test_shadow_mode_never_waits_and_its_backlog_is_bounded(
    tmp_path, silent_broker, monkeypatch
):
    monkeypatch.setattr(hook, "MAX_SHADOWS", 3)
    http = web(tmp_path, silent_broker, hook_mode="shadow", hook_timeout=3600)

    for _ in range(5):
        # The URL cannot raise the configured mode.
        response = await http.post(PATH, json=BODY, params={"mode": "enforce"})
        assert response.json() == {"hosts": ["b", "a"]}

    metrics = (await http.get("/metrics")).text
    assert 'moorage_hook_calls_total{mode="shadow",outcome="dropped"} 2' in metrics


async def test_the_hooks_own_credentials_open_the_hook_alone(tmp_path):
    http = web(
        tmp_path, None, web_credentials="admin:a", hook_credentials="nova:p:@/", hook_mode="off"
    )

    async def status(auth, path=PATH):
        return (await http.post(path, json=BODY, auth=auth)).status_code

    assert await status(("nova", "p:@/")) == 200
    assert await status(("nova", "p:@/"), "/api/v1/requests") == 401
    for wrong in (None, ("nova", "p"), ("nova", "é"), ("admin", "a")):
        assert await status(wrong) == 401


def test_an_unquoted_off_in_yaml_is_the_mode(tmp_path):
    (tmp_path / "config.yaml").write_text("hook_mode: off\n")

    assert HookSettings.load({}, read_config(tmp_path / "config.yaml")).hook_mode == "off"
