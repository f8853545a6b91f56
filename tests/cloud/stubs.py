"""As much of Keystone, Glance and Neutron as Nova and the `openstack` command call.

Any password is right. A token is its project's name, and has every role unless the project is
called `member`.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.servers.ports import LOOPBACK, free_port

IMAGE = "1a6e0000-0000-4000-8000-000000000001"
GOLD_IMAGE = "1a6e0000-0000-4000-8000-000000000002"  # It requires the trait CUSTOM_GOLD.
_DOMAIN = {"id": "default", "name": "Default"}
_THEN = "2025-01-01T00:00:00Z"


class Stubs(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, compute_url, placement_url):
        super().__init__((LOOPBACK, free_port()), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.endpoints = {
            "identity": f"{self.url}/identity/v3",
            "image": f"{self.url}/image",
            "network": f"{self.url}/network",
            "compute": compute_url,
            "placement": placement_url,
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def token(self, project):
        roles = ["member", "reader"] + ["admin", "manager", "service"] * (project != "member")
        catalog = [
            {
                "id": kind,
                "name": kind,
                "type": kind,
                "endpoints": [
                    {"id": f"{kind}-{side}", "interface": side, "region": "local", "url": url}
                    for side in ("public", "internal")
                ],
            }
            for kind, url in self.endpoints.items()
        ]
        return {
            "methods": ["password"],
            "audit_ids": ["none"],
            "issued_at": _THEN,
            "expires_at": "2999-01-01T00:00:00Z",
            "user": {"id": "operator", "name": "operator", "domain": _DOMAIN},
            "project": {"id": project, "name": project, "domain": _DOMAIN},
            "roles": [{"id": role, "name": role} for role in roles],
            "catalog": catalog,
        }


def _image(uuid):
    return {
        "id": uuid,
        "name": "empty",
        "status": "active",
        "visibility": "public",
        "owner": "admin",
        "disk_format": "raw",
        "container_format": "bare",
        "size": 1,
        "min_ram": 0,
        "min_disk": 0,
        "tags": [],
        "created_at": _THEN,
        "updated_at": _THEN,
    } | ({"trait:CUSTOM_GOLD": "required"} if uuid == GOLD_IMAGE else {})


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        sent = self.rfile.read(int(self.headers["content-length"] or 0))
        self._project = self.headers["x-subject-token"] or "admin"
        status, body = self._route(urlsplit(self.path).path.strip("/").split("/"), sent)
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.send_header("x-subject-token", self._project)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve  # noqa: N815

    def _route(self, path, sent):  # noqa: C901 - It is a table.
        match self.command, path:
            case "POST", ["identity", "v3", "auth", "tokens"]:
                self._project = json.loads(sent)["auth"]["scope"]["project"]["id"]
                return 201, {"token": self.server.token(self._project)}
            case _, ["identity", "v3", "auth", "tokens"]:
                return 200, {"token": self.server.token(self._project)}
            case _, ["identity", "v3", "projects"]:
                return 200, {"projects": [{"id": "admin", "name": "Operations"}]}
            case _, ["identity", "v3", "projects", name]:
                return 200, {"project": {"id": name, "name": name}}
            case _, ["identity"] | ["identity", "v3"]:
                return 200, {"version": self._version("v3.14", "identity/v3")}
            case _, ["image"] | ["image", "versions"]:
                return 200, {"versions": [self._version("v2.9", "image/v2")]}
            case _, ["image", "v2", "schemas", name]:
                fields = {field: {} for field in _image(IMAGE)}
                return 200, {"name": name, "properties": fields, "additionalProperties": True}
            case "GET", ["image", "v2", "images"]:
                return 200, {"images": [_image(IMAGE)]}
            case "POST", ["image", "v2", "images"]:  # The snapshot of a server that is shelved.
                return 201, _image(IMAGE)
            case _, ["image", "v2", "images", uuid, *_] if len(uuid) == len(IMAGE):
                return 200, _image(uuid)
            case _, ["network"]:
                return 200, {"versions": [self._version("v2.0", "network/v2.0")]}
            case _, ["network", "v2.0", collection]:
                return 200, {collection.replace("-", "_"): []}
        return 404, {}

    def _version(self, name, path):
        link = {"rel": "self", "href": f"{self.server.url}/{path}/"}
        return {"id": name, "status": "CURRENT", "links": [link]}

    def log_message(self, *_):
        pass
