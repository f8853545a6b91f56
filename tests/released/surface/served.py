"""Routes and metrics, read from processes that run on the release's SQLite ledger."""

import json
import shutil
import socket
import sys
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.released.releases import copy_configuration
from tests.support import build
from tests.support.processes import TIMEOUT, Daemon

LABELLED = [sys.executable, Path(__file__).with_name("labelled.py")]
# /openapi.json leaves out the pages and the LIQUID API, and has no fields of answers.
CALLS = {
    "GET /": None,
    "GET /fleet": None,
    "GET /hosts/h01": None,
    "GET /try": None,
    "GET /feed": None,
    "GET /decisions/{id}": None,
    "GET /reservations": None,
    "GET /capacity": None,
    "GET /drain?host=h01": None,
    "GET /vms/held": None,
    "GET /projects/acme": None,
    "GET /failover": None,
    "GET /map": None,
    "GET /rebalance": None,
    "GET /plans": None,
    "GET /scopes": None,
    "GET /search?q=h0": None,
    "GET /healthz": None,
    "GET /api/v1/inventory": None,
    "GET /api/v1/status": None,
    "GET /api/v1/reservations": None,
    "GET /api/v1/flavor-groups": None,
    "GET /api/v1/capacity": None,
    "GET /api/v1/decisions": None,
    "GET /api/v1/why?instance=held&host=h02": None,
    "GET /api/v1/why?instance=too-large": None,
    "GET /commitments/v1/info": None,
    # Its `infoVersion` is out of date.
    "POST /commitments/v1/change-commitments": {"az": "az-a", "infoVersion": 1, "byProject": {}},
    "POST /commitments/v1/report-capacity": {},
    "POST /commitments/v1/projects/acme/report-usage": {},
    "PUT /commitments/v1/projects/acme/quota": {"resources": {}},
    "POST /scheduler/nova/external": build.nova_request("hooked", hosts=["h01"]),
}


def describe(release, scratch):
    copy_configuration(release, scratch)
    shutil.copy(release / "ledger.sqlite", scratch)
    ledger = {"config": "settings.yaml", "database_url": "sqlite:///ledger.sqlite"}
    # Some metrics exist only with a cluster or Limes. This listener stands in, and never answers.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}"
        _write_logins(scratch, url)
        cluster = {"program": LABELLED, "kubeconfig": "kubeconfig", **ledger}
        limes = {"limes_url": url, "limes_cloud": "silent"}
        with Daemon(scratch, "up", watch_kinds="none", **limes, **cluster) as up:
            up.ready()
            routes = _declared_routes(up) | {call: _answer(up, call) for call in CALLS}
            with Daemon(scratch, "mirror", **cluster) as mirror:
                return {"routes": routes, "metrics": _metrics(up) | _metrics(mirror)}


def _write_logins(folder, url):
    kubeconfig = {
        "current-context": "silent",
        "contexts": [{"name": "silent", "context": {"cluster": "silent", "user": "silent"}}],
        "clusters": [{"name": "silent", "cluster": {"server": url}}],
        "users": [{"name": "silent", "user": {"token": "none"}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    cloud = {"auth_type": "admin_token", "auth": {"endpoint": url, "token": "none"}}
    (folder / "clouds.yaml").write_text(json.dumps({"clouds": {"silent": cloud}}))


def _declared_routes(up):
    found = {}
    for path, operations in up.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            parameters = operation.get("parameters", ())
            found[f"{method.upper()} {path} in /openapi.json"] = [
                *(f"takes {one['name']}" for one in parameters),
                *(f"requires {one['name']}" for one in parameters if one["required"]),
            ]
    return found


def _answer(up, call):
    method, path = call.split()
    if "{id}" in path:
        path = path.format(id=up.get("/api/v1/why", instance="held").json()["decision"]["id"])
    response = httpx.request(method, up.url + path, json=CALLS[call], timeout=TIMEOUT, verify=False)
    is_json = response.headers.get("content-type") == "application/json"
    fields = sorted(set(field_paths(response.json()))) if is_json else []
    return [f"answers {response.status_code}", *(f"has {path}" for path in fields)]


def field_paths(value, path=""):
    if isinstance(value, dict):
        for key, child in value.items():
            yield f"{path}.{key}"
            yield from field_paths(child, f"{path}.{key}")
    elif isinstance(value, list):
        for child in value:
            yield from field_paths(child, f"{path}[]")


def _metrics(daemon):
    return {
        family.name: [
            f"is a {family.type}",
            *sorted({f"has the label {label}" for one in family.samples for label in one.labels}),
        ]
        for family in text_string_to_metric_families(daemon.get("/metrics").text)
        if family.name.startswith("moorage_") and not family.name.endswith("_created")
    }
