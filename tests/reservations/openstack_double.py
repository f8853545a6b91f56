"""As much of Keystone and Limes as we call, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

ROLES = {"limes-token": "Service", "member-token": "member", "reader-token": "reader"}
PASSWORD = "CANARY-77c1"


class OpenStackDouble(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commitments = []  # Those of project p1.
        self.broken = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def variables(self):
        account = {"USERNAME": "moorage", "PASSWORD": PASSWORD, "PROJECT_ID": "x"}
        account |= {"AUTH_URL": f"{self.url}/v3", "USER_DOMAIN_ID": "d1"}
        return {f"OS_{name}": value for name, value in account.items()}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self._answer(201, self._token("limes-token"))

    def do_GET(self):
        path, token = urlsplit(self.path).path.rstrip("/"), self.headers["X-Auth-Token"]
        if path == "/v3":
            link = {"rel": "self", "href": f"{self.server.url}/v3/"}
            self._answer(200, {"version": {"id": "v3.14", "status": "stable", "links": [link]}})
        elif self.server.broken:
            self._answer(500, {})
        elif token not in ROLES:
            self._answer(401, {})
        else:
            projects = [{"id": name, "domain_id": "d1"} for name in ("p1", "unknown-to-limes")]
            body = {
                "/v3/auth/tokens": self._token(token),
                "/v3/domains": {"domains": [{"id": "d1", "name": "acme"}]},
                "/v3/projects": {"projects": projects},
                "/v1/domains/d1/projects/p1/commitments": {"commitments": self.server.commitments},
            }.get(path)
            self._answer(200 if body else 404, body or {})

    def log_message(self, *_):
        pass

    def _token(self, token):
        endpoint = {"interface": "public", "url": f"{self.server.url}/v3", "region": "r"}
        catalog = [{"type": "identity", "endpoints": [endpoint]}]
        facts = {"expires_at": "2999-01-01T00:00:00.000000Z", "roles": [{"name": ROLES[token]}]}
        facts["user"] = {"name": token.removesuffix("-token"), "domain": {"name": "Default"}}
        facts |= {"system": {"all": True}} if token == "reader-token" else {"project": {"id": "p1"}}
        return {"token": {"methods": ["password"], "catalog": catalog, **facts}}

    def _answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.send_header("X-Subject-Token", "limes-token")
        self.end_headers()
        self.wfile.write(data)
