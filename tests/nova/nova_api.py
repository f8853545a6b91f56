"""Keystone, Glance and Nova's API as their references describe them, on loopback."""

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.build import SECRET

PASSWORD = f"{SECRET}-password"
LISTS = {
    "/os-hypervisors/detail": "hypervisors",
    "/os-services": "services",
    "/os-aggregates": "aggregates",
    "/servers": "servers",
    "/servers/detail": "servers",
    "/flavors/detail": "flavors",
    "/os-server-groups": "server_groups",
    "/os-migrations": "migrations",
}


class NovaApi(ThreadingHTTPServer):
    def __init__(self, placement_url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.compute_url = f"{self.url}/v2.1"
        self.placement_url = placement_url
        self.rows = {key: {} for key in LISTS.values()}
        self.changed_at = {}
        self.unmapped = set()  # Hypervisors that Nova drops after paging.
        self.bad_markers = set()
        self.broken = set()  # Servers that make a detailed page answer 500.
        self.held_up = {}  # By list: an event that full reads wait for, with their page in hand.
        self.down = set()  # Lists that answer 500.
        self.max_limit = 2
        self.newest_version = "2.100"
        self.now = 1_800_000_000  # Far from the tests' own clocks.
        self.logins = 0
        self.projects = {}  # Their names. With None, the user may not list them.
        self.tokens = set()  # The valid ones. As in Keystone, a login ends no other.
        self.faults = []  # Answers for the next calls: a status, a body, or None for no fault.
        self.calls = []
        self.images = {}
        self.actions = []
        self.instance_actions = {}  # By request id, and the same for every server.
        self.refusing = {}  # By server: the status with which its actions are refused.
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def put(self, key, row):
        name = row.get("uuid", row["id"])
        self.rows[key][name] = row
        self.changed_at[name] = self.now

    def update(self, key, name, changes):
        self.put(key, self.rows[key][name] | changes)

    def variables(self):
        return {
            "OS_AUTH_URL": f"{self.url}/identity/v3",
            "OS_USERNAME": "moorage",
            "OS_PASSWORD": PASSWORD,
            "OS_PROJECT_NAME": "service",
            "OS_USER_DOMAIN_NAME": "Default",
            "OS_PROJECT_DOMAIN_NAME": "Default",
        }

    def log_in(self):
        self.logins += 1
        self.tokens.add(token := f"admin:{SECRET}-{self.logins}")
        endpoints = {"compute": self.compute_url, "placement": self.placement_url}
        endpoints |= {"image": f"{self.url}/image/v2", "identity": f"{self.url}/identity/v3"}
        catalog = [
            {"type": kind, "endpoints": [{"interface": "public", "region": "one", "url": url}]}
            for kind, url in endpoints.items()
        ]
        terms = {"expires_at": "2100-01-01T00:00:00.000000Z", "methods": ["password"]}
        return token, {"token": terms | {"catalog": catalog}}

    def actions_at(self, last_segment):
        if last_segment in self.instance_actions:
            return {"instanceAction": self.instance_actions[last_segment]}
        return {"instanceActions": list(self.instance_actions.values())}

    def page(self, key, query):
        rows = self._matching(key, query)
        if key in {"services", "aggregates"}:
            return {key: list(rows.values())}
        limit, start = (
            min(int(query.get("limit", 1000)), self.max_limit),
            int(query.get("offset", 0)),
        )
        if "marker" in query:
            start = list(rows).index(query["marker"]) + 1
        names = [name for name in list(rows)[start : start + limit] if name not in self.unmapped]
        page = {key: [rows[name] for name in names]}
        if len(names) == limit and key != "server_groups":
            # As from behind a proxy that does not pass on the public address.
            href = f"http://nova.invalid/v2.1/{key}?limit={limit}&marker={names[-1]}"
            page[f"{key}_links"] = [{"rel": "next", "href": href}]
        return page

    def _matching(self, key, query):
        needed = {"servers": "all_tenants", "server_groups": "all_projects"}.get(key)
        if needed and needed not in query:
            return {}
        rows = list(self.rows[key].items())  # The test's thread may change them meanwhile.
        if "deleted" in query:
            rows = [(name, row) for name, row in rows if _passes_deleted(row["status"], query)]
        if "instance_uuid" in query:  # Newest first, as Nova lists them.
            wanted = query["instance_uuid"]
            return {name: row for name, row in reversed(rows) if row["instance_uuid"] == wanted}
        if "changes-since" in query:
            since = datetime.fromisoformat(query["changes-since"]).astimezone(UTC).timestamp()
            return {name: row for name, row in rows if self.changed_at.get(name, -1) >= since}
        if "status" in query:
            return {name: row for name, row in rows if row["status"] == query["status"]}
        private_too = query.get("is_public", "").lower() == "none"
        return {
            name: row
            for name, row in rows
            if row.get("status") not in {"DELETED", "SOFT_DELETED"}
            and (private_too or row.get("os-flavor-access:is_public", True))
        }


def _passes_deleted(status, query):
    if query["deleted"] == "true":
        return status in {"DELETED", "SOFT_DELETED"}
    return status != "DELETED" and (status != "SOFT_DELETED" or "soft_deleted" in query)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.endswith("/action"):
            return self._act(self.path.split("/")[-2], sent)
        if sent["auth"]["identity"]["password"]["user"]["password"] != PASSWORD:
            return self._answer(401, {"error": {"code": 401, "title": "Unauthorized"}})
        token, body = self.server.log_in()
        return self._answer(201, body, {"x-subject-token": token})

    def do_PUT(self):
        sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.update("services", self.path.rpartition("/")[2], sent)
        return self._answer(200, {})

    def do_GET(self):
        api, url = self.server, urlsplit(self.path)
        root = url.path.rstrip("/")
        if root in {"/identity/v3", "/v2.1", "/image/v2"}:
            version = {"id": "v2.1", "min_version": "2.1", "version": api.newest_version}
            version = {"/identity/v3": {"id": "v3.14"}, "/image/v2": {"id": "v2.9"}}.get(
                root, version
            )
            links = [{"rel": "self", "href": f"{api.url}{root}/"}]
            return self._answer(200, {"version": version | {"status": "CURRENT", "links": links}})
        if root == "/identity/v3/projects":
            listed = [{"id": key, "name": name} for key, name in (api.projects or {}).items()]
            return self._answer(403 if api.projects is None else 200, {"projects": listed})
        if root.startswith("/image/v2/images/"):
            image = api.images.get(root.rpartition("/")[2])
            return self._answer(200 if image else 404, image or {})
        if "/os-instance-actions" in root:
            return self._answer(200, api.actions_at(root.rpartition("/")[2]))
        if url.path.startswith("/v2.1/servers/") and root != "/v2.1/servers/detail":
            row = api.rows["servers"].get(root.rpartition("/")[2], {"status": "DELETED"})
            return self._answer(
                *(404, {}) if row["status"] == "DELETED" else (200, {"server": row})
            )
        return self._list(url.path.removeprefix("/v2.1"), dict(parse_qsl(url.query)))

    def _list(self, path, query):
        api, key = self.server, LISTS[path]
        api.calls.append((key, query))
        if fault := api.faults and api.faults.pop(0):
            return self._answer(fault, {}) if isinstance(fault, int) else self._answer(200, fault)
        if self.headers["x-auth-token"] not in api.tokens:
            return self._answer(401, {"error": {"code": 401, "title": "Unauthorized"}})
        newest = {"servers": "2.100", "server_groups": "2.64"}.get(key, "2.61")
        if self.headers["openstack-api-version"] not in {"compute 2.61", f"compute {newest}"}:
            return self._answer(406, {})
        if key in api.down or query.get("marker") in api.bad_markers:
            return self._answer(500 if key in api.down else 400, {})
        page = api.page(key, query)
        if key in api.held_up and "changes-since" not in query:
            api.held_up[key].wait()
        if path == "/servers":
            page[key] = [{"id": row["id"]} for row in page[key]]
        elif key == "servers" and any(row["id"] in api.broken for row in page[key]):
            return self._answer(500, {})
        return self._answer(200, page)

    def _act(self, server, action):
        self.server.actions.append((server, action))
        if status := self.server.refusing.get(server):
            return self._answer(status, {"conflictingRequest": {"message": "It is locked."}})
        self.server.update("servers", server, {"status": "MIGRATING"})
        return self._answer(202, b"")

    def date_time_string(self, timestamp=None):
        return super().date_time_string(self.server.now)

    def log_message(self, *_):
        pass

    def _answer(self, status, body, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", **dict(headers)}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
