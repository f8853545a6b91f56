"""Why a filter removes a host, as a value. `engine/wording.py` puts it into words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True, init=False)
class Reason:
    """A code and the facts that go with it, such as `Reason("wrong_zone", zone="az-b")`."""

    code: str
    values: Mapping[str, Any]

    def __init__(self, code: str, /, **values: Any) -> None:
        object.__setattr__(self, "code", code)
        object.__setattr__(self, "values", values)


NOT_IN_INVENTORY = Reason("not_in_inventory")
