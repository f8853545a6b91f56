"""A private RabbitMQ cluster."""

import json
from contextlib import suppress
from typing import Self

from tests.servers.erlang import PortMapper
from tests.servers.polling import until
from tests.servers.process import ServerError
from tests.servers.rabbitmq import RABBITMQ, RabbitMQ


class RabbitCluster:
    """Each of `nodes` can be killed, stopped and started on its own."""

    def __init__(self, size: int = 3, *, config: dict[str, object] | None = None) -> None:
        self._port_mapper = PortMapper(RABBITMQ.find().parent)
        self.nodes = [RabbitMQ(config=config, port_mapper=self._port_mapper) for _ in range(size)]
        self.urls = [node.url for node in self.nodes]
        peers = {
            f"cluster_formation.classic_config.nodes.{number}": node.name
            for number, node in enumerate(self.nodes, 1)
        }
        for node in self.nodes:
            node.config |= {"cluster_formation.peer_discovery_backend": "classic_config", **peers}

    def __enter__(self) -> Self:
        """Starts the nodes and waits until they have joined."""
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        """Ends the nodes and deletes their data."""
        self.close()

    def start(self) -> None:
        """Starts the nodes that are down, together, since each may wait for the others."""
        processes = [node.launch() for node in self.nodes]
        for node in self.nodes:
            node.start()
        processes[0].wait_until(self._is_whole)

    def close(self) -> None:
        for server in (*self.nodes, self._port_mapper):
            server.close()

    def leader_of(self, queue: str, vhost: str = "/", timeout: float = 60) -> RabbitMQ:
        """The node that leads a quorum queue, after any election in progress."""
        command = ("quorum_status", "--vhost", vhost, "--formatter", "json", queue)

        def leader() -> RabbitMQ | None:
            running = {node.name: node for node in self.nodes if node.running}
            for asked in running.values():
                # Asked of Raft itself: the management API's statistics lag by seconds.
                with suppress(ServerError):
                    for member in json.loads(asked.run_tool("rabbitmq-queues", *command)):
                        if member["Raft State"] == "leader" and member["Node Name"] in running:
                            return running[member["Node Name"]]
            return None

        return until(leader, f"a leader of the quorum queue {queue} in {vhost}", timeout, pause=0.2)

    def _is_whole(self) -> bool:
        members = self.nodes[0].vhosts.api("GET", "nodes")
        return sum(member["running"] for member in members) == len(self.nodes)
