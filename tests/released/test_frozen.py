"""A frozen release is complete, and holds nothing of the machine that froze it."""

import gzip
import io
import re
import sqlite3
from contextlib import closing

import zstandard

from tests.released.releases import read_json
from tests.support import build

KINDS = """CommittedResource Descheduling Flavor FlavorGroupCapacity Hypervisor Knowledge
MachinePool Node Pipeline Pod Policy ProjectQuota Reservation VirtualMachine"""
RESERVATIONS = "CommittedResource Failover InFlight Pod"
OUTCOMES = "placed no_host passed rejected failed expired"
PRIVATE = re.compile(
    rb"/(?:tmp|home|root|work|Users|opt|usr|var(?!/run/secrets/kubernetes))/|"
    rb"://(?!127\.0\.0\.1:8080|\.\.\.|USER:PASSWORD@HOST|\.? )|" + re.escape(build.SECRET.encode())
)
ZSTANDARD = bytes.fromhex("28b52ffd")


def test_the_ledgers_hold_every_kind_of_object_and_outcome(release):
    for database in ("sqlite", "postgres"):
        expected = read_json(release / f"expected/{database}.json.gz")
        objects = expected["snapshot"]["items"]
        assert {one["kind"] for one in objects} >= set(KINDS.split())
        types = {one["spec"]["type"] for one in objects if one["kind"] == "Reservation"}
        assert types >= {f"{name}Reservation" for name in RESERVATIONS.split()}
        vms = [one["status"] for one in objects if one["kind"] == "VirtualMachine"]
        assert {field for one in vms for field in one} >= {"resizeSource", "counted", "origins"}
        topics = {entry["topic"] for entry in expected["journal"]}
        assert topics >= {f"decision.nova.{outcome}" for outcome in OUTCOMES.split()}
        assert 0 < expected["checkpoint_seq"] < expected["snapshot"]["seq"]


def test_no_file_has_a_local_path_a_url_or_a_secret(release):
    files = [path for path in release.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    found = {
        (path.name, match) for path in files for data in opened(path) for match in private(data)
    }
    assert found == set()
    # The search does reach the compressed checkpoints inside both databases.
    for name in ("ledger.sqlite", "postgres.sql.gz"):
        assert any(
            data.startswith(b'{"version":') and b'"digests"' in data
            for data in opened(release / name)
        )


def private(data):
    return [data[found.start() : found.end() + 30] for found in PRIVATE.finditer(data)]


def opened(path):
    """The file's content, and every compressed value inside it."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    values = [data, *(bytes.fromhex(one.decode()) for one in re.findall(rb"'\\x(\w+)'", data))]
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
            query = "SELECT data FROM moorage_checkpoint UNION SELECT extra FROM moorage_journal"
            values += [value for (value,) in database.execute(query) if value]
    reader = zstandard.ZstdDecompressor().stream_reader
    return [reader(io.BytesIO(one)).read() if one.startswith(ZSTANDARD) else one for one in values]
