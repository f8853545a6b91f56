"""Finding the host of a measured VM, because exporters do not know Nova's hosts."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from moorage.clients.openstack.replies import Server


class Directory(NamedTuple):
    from_nova: Callable[[], Mapping[str, Server]]  # By id; empty without OpenStack as a source.
    running_on: Callable[[str], Sequence[str]]  # From the inventory and the ledger.

    def host_of(self, instance: str) -> str:
        server = self.from_nova().get(instance)
        return (server and server.host) or next(iter(self.running_on(instance)), "")

    def ids_by_name(self) -> dict[str, str]:
        """VM ids by libvirt name, without names that VMs in different cells share."""
        servers = self.from_nova().values()
        counts = Counter(server.instance_name for server in servers)
        return {one.instance_name: one.id for one in servers if counts[one.instance_name] == 1}
