"""Schema migrations. A new one goes into `versions`, and its id into `store.schema.REVISIONS`."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

from moorage.store.migrations import additions


def configuration() -> Config:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(connection: Connection, revision: str = "head") -> None:
    config = configuration()
    config.attributes["connection"] = connection
    command.upgrade(config, revision)
    additions.metadata.create_all(connection)
