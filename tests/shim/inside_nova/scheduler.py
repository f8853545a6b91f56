"""Nova's real SchedulerManager and HostManager. Only the Placement service is a stand-in."""

import json
import logging
import os
import signal
import sys
import threading
import time
import traceback
from unittest import mock

import nova.conf
from nova import config, objects

objects.register_all()

from inside_nova import cloud, specs  # noqa: E402
from nova.scheduler.client import report  # noqa: E402
from nova.scheduler.manager import SchedulerManager  # noqa: E402
from nova.scheduler.weights import HostWeightHandler  # noqa: E402
from oslo_log import log  # noqa: E402
from oslo_messaging import ExpectedException  # noqa: E402

_BASE_CONFIG = """
[DEFAULT]
transport_url = fake:/
service_down_time = 1000000
debug = true
log_file = {folder}/nova.log
[api_database]
connection = sqlite:///{folder}/api.sqlite
sqlite_synchronous = false
[database]
connection = {cell_url}
sqlite_synchronous = false
[filter_scheduler]
track_instance_changes = false
"""


class Placement:
    """Offers every node and grants every claim unless told otherwise."""

    def __init__(self):
        self.nodes = {}
        self.claims_to_lose = 0

    def get_allocation_candidates(self, _context, _resources):
        offered = [{"allocations": {node: {"resources": {}}}} for node in self.nodes]
        return offered, {node: {} for node in self.nodes}, "1.36"

    def claim_resources(self, *_, **__):
        self.claims_to_lose -= 1
        return self.claims_to_lose < 0

    def get(self, *_, **__):
        return mock.Mock(status_code=503, ok=False)

    def delete_allocation_for_instance(self, *_, **__):
        return True


class Scheduler:
    """Its public methods are the commands that tests send."""

    def __init__(self, folder):
        self._folder = folder
        cell_url = f"sqlite:///{folder}/cell-{cloud.SECRET}.sqlite"
        (folder / "base.conf").write_text(_BASE_CONFIG.format(folder=folder, cell_url=cell_url))
        (folder / "test.conf").touch()
        files = [str(folder / "base.conf"), str(folder / "test.conf")]
        config.parse_args(["nova-scheduler"], default_config_files=files)
        log.setup(nova.conf.CONF, "nova")
        self._cell = cloud.create_cell(cell_url)
        self._placement = Placement()
        self._nodes = {}
        # Releases differ in who keeps the client, but all make it from this class.
        stand_in = staticmethod(lambda *_: self._placement)
        mock.patch.object(report.SchedulerReportClient, "__new__", stand_in).start()

    def uses_eventlet(self):
        return "eventlet" in sys.modules and sys.modules["eventlet"].patcher.is_monkey_patched(time)

    def start(self, configuration, nodes):
        """Builds the scheduler anew, as a restart with this nova.conf would."""
        (self._folder / "test.conf").write_text(configuration)
        nova.conf.CONF.reload_config_files()
        self._placement.nodes = [self._node(node) for node in nodes]
        self._manager = SchedulerManager()
        nova.conf.CONF.log_opt_values(logging.getLogger("nova"), logging.DEBUG)

    def lose_claims(self, count):
        self._placement.claims_to_lose = count

    def add_server(self, **fields):
        cloud.add_server(**fields)

    def schedule(self, instances, *, moving=False, **fields):
        """Each server's host and its alternates, or None for NoValidHost."""
        who = specs.caller()
        spec = specs.request_spec(who, instances, cell=self._cell if moving else None, **fields)
        try:
            selections = self._manager.select_destinations(
                who,
                spec_obj=spec,
                instance_uuids=instances,
                return_objects=True,
                return_alternates=True,
            )
        except ExpectedException:  # How NoValidHost leaves an RPC method.
            return None
        return [[choice.service_host for choice in choices] for choices in selections]

    def schedule_and_watch_weights(self, **request):
        """Also returns what Nova's weighers made of the hosts, best first."""
        weigh, weighed = HostWeightHandler.get_weighed_objects, []

        def watch(*arguments):
            weighed[:] = weigh(*arguments)
            return weighed

        with mock.patch.object(HostWeightHandler, "get_weighed_objects", watch):
            self.schedule(**request)
        return [[entry.obj.host, entry.weight] for entry in weighed]

    def schedule_at_once(self, requests):
        results = [None] * len(requests)
        together = threading.Barrier(len(requests))

        def run(index):
            together.wait()
            results[index] = self.schedule(**requests[index])

        threads = [threading.Thread(target=run, args=[index]) for index in range(len(requests))]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return results

    def schedule_across_fork(self, parent, child):
        """Forks; both processes then schedule at the same time. The child lives until `reap`."""
        answer = self._folder / "child.json"
        answer.unlink(missing_ok=True)
        if pools := sys.modules.get("nova.thread_pool_factory"):
            pools.reset_all_executors()  # As nova-scheduler does before it forks.
        self._child = os.fork()
        if not self._child:
            try:
                in_child = [self.schedule(**request) for request in child]
            except Exception:  # noqa: BLE001
                in_child = traceback.format_exc()
            answer.with_suffix(".part").write_text(json.dumps(in_child))
            answer.with_suffix(".part").rename(answer)
            time.sleep(60)
            os._exit(0)
        in_parent = [self.schedule(**request) for request in parent]
        while not answer.exists():
            time.sleep(0.02)
        return in_parent, json.loads(answer.read_text())

    def reap(self):
        os.kill(self._child, signal.SIGKILL)
        os.waitpid(self._child, 0)

    def _node(self, node):
        key = json.dumps(node)
        if key not in self._nodes:
            self._nodes[key] = cloud.add_node(self._cell, **node)
        return self._nodes[key]
