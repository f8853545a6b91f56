"""What the database stores: journal rows and checkpoints."""
