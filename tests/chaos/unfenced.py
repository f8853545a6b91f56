"""`moorage` with the epoch check taken out, to show that the checker can fail.

The journal's keys would stop a stale holder too, so clashes with them are ignored as well.
"""

from moorage.cli.main import main
from moorage.store.postgres import Postgres

_fetch = Postgres.fetch


def _fetch_unfenced(self, sql, *args, **options):
    sql = sql.replace("epoch = $2", "$2::bigint > 0")
    return _fetch(
        self, sql.replace(") AS entry", ") AS entry ON CONFLICT DO NOTHING"), *args, **options
    )


if __name__ == "__main__":
    Postgres.fetch = _fetch_unfenced
    main()
