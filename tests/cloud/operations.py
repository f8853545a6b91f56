"""What the random workload does to the cloud, and its own record of that."""

import time
from contextlib import suppress
from dataclasses import dataclass, field

from tests.cloud.openstack import ApiError, until

# A server may have left the state that an action needs, or be in a zone that no longer exists.
_REFUSALS = {400, 404, 409}


@dataclass
class Episode:
    """One request for some servers, from before it was sent until they were seen at rest."""

    kind: str
    began: float = field(default_factory=time.time)
    ended: float = float("inf")
    servers: list[str] = field(default_factory=list)


class Operations:
    def __init__(self, cloud):
        self._cloud, self._nova = cloud, cloud.openstack
        self.episodes: list[Episode] = []
        self.group_of: dict[str, str] = {}

    def run(self, kind, *arguments, **keywords):
        episode = Episode(kind)
        self.episodes.append(episode)
        try:
            getattr(self, f"_{kind}")(episode, *arguments, **keywords)
        except ApiError as error:
            if error.status not in _REFUSALS:
                raise
        for server in episode.servers:
            self._nova.wait(server)
        episode.ended = time.time()

    def _boot(self, episode, flavor, group=None, **fields):
        self._note(episode, group, self._nova.boot(flavor, group=group, **fields))

    def _batch(self, episode, count, flavor, group=None, **fields):
        self._note(episode, group, *self._nova.boot_batch(count, flavor, group=group, **fields))

    def _cancel(self, episode, after_seconds, flavor, **fields):
        self._boot(episode, flavor, **fields)
        time.sleep(after_seconds)
        self._nova.delete(*episode.servers)
        # Nova goes on scheduling a deleted server, and does not say when it has stopped.
        with suppress(TimeoutError):
            until(lambda: episode.servers[0] in self._cloud.log("scheduler"), seconds=10)

    def _delete(self, episode, server):
        episode.servers.append(server)
        self._nova.delete(server)

    def _act(self, episode, server, action, body=None):
        episode.kind = action
        episode.servers.append(server)
        self._nova.act(server, action, body)
        if action == "shelve":  # It has no task for a moment, before it is offloaded.
            until(lambda: self._nova.wait(server)[0] != "SHELVED", "the offload")
        if action == "confirmResize":  # This has no task at all, and the source host does the work.
            until(lambda: self._nova.wait(server)[0] != "VERIFY_RESIZE", "the confirmation")

    def _service(self, _, host, status):
        self._nova.set_service(host, status=status)

    def _zone(self, _, host, zone):
        self._nova.set_zone(host, zone)

    def _note(self, episode, group, *servers):
        episode.servers += servers
        self.group_of.update(dict.fromkeys(servers if group else (), group))
