"""Whether a process can do its job, and if not, why."""

STARTING = "starting"


class Health:
    def __init__(self) -> None:
        self.faults: dict[str, str] = {}

    def fail(self, part: str, reason: str) -> None:
        self.faults[part] = reason

    def recover(self, part: str) -> None:
        self.faults.pop(part, None)
