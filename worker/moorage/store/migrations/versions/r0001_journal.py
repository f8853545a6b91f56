"""The lease, the journal and its checkpoints."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "moorage_lease",
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("epoch", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("holder", sa.Text, nullable=False, server_default=""),
        sa.Column("expires_at", sa.Double, nullable=False, server_default="0"),
        sa.Column("seq", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("published", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("suspect", sa.Text, nullable=False, server_default=""),
        sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
    )
    op.create_table(
        "moorage_journal",
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("topic", sa.Text, nullable=False),
        sa.Column("message_id", sa.Text),
        sa.Column("instance", sa.Text),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("extra", sa.LargeBinary),
    )
    for column, unique in (("message_id", True), ("instance", False)):
        present = sa.text(f"{column} IS NOT NULL")
        op.create_index(
            f"moorage_journal_by_{column}",
            "moorage_journal",
            [column, "scope"],
            unique=unique,
            postgresql_where=present,
            sqlite_where=present,
        )
    op.create_table(
        "moorage_checkpoint",
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
