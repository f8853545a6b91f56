"""Empty virtual hosts on a running RabbitMQ, one per test, through its management API."""

import uuid
from typing import Any
from urllib.parse import urlsplit

import httpx


class Vhosts:
    def __init__(self, broker_url: str, management_url: str) -> None:
        self._broker = urlsplit(broker_url)
        self._management_url = management_url

    def create(self) -> str:
        """The URL of a new, empty virtual host."""
        name = f"test-{uuid.uuid4().hex[:12]}"
        self.api("PUT", f"vhosts/{name}", {})
        everything = {"configure": ".*", "write": ".*", "read": ".*"}
        self.api("PUT", f"permissions/{name}/{self._broker.username}", everything)
        return self._broker._replace(path=f"/{name}").geturl()

    def delete(self, url: str) -> None:
        """Deletes the virtual host and disconnects its clients."""
        self.api("DELETE", f"vhosts{urlsplit(url).path}")

    def api(self, method: str, path: str, body: object = None) -> Any:
        """Calls the management API at `/api/<path>`."""
        reply = httpx.request(
            method,
            f"{self._management_url}/api/{path}",
            json=body,
            auth=(self._broker.username or "", self._broker.password or ""),
            timeout=60,
            trust_env=False,
            verify=False,  # Plain HTTP; loading the CA bundle would double the cost of a call.
        )
        reply.raise_for_status()
        return reply.json() if reply.content else None

    def is_ready(self) -> bool:
        try:
            self.api("GET", "vhosts")
        except httpx.HTTPError:
            return False
        return True
