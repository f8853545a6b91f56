"""The weighted mean and the scaling helper that several weighers share."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from moorage.engine.arrays import Mask, Positions, Vector
from moorage.model.errors import InvalidInputError
from moorage.model.text import unknown_text

# One term of a weighted mean: its weight, a value per host, and a mask of the hosts that it applies
# to (None means all).
Term = tuple[float, Vector, Mask | None]
RESOURCE_ROWS = {"cpu": 0, "memory": 1}
_BOUNDS = ("LowerBound", "UpperBound", "ActivationLowerBound", "ActivationUpperBound")


def resource_weights(params: Mapping[str, Any], *, allow_zero: bool) -> dict[int, float]:
    """Validate the parameter `resourceWeights`, and key it by each resource's row."""
    key = "resourceWeights"
    if not params[key]:
        raise InvalidInputError("needs a weight for cpu, memory or both", key)
    for resource, weight in params[key].items():
        if resource not in RESOURCE_ROWS:
            raise InvalidInputError(unknown_text("resource", resource, RESOURCE_ROWS), key)
        if weight < 0 or (weight == 0 and not allow_zero):
            bound = "at least 0" if allow_zero else "above 0"
            raise InvalidInputError(f"the weight of {resource} must be {bound}", key)
    return {RESOURCE_ROWS[resource]: weight for resource, weight in sorted(params[key].items())}


def weighted_mean(terms: Iterable[Term]) -> Vector | None:
    terms = [term for term in terms if term[0] > 0]
    if not terms:
        return None
    if len(terms) == 1:
        _, values, applies = terms[0]
        return values if applies is None else np.where(applies, values, 0.0)
    total, weights = np.zeros((2, len(terms[0][1])))
    for weight, values, applies in terms:
        total += weight * values if applies is None else np.where(applies, weight * values, 0.0)
        weights += weight if applies is None else weight * applies
    mean: Vector = total / np.where(weights > 0, weights, 1.0)
    return mean


def utilisation(weight: float, used: Vector, total: Vector) -> Term:
    """A term of a weighted mean. It applies to the hosts whose total is known and not zero."""
    if total.item(total.argmin()) > 0:  # argmin returns a NaN's index if there is one.
        return weight, used / total, None
    applies = np.abs(total) > 0
    return weight, used / np.where(applies, total, 1.0), applies


def either(favoured: Mask, weight: float, otherwise: float) -> Vector:
    return np.where(favoured, weight, otherwise)


def alike(survivors: Positions, activation: float) -> Vector:
    activations = np.empty(len(survivors))
    activations.fill(activation)
    return activations


class Scale(NamedTuple):
    """Maps a measurement linearly to an activation, within bounds."""

    lower: float
    upper: float
    at_lower: float
    at_upper: float

    @staticmethod
    def defaults(family: str) -> dict[str, float]:
        return {family + bound: 0.0 for bound in _BOUNDS}

    @classmethod
    def of(cls, params: Mapping[str, Any], family: str) -> "Scale":
        scale = cls(*(params[family + bound] for bound in _BOUNDS))
        if scale.lower == scale.upper:
            raise InvalidInputError(f"must differ from {family}LowerBound", f"{family}UpperBound")
        return scale

    def __call__(self, value: float) -> float:
        if self.at_lower == self.at_upper:
            return 0.0
        share = (value - self.lower) / (self.upper - self.lower)
        activation = self.at_lower + share * (self.at_upper - self.at_lower)
        least, most = sorted((self.at_lower, self.at_upper))
        return min(max(activation, least), most)
