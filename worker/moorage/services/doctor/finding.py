"""The result of one check."""

from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    WARNING = "warning"
    PROBLEM = "problem"  # Do not enforce until it is mended.


class Finding(NamedTuple):
    check: str
    level: Level
    text: str
    advice: str = ""  # What to change. Every level but `ok` has it.
