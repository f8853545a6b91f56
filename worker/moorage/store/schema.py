"""Which schema the database has. Alembic is slow to import, so it is loaded only to upgrade."""

from moorage.model.errors import InvalidInputError, UnavailableError
from moorage.store.database import Database

VERSION_TABLE = "moorage_schema"
REVISIONS = ("0001", "0002")
ADDED_TABLES = ("moorage_host", "moorage_commit_fault", "moorage_liquid")


async def ensure_schema(database: Database, *, upgrade: bool) -> None:
    revision = None
    if await database.has_table(VERSION_TABLE):
        rows = await database.fetch(f"SELECT version_num FROM {VERSION_TABLE}")
        revision = rows[0][0] if rows else None
    if revision == REVISIONS[-1] and (
        not upgrade or all([await database.has_table(table) for table in ADDED_TABLES])
    ):
        return
    if revision is not None and revision not in REVISIONS:
        raise InvalidInputError(
            f"{database.name} has schema {revision}, from a newer release; upgrade this process"
        )
    if not upgrade:
        raise UnavailableError(
            f"no worker of this release has used {database.name} yet; is database_url right?"
        )
    await database.upgrade()
