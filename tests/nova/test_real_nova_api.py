"""The OpenStack source against Nova's own API, which keeps the stand-in honest."""

import os
from pathlib import Path

import pytest
import requests

from moorage.clients.openstack.api import RefusedError
from moorage.clients.openstack.moves import NovaMoves
from moorage.model.analysis.moves import Method
from tests.nova.cloud import HOST, SMALL, amounts
from tests.nova.placement import uuid_of
from tests.servers import Process, free_port
from tests.servers.ports import is_listening
from tests.shim.nova_environment import nova_python

HERE = Path(__file__).parent
VMS = [uuid_of(f"vm-{number}") for number in range(3)]


async def test_every_list_in_pages_of_two_a_deletion_and_a_live_migration(
    cloud, follower, tmp_path
):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    cloud.nova.compute_url = f"{url}/v2.1"
    env = {"PYTHONPATH": str(HERE.parent / "shim"), "OS_NOVA_DISABLE_EVENTLET_PATCHING": "true"}
    command = [nova_python(), "-P", HERE / "serve_nova_api.py", tmp_path, port]
    with Process(command, tmp_path / "nova-api.log", env=os.environ | env) as nova:
        for number in range(3):
            cloud.placement.add_provider(f"h{number}.node", HOST)
            cloud.placement.claim({uuid_of(f"move-{number}"): {f"h{number}.node": amounts(SMALL)}})
        nova.wait_until(lambda: is_listening(port))

        await follower.poll()

        state = follower.state
        assert [
            (name, host.zone, host.faults, host.cpu_arch, host.instances)
            for name, host in sorted(state.hosts.items())
        ] == [
            ("h0", "az-north", [], "x86_64", {VMS[0]}),
            ("h1", "nova", [], "x86_64", {VMS[1]}),
            ("h2", "nova", [], "x86_64", {VMS[2]}),
        ]
        assert state.hosts["h0"].aggregates[0].metadata == {"availability_zone": "az-north"}
        assert [(vm.host, vm.project, vm.flavor, vm.group) for vm in map(state.vms.get, VMS)] == [
            (f"h{n}", f"tenant-{n}", f"f{n}", uuid_of(f"g{n}")) for n in range(3)
        ]
        assert {name: one.extra_specs for name, one in state.flavors.items()} == {
            f"f{number}": {"quota:hw_version": "v2"} for number in range(3)
        }

        requests.post(f"{url}/delete/{VMS[0]}").raise_for_status()
        await follower.poll()

        assert sorted(state.vms) == sorted(VMS[1:])
        assert len({server.instance_name for server in follower.reader.servers.values()}) == 2

        moves = NovaMoves(None)
        assert await moves.server(VMS[0]) is None
        assert [move[:2] for move in await moves.past_moves(VMS[2])] == [("h0", "h1"), ("h1", "h2")]
        assert (await moves.groups_by_member())[VMS[1]].policy == "affinity"
        await moves.migrate(VMS[1], None, Method.LIVE)
        moving = await moves.server(VMS[1])
        assert (moving.status, moving.host, moving.vcpus, moving.ram) == (
            "MIGRATING",
            "h1",
            4,
            16_384,
        )
        with pytest.raises(RefusedError, match="answered 409"):
            await moves.migrate(VMS[1], None, Method.LIVE)
        moves.close()
