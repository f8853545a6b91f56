"""Reading the records of a Knowledge object."""

import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

from moorage.engine.indexed_state import IndexedState
from moorage.model.errors import StepError
from moorage.model.text import duration_text

T = TypeVar("T")


class Record:
    """Field names are read ignoring case, and a missing field is empty or zero."""

    def __init__(self, knowledge: str, fields: Any) -> None:
        self._knowledge = knowledge
        if not isinstance(fields, dict):
            raise StepError(f"Knowledge {knowledge} has a record that is not an object")
        self._fields = {str(key).lower(): value for key, value in fields.items()}

    def text(self, field: str) -> str:
        value = self._fields.get(field.lower())
        if not isinstance(value, str | None):
            raise StepError(f"Knowledge {self._knowledge} has a {field} that is not text")
        return value or ""

    def number(self, field: str) -> float:
        value = self._fields.get(field.lower())
        if value is None:
            return 0.0
        if type(value) not in {int, float} or not math.isfinite(value):
            raise StepError(f"Knowledge {self._knowledge} has a {field} that is not a number")
        return float(value)


def table(
    world: IndexedState,
    now: float,
    name: str,
    purpose: Hashable,
    make: Callable[[Iterator[Record]], T],
) -> T:
    """Digest a Knowledge object's records, once per version of the object."""
    knowledge = world.knowledge.get(name)
    if knowledge is None:
        raise StepError(f"Knowledge {name} does not exist")
    if knowledge.ready == "False":
        raise StepError(f"Knowledge {name} is not ready")
    if knowledge.length == 0:
        raise StepError(f"Knowledge {name} is empty")
    age = 0 if knowledge.observed_at is None else now - knowledge.observed_at
    if knowledge.max_age is not None and age > knowledge.max_age:
        limit = duration_text(knowledge.max_age)
        raise StepError(
            f"Knowledge {name} is stale: {duration_text(age)} old, and good for {limit}"
        )
    if not isinstance(knowledge.features, list | None):
        raise StepError(f"the features of Knowledge {name} are not a list")
    records = (Record(name, fields) for fields in knowledge.features or ())
    return world.derived(knowledge, purpose, lambda: make(records))
