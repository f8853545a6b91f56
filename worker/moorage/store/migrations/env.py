"""Alembic runs this file. The caller supplies the connection and its transaction."""

from alembic import context

from moorage.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
