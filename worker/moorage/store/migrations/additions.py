"""Tables that an older release can do without.

They have no revision, because a new revision would keep that release from starting beside us.
"""

import sqlalchemy as sa

metadata = sa.MetaData()

sa.Table(
    "moorage_host",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("scope", sa.Text, nullable=False, index=True),
)
sa.Table(
    "moorage_commit_fault",
    metadata,
    sa.Column("scope", sa.Text, primary_key=True),
    sa.Column("seq", sa.BigInteger, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("error", sa.Text, nullable=False),
)
sa.Table(
    "moorage_liquid",
    metadata,
    sa.Column("scope", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("version", sa.BigInteger, nullable=False),
)
