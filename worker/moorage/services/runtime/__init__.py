"""What every long-running process needs: a clock, health, logs, metrics and tasks."""
