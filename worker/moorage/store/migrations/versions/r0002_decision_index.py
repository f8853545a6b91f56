"""The index of decisions. It is a table of its own, so that a commit pays nothing for it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TABLE = "moorage_decision"
_SEARCHED = ("instance", "request_id", "project", "host", "cause")


def upgrade() -> None:
    op.create_table(
        _TABLE,
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
        *(sa.Column(column, sa.Text) for column in _SEARCHED),
        sqlite_with_rowid=False,
    )
    _index("by_outcome", "outcome", "scope", "seq")
    for column in _SEARCHED:
        _index(f"by_{column}", column, "scope", "seq", having=column)
    _index("by_project_outcome", "project", "outcome", "scope", "seq", having="project")
    _index("refusals", "scope", "at", "outcome", "cause", having="cause")


def _index(name: str, *columns: str, having: str | None = None) -> None:
    present = sa.text(f"{having} IS NOT NULL") if having else None
    op.create_index(
        f"{_TABLE}_{name}", _TABLE, columns, postgresql_where=present, sqlite_where=present
    )
