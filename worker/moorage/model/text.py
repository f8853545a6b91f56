"""How amounts, times and lists read in a sentence."""

import difflib
import heapq
import math
import re
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from fractions import Fraction
from functools import lru_cache

from moorage.model.inventory.provider import DISK_GB, MEMORY_MB, PCPU, VCPU
from moorage.model.resources import GIB, MIB, Amount, Resources

_NOUNS = {VCPU: "vCPU", PCPU: "pinned CPU", "VGPU": "VGPU"}


def _decimal(value: Amount, unit: int, *, up: bool) -> str:
    if isinstance(value, int) and value % unit == 0:
        return f"{value // unit:,}"
    hundredths = (math.ceil if up else math.floor)(Fraction(value) * 100 / unit)
    return f"{hundredths / 100:,.2f}".rstrip("0").rstrip(".")


def memory_text(size: Amount, *, up: bool = True) -> str:
    """Round needs up and room down, so that the sentence stays true."""
    for unit, suffix in ((GIB, "GiB"), (MIB, "MiB")):
        if size >= unit or size <= -unit or size == 0:
            return f"{_decimal(size, unit, up=up)} {suffix}"
    return f"{_decimal(size, 1, up=up)} bytes"


def cpu_text(cores: Amount, *, up: bool = True) -> str:
    return f"{_decimal(cores, 1, up=up)} {'vCPU' if cores == 1 else 'vCPUs'}"


@lru_cache(maxsize=1_024)  # There are few flavors.
def size_text(size: Resources, *, up: bool = True) -> str:
    return f"{cpu_text(size.cpu, up=up)} and {memory_text(size.memory, up=up)}"


def shortfall_text(short: Resources) -> str:
    """Like size_text, without the resource of which nothing is missing."""
    if short.cpu and short.memory:
        return size_text(short)
    return cpu_text(short.cpu) if short.cpu else memory_text(short.memory)


@lru_cache(maxsize=64)  # Every entry of a batch has the same few times.
def rfc3339(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat().replace("+00:00", "Z")


def duration_text(seconds: float) -> str:
    for unit, suffix in ((86_400, "d"), (3_600, "h"), (60, "min")):
        if seconds >= 2 * unit:
            return f"{seconds / unit:.0f} {suffix}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def list_text(names: Collection[str], most: int = 10) -> str:
    """Sorted, and cut to `most` names plus a count."""
    shown = ", ".join(heapq.nsmallest(most, names))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown or "none"


def named(key: str, names: Mapping[str, str]) -> str:
    """An id, after its name if it has one."""
    name = names.get(key)
    return f"{name} ({key})" if name and name != key else key


def named_list_text(keys: Iterable[str], names: Mapping[str, str], most: int = 3) -> str:
    return list_text([named(key, names) for key in keys], most)


def natural(name: str) -> tuple[str, str]:
    """A sort key that puts h2 before h10."""
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name.casefold()), name


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word[:100].lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def unknown_text(noun: str, word: str, known: Collection[str]) -> str:
    """The complaint about a misspelt name, with the nearest right one."""
    return suggestion_text(noun, word, nearest(word, known, cutoff=0.5), known)


def suggestion_text(noun: str, word: str, match: str | None, known: Collection[str]) -> str:
    advice = f"did you mean '{match}'?" if match else f"known: {list_text(known, most=20)}"
    return f"unknown {noun} '{word[:100]}'; {advice}"


def resource_text(resource: str, amount: int, adjective: str = "") -> str:
    """An amount of one of Placement's classes: "2 free pinned CPUs"."""
    adjective = f"{adjective} ".lstrip()
    if resource == MEMORY_MB:
        return f"{memory_text(amount * MIB)} of {adjective}memory"
    if resource == DISK_GB:
        return f"{amount:,} GB of {adjective}disk"
    if noun := _NOUNS.get(resource):
        return count_text(amount, adjective + noun)
    return f"{amount:,} {adjective}{resource}"


def resource_name(resource: str) -> str:
    noun = _NOUNS.get(resource)
    return f"{noun}s" if noun else {MEMORY_MB: "memory", DISK_GB: "disk"}.get(resource, resource)
