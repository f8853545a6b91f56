"""Real processes on a real broker and database, all ended with the test."""

import asyncio
from contextlib import ExitStack

import asyncpg
import pytest

from tests.servers import Link, Process
from tests.support.amqp import PlainClient
from tests.support.build import write_fleet
from tests.support.processes import MOORAGE, Daemon, environment, moorage


class Stack(ExitStack):
    def __init__(self, folder, broker_url, database_url):
        super().__init__()
        self.folder = folder
        self.settings = {"broker_url": broker_url, "database_url": database_url}
        self.fleet_file = folder / "fleet.json"

    def fleet(self, *objects):
        return write_fleet(self.fleet_file, objects)

    def start(self, *words, **settings):
        return self.enter_context(Daemon(self.folder, *words, **(self.settings | settings)))

    def worker(self, *words, **settings):
        """Not yet ready: call `.ready()`, after starting any others."""
        return self.start("worker", *words, **({"fleet": self.fleet_file} | settings))

    def link(self, setting):
        """A link to the broker or the database. Give its `url` to a process."""
        return self.enter_context(Link(self.settings[setting]))

    def client(self):
        return self.enter_context(PlainClient(self.settings["broker_url"]))

    def run(self, *words, **settings):
        return moorage(*words, cwd=self.folder, **(self.settings | settings))

    def spawn(self, *words, **settings):
        """Start a command that has no port, and return the file of its output."""
        output = self.folder / f"{words[0]}.log"
        env = environment(self.settings | settings)
        self.enter_context(Process([*MOORAGE, *words], output, env=env))
        return output

    def sql(self, query, *args):
        async def fetch():
            connection = await asyncpg.connect(self.settings["database_url"])
            try:
                return await connection.fetch(query, *args)
            finally:
                await connection.close()

        return asyncio.run(fetch())


@pytest.fixture
def stack(tmp_path, broker_url, database_url):
    with Stack(tmp_path, broker_url, database_url) as running:
        yield running
        # pytest shows this only for a test that failed.
        for log in sorted(tmp_path.glob("*.log")):
            print(f"--- {log.name}\n{log.read_text()[-4_000:]}")
