"""Limits for plans that are carried out."""

from pydantic import Field

from moorage.model.analysis.moves import MAX_MOVES
from moorage.model.migration import MAX_PARALLEL, Limits
from moorage.settings.base import Settings
from moorage.settings.durations import Duration

_DEFAULT = Limits()


class MoveSettings(Settings):
    max_parallel: int = Field(
        _DEFAULT.parallel, ge=1, le=MAX_PARALLEL, description="The most migrations at once."
    )
    max_per_host: int = Field(
        _DEFAULT.per_host,
        ge=1,
        le=MAX_PARALLEL,
        description="The most migrations at once from or to one host.",
    )
    move_deadline: Duration = Field(
        _DEFAULT.deadline, description="How long a migration may take before it is aborted."
    )
    max_failures: int = Field(
        _DEFAULT.max_failures,
        ge=1,
        le=MAX_MOVES,
        description="A plan stops after this many failed migrations.",
    )

    def limits(self) -> Limits:
        return Limits(self.max_parallel, self.max_per_host, self.move_deadline, self.max_failures)
