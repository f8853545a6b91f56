"""The real Placement service, and the calls that Nova makes to it."""

import os
import uuid
from pathlib import Path

import requests

from tests.servers import Process, free_port
from tests.servers.ports import is_listening
from tests.shim.nova_environment import pinned_python

HERE = Path(__file__).parent
# Without Keystone, Placement takes any token that starts with "admin:" for an administrator's.
CONFIG = """
[api]
auth_strategy = noauth2
[placement_database]
connection = sqlite:///{folder}/placement.db
sync_on_startup = true
sqlite_synchronous = false
"""


def uuid_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


def placement_python():
    return pinned_python("placement", HERE / "placement-requirements.txt")


class Placement(Process):
    def __init__(self, folder):
        python = placement_python()
        (folder / "placement.conf").write_text(CONFIG.format(folder=folder))
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        super().__init__(
            [python, "-I", HERE / "serve_placement.py", port],
            folder / "placement.log",
            env=os.environ | {"OS_PLACEMENT_CONFIG_DIR": str(folder)},
        )
        self.wait_until(lambda: is_listening(port))

    def call(self, method, path, body=None, version="1.28"):
        headers = {"x-auth-token": "admin:test", "openstack-api-version": f"placement {version}"}
        response = requests.request(method, self.url + path, json=body, headers=headers, timeout=90)
        assert response.ok, response.text
        return response.json() if response.content else None

    def add_provider(self, name, inventories, parent=None):
        """An inventory is a total, or its fields."""
        body = {
            "name": name,
            "uuid": uuid_of(name),
            "parent_provider_uuid": parent and uuid_of(parent),
        }
        self.call("POST", "/resource_providers", body)
        self.set_inventories(name, inventories)

    def set_inventories(self, name, inventories):
        full = {k: v if isinstance(v, dict) else {"total": v} for k, v in inventories.items()}
        self.set(name, "inventories", full)

    def set(self, name, part, value):
        path = f"/resource_providers/{uuid_of(name)}"
        generation = self.call("GET", path)["generation"]
        self.call(
            "PUT", f"{path}/{part}", {part: value, "resource_provider_generation": generation}
        )

    def claim(self, consumers):
        """In one step. Maps consumers to providers to amounts."""
        body = {
            consumer: {
                "allocations": {uuid_of(name): {"resources": one} for name, one in claims.items()},
                "consumer_generation": self.call("GET", f"/allocations/{consumer}").get(
                    "consumer_generation"
                ),
                "project_id": "p1",
                "user_id": "u1",
            }
            for consumer, claims in consumers.items()
        }
        self.call("POST", "/allocations", body)

    def release(self, consumer):
        self.call("DELETE", f"/allocations/{consumer}")

    def clear(self):
        providers = self.call("GET", "/resource_providers")["resource_providers"]
        for provider in sorted(providers, key=lambda one: one["parent_provider_uuid"] is None):
            path = f"/resource_providers/{provider['uuid']}"
            for consumer in self.call("GET", f"{path}/allocations")["allocations"]:
                self.release(consumer)
            self.call("DELETE", path)
