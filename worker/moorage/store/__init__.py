"""The lease, the journal and its checkpoints, in PostgreSQL or SQLite."""
