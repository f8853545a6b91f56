"""The caller's mistakes and our own, as types that callers can tell apart."""

from collections.abc import Iterable
from typing import NamedTuple

Path = tuple[str | int, ...]


class MoorageError(Exception):
    pass


class Problem(NamedTuple):
    path: Path
    message: str

    @property
    def field(self) -> str:
        parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return "".join(parts).removeprefix(".")

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.path else self.message


class InvalidInputError(MoorageError):
    """A message, file or setting is wrong. Trying it again will not help."""

    def __init__(self, message: str, *path: str | int) -> None:
        self.problems: tuple[Problem, ...] = (Problem(path, message),)
        super().__init__(message)

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> "InvalidInputError":
        error = cls("")
        error.problems = tuple(problems)
        return error

    def under(self, *prefix: str | int) -> "InvalidInputError":
        """The same problems, seen from an enclosing document."""
        return self.of(Problem((*prefix, *path), message) for path, message in self.problems)

    def __str__(self) -> str:
        return "; ".join(map(str, self.problems))


class StepError(MoorageError):
    """A filter or weigher cannot do its work with the data that it has."""


class UnavailableError(MoorageError):
    """A server that we depend on did not answer. Trying again may help."""
