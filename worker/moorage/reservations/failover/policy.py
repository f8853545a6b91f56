"""Which VMs need failover cover. The controllers' settings say it, and they publish it."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from moorage.engine.state import State
from moorage.model.inventory.knowledge import Knowledge

_KNOWLEDGE = "failover-requirements"


@dataclass(frozen=True, slots=True)
class CoverPolicy:
    requirements: Mapping[str, int]  # From a glob of flavor names to a number of reservations.
    group_sized: bool = False
    one_new_per_host: bool = False
    vms_per_cycle: int = 50
    revalidation_seconds: float = 1_800

    def needed_for(self, flavor: str) -> int:
        patterns = self.requirements.items()
        return max((times for glob, times in patterns if fnmatchcase(flavor, glob)), default=0)


def as_knowledge(policy: CoverPolicy) -> Knowledge:
    records = [
        {"flavors": glob, "reservations": times, "groupSized": policy.group_sized}
        for glob, times in sorted(policy.requirements.items())
    ]
    return Knowledge(_KNOWLEDGE, records, len(records), "True")


def published_policy(state: State) -> CoverPolicy:
    """A record of another form is left out. The controllers then publish theirs again."""
    found = state.knowledge.get(_KNOWLEDGE)
    listed = found.records if found else ()
    records = [one for one in listed if isinstance(one.get("reservations"), int)]
    return CoverPolicy(
        {str(one.get("flavors")): one["reservations"] for one in records},
        any(one.get("groupSized") for one in records),
    )
