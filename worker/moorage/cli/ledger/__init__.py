"""Commands that read or change the ledger."""
