"""`moorage` with the fence taken out, to show that the checker can fail.

The journal's keys would stop a stale holder too, so clashes with them are ignored as well.
"""

from moorage.cli.main import main
from moorage.store.postgres import Postgres

_fetch = Postgres.fetch
_UNFENCED = {
    "epoch = $2": "$2::bigint > 0",
    "seq = $4": "$4::bigint >= 0",
    "seq >= $4": "true",
    "at = $5": "true",
    ") AS entry": ") AS entry ON CONFLICT DO NOTHING",
}


def _fetch_unfenced(self, sql, *args, **options):
    for fence, nothing in _UNFENCED.items() if "UPDATE moorage_lease" in sql else ():
        sql = sql.replace(fence, nothing)
    return _fetch(self, sql, *args, **options)


if __name__ == "__main__":
    Postgres.fetch = _fetch_unfenced
    main()
