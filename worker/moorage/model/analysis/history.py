"""The sequence of hosts that a VM's decisions chose."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple


class Stay(NamedTuple):
    host: str
    since: float
    decisions: int
    seconds: float  # Until the next stay; 0 for the last.


class History(NamedTuple):
    stays: tuple[Stay, ...]

    @property
    def loops(self) -> list[str]:
        """The hosts that the VM came back to."""
        visits = Counter(stay.host for stay in self.stays)
        return [host for host, count in visits.items() if count > 1]

    @property
    def chain(self) -> str:
        return " -> ".join(stay.host for stay in self.stays)


def history_of(winners: Iterable[tuple[float, str | None]]) -> History:
    """Build a history from each decision's time and host, oldest first. Refusals are skipped."""
    stays: list[Stay] = []
    for at, host in winners:
        if not host:
            continue
        if stays and stays[-1].host == host:
            stays[-1] = stays[-1]._replace(decisions=stays[-1].decisions + 1)
            continue
        if stays:
            stays[-1] = stays[-1]._replace(seconds=round(max(at - stays[-1].since, 0), 3))
        stays.append(Stay(host, at, 1, 0.0))
    return History(tuple(stays))
