"""Whether a process can do its job, and if not, why."""

STARTING = "starting"


class Health:
    def __init__(self) -> None:
        self.faults: dict[str, str] = {}  # By part. Any of these makes the process unready.
        self.warnings: dict[str, str] = {}  # The faults of parts that it can do without.

    def fail(self, part: str, reason: str, *, vital: bool = True) -> None:
        (self.faults if vital else self.warnings)[part] = reason

    def recover(self, part: str) -> None:
        self.faults.pop(part, None)
        self.warnings.pop(part, None)
