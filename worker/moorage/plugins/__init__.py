"""All that a plugin needs: base classes, the types of their arguments, and test helpers."""

from moorage.engine.arrays import Mask, Positions, Vector
from moorage.engine.step import Detector, Filter, RefusalOrder, Weigher
from moorage.model.descheduling import Detection
from moorage.model.errors import InvalidInputError, StepError
from moorage.model.reason import Reason
from moorage.plugins.protocols import Candidates, Run, World
from moorage.plugins.testing import FilterTrial, host, try_filter, try_weigher

__all__ = [
    "Candidates",
    "Detection",
    "Detector",
    "Filter",
    "FilterTrial",
    "InvalidInputError",
    "Mask",
    "Positions",
    "Reason",
    "RefusalOrder",
    "Run",
    "StepError",
    "Vector",
    "Weigher",
    "World",
    "host",
    "try_filter",
    "try_weigher",
]
