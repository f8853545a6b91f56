"""What tests share: objects to build worlds from, a core to drive, and processes to run."""
