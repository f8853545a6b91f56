"""A cloud that changes Placement and Nova as Nova itself would, and a core that follows it."""

from dataclasses import replace

from moorage.core.differences import known_part
from moorage.core.sync import plan_releases, plan_reread, plan_sync
from moorage.model.ledger.reservation import Hold
from moorage.settings.nova import OpenStackSettings
from moorage.sources.openstack.source import OPENSTACK, OpenStackSource
from tests.nova import rows
from tests.support.core import Core

SMALL = rows.flavor("small", 4, 16)
LARGE = rows.flavor("large", 8, 32)
HOST = {"VCPU": 64, "MEMORY_MB": 256 * 1024}


def amounts(flavor):
    return {"VCPU": flavor["vcpus"], "MEMORY_MB": flavor["ram"]}


class Cloud:
    """The node of host `a` is called `a.node`."""

    def __init__(self, placement, nova):
        self.placement = placement
        self.nova = nova

    def add_host(self, name, inventories=HOST, *, kind="QEMU", zone="az-a", node=None):
        node = node or f"{name}.node"
        self.nova.put("services", rows.service(name, zone))
        self.nova.put("hypervisors", rows.hypervisor(name, node, kind))
        self.placement.add_provider(node, inventories)

    def claim(self, server, host, flavor=SMALL):
        self.placement.claim({server: {f"{host}.node": amounts(flavor)}})

    def boot(self, server, host, flavor=SMALL):
        self.claim(server, host, flavor)
        self.nova.put("servers", rows.server(server, host, flavor))

    def delete(self, server):
        self.placement.release(server)
        self.nova.update("servers", server, {"status": "DELETED"})

    def start_move(self, server, migration, source, flavor=SMALL, status="pre-migrating"):
        """Before it asks the scheduler, Nova gives the server's claim to the migration."""
        row = rows.migration(migration, server, source) | {"status": status, "updated_at": None}
        self.nova.rows["migrations"][migration] = row  # No `changes-since` finds it yet.
        self.placement.claim({migration: {f"{source}.node": amounts(flavor)}, server: {}})

    def end_move(self, migration):
        self.placement.release(migration)
        self.nova.update("migrations", migration, {"status": "confirmed"})


class Follower(Core):
    def __init__(self, **settings):
        super().__init__(source=OPENSTACK)
        self.reader = OpenStackSource(OpenStackSettings(openstack=True, **settings), self._holds)

    async def poll(self, after=10):
        """Returns how many journal entries that made."""
        self.now += after
        before = self.state.seq
        self.observation = await self.reader.poll(self.now)
        self._carry_out(plan_sync(self.state, OPENSTACK, self.observation, self.now))
        self._carry_out(plan_releases(self.state, self.observation.finished))
        return self.state.seq - before

    async def reread(self, *hosts):
        self.now += 1
        keys, finished = await self.reader.reread(hosts, self.now)
        self._carry_out(
            plan_reread(
                self.state,
                OPENSTACK,
                replace(known_part(self.state, self.observation, keys), at=self.now),
            )
        )
        self._carry_out(plan_releases(self.state, finished))

    def _holds(self):
        return [one for one in self.state.reservations.values() if isinstance(one, Hold)]
