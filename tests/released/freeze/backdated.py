"""The release's `moorage` command, with a neutral host name and a clock in the past.

Both end up in the ledger. A date in the past makes the ledger old on every machine that tests it.
This file reaches into the release, so it may need adapting for the next one.
"""

import os
import socket

from moorage.cli.main import main
from moorage.store import postgres, sqlite

SECONDS = float(os.environ["SECONDS_BACK"])

socket.gethostname = lambda: "worker-1"
for database in (sqlite.Sqlite, postgres.Postgres):
    database.now = f"({database.now} - {SECONDS})"
main()
