"""Starts and stops the cloud's processes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import requests

from tests.cloud import config
from tests.cloud.layout import CELLS, COMPUTES, FLAVORS
from tests.cloud.openstack import ApiError, OpenStack, call, until
from tests.cloud.stubs import Stubs
from tests.nova.placement import placement_python
from tests.servers import Postgres, Process, RabbitMQ, ServerError, free_port
from tests.servers.databases import run_sql
from tests.servers.ports import LOOPBACK, is_listening
from tests.servers.programs import CHECKOUT
from tests.shim.nova_environment import nova_python

_INSIDE_NOVA = Path(__file__).with_name("inside_nova")
_START_SECONDS = 600  # A dozen services start at once, on a machine that may be slow.


class Cloud(ExitStack):
    """Runs from `start` until the `with` block ends. Its configuration and logs are in `folder`."""

    def __init__(self, folder: Path, *, notifications=True):
        super().__init__()
        self.folder = folder
        self.notifications = notifications
        self.processes: dict[str, Process] = {}
        self.faulted: set[str] = set()  # The hosts on which a build may have failed.
        self._was_notified = False
        self._ports = {name: free_port() for name in ("nova-api", "placement", "moorage")}
        self.moorage_url = f"http://{LOOPBACK}:{self._ports['moorage']}"
        self.clouds_file = folder / "clouds.yaml"
        # Inherit nothing, so that no process can reach a cloud that this shell is logged in to.
        self.environment = {
            "PATH": os.defpath,
            "HOME": str(folder),
            "PYTHONPATH": str(_INSIDE_NOVA),
            "OS_CLIENT_CONFIG_FILE": str(self.clouds_file),
            "OS_NOVA_CONFIG_DIR": str(folder),
            "OS_NOVA_CONFIG_FILES": "api-paste.ini;nova.conf;cell1.conf",
            "OS_PLACEMENT_CONFIG_DIR": str(folder),
        }

    def start(self, say=lambda _: None, **moorage):
        say("Installing Nova and Placement, unless they are there")
        with ThreadPoolExecutor() as pool:
            nova, placement = pool.submit(nova_python), pool.submit(placement_python)
            self._bin, self._placement_python = nova.result().parent, placement.result()
        say("Starting RabbitMQ and PostgreSQL, and creating the databases")
        self._start_servers()
        self.callback(self._kill_all)
        self._configure()
        self._serve("placement", self._placement_python, "placement.wsgi.api")
        self._create_schemas()
        say(f"Starting Nova with {len(COMPUTES)} compute nodes")
        self._start_nova()
        self._furnish()
        say("Starting Moorage")
        self.start_moorage(**moorage)

    def start_scheduler(self, shim=None, sections=None, *, wait=True, **options):
        """Starts nova-scheduler, or restarts it. Other keywords go under [moorage]."""
        self.stop("scheduler")
        self.scheduler_is_altered = bool(shim or sections or options)
        self._write("shim.conf", config.shim(self.broker.url, **options) | (sections or {}))
        command = [self._bin / "nova-scheduler", *self._files("cell1", "shim")]
        self._run("scheduler", command, PYTHONPATH=f"{shim or CHECKOUT / 'shim'}:{_INSIDE_NOVA}")
        if wait:
            self._wait_for_scheduler()

    def start_stock_scheduler(self):
        """A second nova-scheduler, named `stock`, that has no shim. It takes calls too."""
        filters = config.FILTERS.removesuffix(",MoorageFilter")
        sections = {"DEFAULT": {"host": "stock"}, "filter_scheduler": {"enabled_filters": filters}}
        self._write("stock.conf", sections)
        process = self._run("stock", [self._bin / "nova-scheduler", *self._files("cell1", "stock")])
        process.wait_until(lambda: self._has_queue("scheduler.stock"), _START_SECONDS)

    def run_inside_nova(self, script, *words, cell="cell1"):
        """Runs a script with Nova's Python and configuration, and returns its output."""
        command = [self._bin / "python", "-P", script, *map(str, words), *self._files(cell)]
        done = subprocess.run(
            command, check=False, capture_output=True, text=True, env=self.environment
        )
        if done.returncode:
            raise ServerError(f"{script} failed:\n{(done.stdout + done.stderr)[-4000:]}")
        return done.stdout

    def start_compute(self, name):
        command = [self._bin / "python", _INSIDE_NOVA / "run_compute.py"]
        self._run(name, [*command, *self._files(name)])

    def start_moorage(self, **settings):
        """Starts Moorage, or restarts it. Keywords are its settings, and `notifications`."""
        self.moorage_settings = dict(settings)
        notifications = settings.pop("notifications", True)
        self.stop("moorage", gently=True)
        settings = {
            "broker_url": self.broker.url,
            "database_url": self.databases["moorage"],
            "openstack_cloud": "local",
            "port": self._ports["moorage"],
        } | settings
        if notifications and self.notifications:
            settings["notifications_url"] = self.broker.url
            if not self._was_notified:
                self._drop_missed_notifications()
        self._was_notified = notifications
        variables = {f"MOORAGE_{name.upper()}": str(value) for name, value in settings.items()}
        process = self._run(
            "moorage", [sys.executable, "-m", "moorage", "up"], PYTHONPATH="", **variables
        )
        process.wait_until(self._moorage_knows_the_hosts, _START_SECONDS)

    def stop(self, name, *, gently=False):
        if process := self.processes.pop(name, None):
            process.stop() if gently else process.kill()

    def moorage(self, *words):
        """Runs a command of Moorage's against this cloud."""
        return subprocess.run(**self.command(*words), check=False, capture_output=True)

    def command(self, *words):
        """The same command, as arguments for `subprocess`."""
        return {
            "args": [sys.executable, "-m", "moorage", *map(str, words)],
            "text": True,
            "env": self.environment | {"MOORAGE_URL": self.moorage_url, "COLUMNS": "200"},
        }

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def api(self, path, body=None, **query):
        url = f"{self.moorage_url}/api/v1/{path}"
        return call("POST" if body else "GET", url, json=body, params=query)

    @contextmanager
    def fault(self, name, *hosts):
        """Meanwhile these hosts misbehave. `fake_kvm.py` has the names, such as `fail-spawn`."""
        files = [self.folder / host / name for host in hosts]
        self.faulted.update(hosts if name.endswith("spawn") else ())
        for file in files:
            file.touch()
        try:
            yield
        finally:
            for file in files:
                file.unlink(missing_ok=True)

    @contextmanager
    def inventory_frozen(self):
        """Lets Moorage see the cloud as it is now, and then holds up its next poll."""
        polls = self.folder / "polls"
        number = polls.stat().st_size + 3  # The next poll may have read Nova's lists already.
        stall = self.folder / f"stall-poll-{number}"
        stall.touch()
        try:
            until(lambda: polls.stat().st_size >= number, "Moorage's polls")
            yield
        finally:
            stall.unlink()

    @contextmanager
    def paused(self, name):
        """Meanwhile the service, with its workers, does nothing."""
        os.killpg(self.processes[name].pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.killpg(self.processes[name].pid, signal.SIGCONT)

    @contextmanager
    def cell_down(self, cell):
        """Meanwhile the cell's database takes no connections."""
        name, url = urlsplit(self.databases[cell]).path[1:], self._postgres.url
        run_sql(url, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        run_sql(
            url, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
        )
        try:
            yield
        finally:
            run_sql(url, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    def _start_servers(self):
        self.broker = self.enter_context(RabbitMQ())
        options = {"fsync": "off", "max_connections": 300}
        self._postgres = self.enter_context(Postgres(config=options))
        names = ("api", "cell0", *CELLS, "placement", "moorage")
        self.databases = {name: self._postgres.create_database() for name in names}
        self._transports = {
            cell: url.replace("amqp:", "rabbit:")
            for cell, url in zip(CELLS, (self.broker.url, self.broker.create_vhost()), strict=True)
        }
        address = f"http://{LOOPBACK}:{{}}".format
        stubs = Stubs(address(self._ports["nova-api"]) + "/v2.1", address(self._ports["placement"]))
        self._endpoints = self.enter_context(stubs).endpoints
        self.openstack = OpenStack(self._endpoints)

    def _configure(self):
        folder, identity = self.folder, self._endpoints["identity"]
        notifications_url = self._transports["cell1"] if self.notifications else None
        self._write("nova.conf", config.nova(self._endpoints, folder, notifications_url))
        self._write("placement.conf", config.placement(identity, self._sql("placement")))
        for cell in CELLS:
            urls = self._transports[cell], self._sql(cell), self._sql("api")
            self._write(f"{cell}.conf", config.cell(*urls))
        for name, compute in COMPUTES.items():
            state = folder / name
            state.mkdir()
            self._write(f"{name}.conf", config.compute(name, state, self._transports[compute.cell]))
            (state / "compute_id").write_text(compute.uuid)
            hardware = compute._asdict() | {"node": compute.node}
            (state / "hardware.json").write_text(json.dumps(hardware))
        self.clouds_file.write_text(config.clouds(identity))
        (folder / "policy.yaml").write_text(config.POLICY)
        shutil.copy(self._bin.parent / "etc/nova/api-paste.ini", folder)

    def _create_schemas(self):
        cells = [
            [
                *("cell_v2", "create_cell", "--name", cell),
                *("--transport-url", self._transports[cell]),
                *("--database_connection", self._sql(cell)),
            ]
            for cell in CELLS
        ]
        self._manage(
            ["api_db", "sync"],
            ["cell_v2", "map_cell0", "--database_connection", self._sql("cell0")],
            *cells,
            ["db", "sync"],
        )
        self._manage(["db", "sync", "--local_cell"], cell="cell2")

    def _start_nova(self):
        self._wait_for_port("placement")
        for cell in CELLS:
            self._run(f"conductor-{cell}", [self._bin / "nova-conductor", *self._files(cell)])
        self._serve("nova-api", self._bin / "python", "nova.wsgi.osapi_compute")
        self.start_scheduler(wait=False)
        for name in COMPUTES:
            self.start_compute(name)
        for name in COMPUTES:
            self.processes[name].wait_until(lambda one=name: self._reports(one), _START_SECONDS)
        self._manage(["cell_v2", "discover_hosts"])
        self._wait_for_port("nova-api")
        self._wait_for_scheduler()

    def _furnish(self):
        for zone in sorted({one.zone for one in COMPUTES.values()}):
            hosts = [name for name, one in COMPUTES.items() if one.zone == zone]
            self.openstack.add_aggregate(zone, hosts, availability_zone=zone)
        for name, flavor in FLAVORS.items():
            self.openstack.add_flavor(name, *flavor)

    def _manage(self, *commands, cell="cell1"):
        self.run_inside_nova(_INSIDE_NOVA / "run_manage.py", json.dumps(commands), cell=cell)

    def _drop_missed_notifications(self):
        """The failed builds of earlier tests would count against their hosts."""
        name = "moorage.default.nova"
        if self._has_queue(name):
            self.broker.vhosts.api("DELETE", f"queues/%2F/{name}")

    def _has_queue(self, name):
        return any(queue["name"] == name for queue in self.broker.vhosts.api("GET", "queues"))

    def _reports(self, host):
        path = f"/resource_providers/{COMPUTES[host].uuid}/inventories"
        try:
            return self.openstack.placement("GET", path)["inventories"]
        except ApiError as error:
            if error.status != 404:
                raise
        time.sleep(0.5)  # Asking more often would slow the start.
        return False

    def _moorage_knows_the_hosts(self):
        with suppress(requests.ConnectionError, ApiError):
            status = self.api("status")
            return status["holder"] and status["hosts"] == len(COMPUTES)
        return False

    def _wait_for_scheduler(self):
        process = self.processes["scheduler"]
        # A request waits in the queue, so it is enough that the queue exists.
        process.wait_until(
            lambda: self._has_queue("scheduler"),
            _START_SECONDS,
        )

    def _wait_for_port(self, name):
        self.processes[name].wait_until(lambda: is_listening(self._ports[name]), _START_SECONDS)

    def _serve(self, name, python, module):
        self._run(name, [python, _INSIDE_NOVA / "serve_wsgi.py", module, self._ports[name]])

    def _run(self, name, command, **variables):
        log, environment = self.folder / f"{name}.log", self.environment | variables
        self.processes[name] = Process(command, log, env=environment, cwd=self.folder)
        return self.processes[name]

    def _kill_all(self):
        for name in list(self.processes):
            self.stop(name)

    def _files(self, *names):
        return [f"--config-file={self.folder / name}.conf" for name in ("nova", *names)]

    def _sql(self, database):
        return self.databases[database].replace("postgresql:", "postgresql+psycopg2:")

    def _write(self, name, sections):
        (self.folder / name).write_text(config.ini(sections))
