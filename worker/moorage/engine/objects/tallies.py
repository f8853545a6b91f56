"""Running counts, so that no request has to add up reservations."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from moorage.engine.objects.copying import Containers
from moorage.model.ledger.reservation import Hold
from moorage.model.request import Intent
from moorage.model.resources import Resources

K = TypeVar("K", bound=Hashable)
Account = tuple[str, str, str]  # Project, zone and flavor group.
_CHARGED = frozenset({Intent.CREATE, Intent.RESIZE})


def tally(counts: dict[K, int], key: K, *, present: bool) -> None:
    if count := counts.get(key, 0) + (1 if present else -1):
        counts[key] = count
    else:
        counts.pop(key)


@dataclass
class HeldUsage(Containers):
    """The VMs that are held but do not run yet, each once however many holds it has."""

    new: dict[Account, dict[Resources, int]] = field(default_factory=dict)
    resizing: dict[Account, dict[str, Hold]] = field(default_factory=dict)
    counted: dict[str, Hold] = field(default_factory=dict)

    def update(self, instance: str, holds: Mapping[str, Hold]) -> None:
        if old := self.counted.pop(instance, None):
            self._count(old, present=False)
        hold = holds[min(holds)] if holds else None
        if hold and hold.flavor_group and hold.intent in _CHARGED:
            self.counted[instance] = hold
            self._count(hold, present=True)

    def _count(self, hold: Hold, *, present: bool) -> None:
        account = account_of(hold)
        if hold.intent == Intent.CREATE:
            sizes = self.new.setdefault(account, {})
            tally(sizes, hold.size, present=present)
            if not sizes:
                del self.new[account]
        elif present:
            self.resizing.setdefault(account, {})[hold.instance] = hold
        else:
            del self.resizing[account][hold.instance]
            if not self.resizing[account]:
                del self.resizing[account]


def account_of(hold: Hold) -> Account:
    return hold.project, hold.zone, hold.flavor_group
