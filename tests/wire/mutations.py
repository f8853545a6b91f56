"""Copies of a message in which one field has an awkward value."""

import copy

from moorage.wire import limits

FEW, NAME, TEXT = limits.SHORT_LIST_LENGTH, limits.NAME_LENGTH, limits.TEXT_LENGTH
# Values at and just past each limit, and those that encoders tend to trip over.
TEXTS = ["", " ", ",", "\0", "é" * NAME, "x" * (NAME + 1), "," * (FEW - 1), "x" * TEXT]
TEXTS += ["x" * (TEXT + 1), "0", "1n", "1Ei", "0.0001", "Ignored unknown field"]
NUMBERS = [0, -1, 1, 2**31 - 1, 2**63, limits.VCPUS, limits.MEMORY_MB, limits.WEIGHT, 1e-320]


def paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from paths(value[key], (*path, key))


def replacements(value):
    if isinstance(value, dict):
        first = next(iter(value.values()), "")
        misspelt = value | {f"{key}x": None for key in value}
        return [{}, misspelt, {f"trait:T{number}": first for number in range(FEW)}]
    if isinstance(value, list):
        return [[], value[:1] * FEW, value[:1] * (FEW + 40)]
    return [*TEXTS] if isinstance(value, str) else [*NUMBERS]


def mutations(message, more=()):
    """Each is valid only until the next is taken. Any field also gets the values in `more`."""
    original = {"": message}
    for *parents, key in [*paths(original)][1:]:
        body = parent = copy.deepcopy(original)
        for one in parents:
            parent = parent[one]
        for value in (*replacements(parent[key]), *more):
            parent[key] = value
            yield body[""]
