"""Taints, tolerations and label selectors, by Kubernetes' rules."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_INTEGER = re.compile(r"[+-]?0*\d{1,19}", re.ASCII)


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    @property
    def repels(self) -> bool:
        return self.effect in {"NoSchedule", "NoExecute"}

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class Toleration(NamedTuple):
    key: str = ""  # Empty matches every key.
    operator: str = "Equal"
    value: str = ""
    effect: str = ""  # Empty matches every effect.

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in {"", taint.effect}
            and self.key in {"", taint.key}
            and (self.operator == "Exists" or (self.operator, self.value) == ("Equal", taint.value))
        )


def untolerated(taints: Iterable[Taint], tolerations: Iterable[Toleration]) -> list[Taint]:
    """The taints that keep a pod or machine with these tolerations away."""
    return [
        taint
        for taint in taints
        if taint.repels and not any(one.tolerates(taint) for one in tolerations)
    ]


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a label's value matches. `value` is None if the label is missing."""
        match self.operator:
            case "In" | "NotIn":
                return (value in self.values) == (self.operator == "In")
            case "Exists" | "DoesNotExist":
                return (value is not None) == (self.operator == "Exists")
            case "Gt" | "Lt" if value is not None and self.values:
                own, bound = _integer(value), _integer(self.values[0])
                if own is not None and bound is not None:
                    return own > bound if self.operator == "Gt" else own < bound
        return False

    def holds(self, labels: Mapping[str, str]) -> bool:
        return self.accepts(labels.get(self.key))

    def __str__(self) -> str:
        values = ", ".join(self.values[:5]) + (", ..." if len(self.values) > 5 else "")
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={values}"
        return f"{self.key} {self.operator}" + (f" ({values})" if values else "")


def equal_to(labels: Mapping[str, str]) -> tuple[Requirement, ...]:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


class Term(NamedTuple):
    """One nodeSelectorTerm of a node affinity. An empty term matches no node."""

    labels: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()  # Only metadata.name is supported.


def _integer(text: str) -> int | None:
    number = int(text) if len(text) < 100 and _INTEGER.fullmatch(text) else None
    return number if number is not None and -(2**63) <= number < 2**63 else None
