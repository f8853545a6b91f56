"""The servers of a chaos run, each worker's links to them, and the journal's whole history."""

import subprocess
from contextlib import ExitStack
from itertools import zip_longest
from pathlib import Path
from urllib.parse import urlsplit

import orjson

from tests.servers import Link, Postgres, RabbitCluster, RabbitMQ, free_port
from tests.servers.databases import run_sql

_KEPT_SECONDS = 60
# The restore's own transaction sets aside what it throws away, so no commit can slip between.
_BEFORE_RESTORE = """
    LOCK moorage_lease, moorage_journal;
    DROP TABLE IF EXISTS thrown_away;
    CREATE TABLE thrown_away AS SELECT seq, body FROM moorage_journal WHERE seq > {archived}
"""
_AFTER_RESTORE = """
    DELETE FROM public.thrown_away WHERE seq <= (SELECT max(seq) FROM public.moorage_journal)
"""


class Route:
    """One worker's way to the servers. PostgreSQL has two addresses, of which one is in use."""

    def __init__(self, site: "Site", number: int):
        urls = site.broker_urls
        urls = urls[number % len(urls) :] + urls[: number % len(urls)]
        self.broker = [site.enter_context(Link(url)) for url in urls]
        self.database = [site.enter_context(Link(site.database.url)) for _ in range(2)]
        self.database[1].server_port = site.nowhere
        hosts = ",".join(urlsplit(link.url).netloc.partition("@")[2] for link in self.database)
        self.settings = {
            "broker_url": ",".join(link.url for link in self.broker),
            "database_url": f"postgresql://postgres@{hosts}/postgres",
        }


class Site(ExitStack):
    def __init__(self, folder: Path, workers: int, *, cluster: bool):
        super().__init__()
        self._dump = folder / "moorage.sql"
        self._workers = workers
        self._cluster = cluster
        self._in_use = 0
        self.nowhere = free_port()
        self.journal = []

    def start(self):
        self.database = self.enter_context(Postgres())
        self.broker = self.enter_context(RabbitCluster(3) if self._cluster else RabbitMQ())
        self.broker_urls = self.broker.urls if self._cluster else [self.broker.url]
        self.routes = [Route(self, number) for number in range(self._workers)]

    def sql(self, statement):
        return run_sql(self.database.url, statement)

    def archive(self):
        """Read the journal on, and let the leader prune it, which keeps dumps small."""
        self.journal += _entries(self.database, after=len(self.journal))
        self.sql(f"""
            UPDATE moorage_checkpoint SET at = 0 WHERE seq <= {len(self.journal)}
            AND at < extract(epoch FROM now()) - {_KEPT_SECONDS}
        """)

    def back_up(self):
        self._run("pg_dump", "--clean", "--table=moorage_*", f"--file={self._dump}")

    def restore(self):
        """Returns the entries that are lost."""
        before = _BEFORE_RESTORE.format(archived=len(self.journal))
        script = [f"--command={before}", f"--file={self._dump}", f"--command={_AFTER_RESTORE}"]
        self._run("psql", "--single-transaction", "--set=ON_ERROR_STOP=1", *script)
        return _entries(self.database, "thrown_away")

    def start_replica(self):
        self.replication = self.enter_context(Link(self.database.url))
        self._replica = self.enter_context(self.database.replica(self.replication.port))
        for route in self.routes:
            route.database[1 - self._in_use].server_port = self._replica.port
        self._replica.wait_for(self.database)

    def fail_over(self):
        """Kill the primary and promote the replica. Returns the entries that are lost."""
        old, self.database = self.database, self._replica
        old.kill()
        self.replication.server_port = self.nowhere
        self.replication.reset()
        for route in self.routes:
            route.database[self._in_use].server_port = self.nowhere
        self._in_use = 1 - self._in_use
        self.database.promote()
        old.start()
        before, after = (_entries(one, after=len(self.journal)) for one in (old, self.database))
        old.close()
        return [one for one, now in zip_longest(before, after) if one and one != now]

    def _run(self, tool, *arguments):
        command = [self.database.tool(tool), f"--dbname={self.database.url}", *arguments]
        done = subprocess.run(command, check=False, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def _entries(server, table="moorage_journal", after=0):
    rows = run_sql(server.url, f"SELECT body FROM {table} WHERE seq > {after} ORDER BY seq")
    return [orjson.loads(body) for (body,) in rows]
