"""The compose file and the Dockerfile, as far as that goes without a Docker engine."""

import json
import re
import subprocess
import tomllib
from urllib.parse import urlsplit

import httpx
import pytest
import yaml

from moorage.settings.base import all_groups
from moorage.settings.http import AccessSettings
from moorage.web.guard import check_exposure
from scripts.stack import LocalStack
from tests.kubernetes.cluster import CHART, ROOT, checked
from tests.servers import Program, free_port
from tests.servers.polling import until
from tests.support.build import request

COMPOSE = Program("docker-compose", conda="docker-compose")
DOCKERFILE = (ROOT / "Dockerfile").read_text()


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    """As Compose itself understands them. This command needs no engine."""
    command = [COMPOSE.find(), "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    home = {"HOME": str(tmp_path_factory.mktemp("home"))}
    return json.loads(subprocess.check_output(command, env=home))["services"]


def test_ports_are_on_loopback_and_data_is_in_volumes(services):
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    for name in ("rabbitmq", "postgres"):
        assert services[name]["volumes"][0]["type"] == "volume"
    unchecked = [name for name, one in services.items() if "test" not in one["healthcheck"]]
    assert unchecked == ["traffic"]


def test_what_a_local_run_replaces_is_right_too(services):
    broker, database = (services[name]["environment"] for name in ("rabbitmq", "postgres"))
    known = {f"MOORAGE_{name.upper()}" for group in all_groups() for name in group.model_fields}
    for settings in (one["environment"] for one in services.values() if "build" in one):
        assert settings.keys() <= known
        amqp, sql = (urlsplit(settings[f"MOORAGE_{one}_URL"]) for one in ("BROKER", "DATABASE"))
        login = f"{broker['RABBITMQ_DEFAULT_USER']}:{broker['RABBITMQ_DEFAULT_PASS']}"
        assert amqp.netloc == f"{login}@rabbitmq:5672"
        login = f"{database['POSTGRES_USER']}:{database['POSTGRES_PASSWORD']}"
        assert sql.netloc + sql.path == f"{login}@postgres:5432/{database['POSTGRES_DB']}"
    web = services["web"]["environment"]
    assert web["MOORAGE_BIND"] == "0.0.0.0"
    assert services["web"]["ports"][0]["target"] == int(web["MOORAGE_PORT"])
    check_exposure(web["MOORAGE_BIND"], AccessSettings(no_auth=web["MOORAGE_NO_AUTH"]))


def test_the_image_gets_all_that_the_wheel_needs_and_is_not_root():
    lines = re.findall(r"(?m)^COPY (\w.*) \S+$", DOCKERFILE)
    copied = {source for line in lines for source in line.split()}
    admitted = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
    assert copied == set(admitted)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = [*wheel["packages"], *wheel["force-include"], project["project"]["readme"]]
    assert {path.partition("/")[0] for path in needed} <= copied
    pod = yaml.safe_load((CHART / "values.yaml").read_text())["podSecurityContext"]
    assert f"\nUSER {pod['runAsUser']}:{pod['runAsGroup']}\n" in DOCKERFILE


def test_the_services_start_and_decide(tmp_path, broker_url, database_url):
    port = free_port()
    with (
        LocalStack(tmp_path, broker_url, database_url, port) as stack,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as web,
    ):
        stack.start()
        assert list(stack.services) == ["worker-1", "worker-2", "controllers", "web", "traffic"]
        assert checked(web.post("/api/v1/requests", json=request()))["outcome"] == "placed"
        assert web.get("/", follow_redirects=True).headers["content-type"].startswith("text/html")

        traffic = stack.processes["traffic"]
        until(lambda: "sample-" in web.get("/api/v1/snapshot").text, "sample traffic")
        assert traffic.stop() == 0
        assert "sample-" not in web.get("/api/v1/snapshot").text
