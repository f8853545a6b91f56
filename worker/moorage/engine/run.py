"""The released name of `SchedulingContext`, for plugins that import it from here."""

from moorage.engine.context import SchedulingContext as Run

__all__ = ["Run"]
