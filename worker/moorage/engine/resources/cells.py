"""What is free in one NUMA cell, and whether one cell of a guest fits into it."""

import math
from functools import lru_cache
from typing import NamedTuple

from moorage.model.demand.guest import Guest, GuestCell
from moorage.model.inventory.topology import Cell, Pages
from moorage.model.ledger.claim import CellClaim

_KIB_PER_MIB = 1_024


class Ratios(NamedTuple):
    cpu: float = math.inf
    memory: float = math.inf


class Lack(NamedTuple):
    """What a cell has too little of: pages, memory, shared, cpus, pinned, cores or threads."""

    what: str
    needed: int
    free: int


class CellRoom(NamedTuple):
    id: int
    socket: int | None
    shared_cpus: int
    used_cpus: int
    cores: tuple[int, ...]  # How many threads of each core can still be pinned.
    threads: int
    unsplit: bool  # The host sets no CPUs apart for pinning, so it pins its shared ones.
    memory_mb: int
    used_memory_mb: int
    pages: tuple[Pages, ...]

    @classmethod
    def of(cls, cell: Cell, *, empty: bool = False) -> "CellRoom":
        pinned = () if empty else cell.pinned_cpus
        return cls(
            cell.id,
            cell.socket,
            len(cell.shared_cpus),
            0 if empty else cell.used_cpus,
            _free_threads(cell.dedicated_cpus, pinned, cell.siblings),
            max(map(len, cell.siblings), default=1),
            cell.shared_cpus == cell.dedicated_cpus,
            cell.memory_mb,
            0 if empty else cell.used_memory_mb,
            tuple(pages._replace(used=0) for pages in cell.pages) if empty else cell.pages,
        )

    def without(self, claim: CellClaim) -> "CellRoom":
        size = claim.page_kb or (self.pages[0].size_kb if self.pages else 0)
        return self._replace(
            used_cpus=self.used_cpus + claim.vcpus,
            cores=_pinned(self.cores, claim.pcpus) if claim.pcpus else self.cores,
            used_memory_mb=self.used_memory_mb + claim.memory_mb,
            pages=tuple(
                Pages(size, one.total, one.used + claim.memory_mb * _KIB_PER_MIB // size)
                if one.size_kb == size
                else one
                for one in self.pages
            ),
        )

    def fit(self, guest: Guest, index: int, ratios: Ratios) -> CellClaim | Lack:
        wanted, pcpus = guest.cells[index], 0
        if guest.cpu_policy != "shared":
            pinned = self._pin(wanted.pcpus, guest, int(guest.emulator_thread and index == 0))
            if isinstance(pinned, Lack):
                return pinned
            pcpus = pinned
        page_kb = self._page_size(guest, wanted)
        if isinstance(page_kb, Lack):
            return page_kb
        if guest.cpu_policy != "dedicated" and (lack := self._share(wanted, ratios)):
            return lack
        return CellClaim(self.id, wanted.vcpus, pcpus, wanted.memory_mb, page_kb)

    def _pin(self, cpus: int, guest: Guest, emulator: int) -> int | Lack:
        """How many threads it takes."""
        if cpus + emulator > (free := sum(self.cores)):
            return Lack("pinned", cpus + emulator, free)
        if guest.thread_policy == "isolate":
            if self.threads > 1 and not self.unsplit:
                return Lack("threads", 1, self.threads)
            whole, touched = self.cores.count(self.threads), len(self.cores) - self.cores.count(0)
            if whole < cpus or touched < cpus + emulator:
                return Lack("cores", cpus + emulator, whole)
            return min((cpus + emulator) * self.threads, free)
        if guest.thread_policy == "require" and _threads_used(self.cores, cpus) < 2:
            if self.threads == 1:
                return Lack("threads", 2, 1)
            return Lack("cores", -(-cpus // self.threads), self.cores.count(self.threads))
        return cpus + emulator

    def _page_size(self, guest: Guest, wanted: GuestCell) -> int | Lack:
        needed, size = wanted.memory_mb, guest.page_size
        if not size:
            # Only a guest that is pinned may not overcommit the cell's small pages.
            whole = Pages(_KIB_PER_MIB, self.memory_mb, self.used_memory_mb)
            size_kb, total, used = self.pages[0] if self.pages else whole
            free = (total if guest.cpu_policy == "shared" else total - used) * size_kb
            free //= _KIB_PER_MIB
            return 0 if needed <= free else Lack("memory", needed, free)
        choices = {"small": self.pages[:1], "large": self.pages[1:], "any": self.pages}
        sizes = choices[size] if isinstance(size, str) else [p for p in self.pages if p[0] == size]
        most = 0
        for size_kb, total, used in reversed(sizes):
            if needed * _KIB_PER_MIB % size_kb == 0:
                if needed <= (free := (total - used) * size_kb // _KIB_PER_MIB):
                    return size_kb
                most = max(most, free)
        return Lack("pages", needed, most)

    def _share(self, wanted: GuestCell, ratios: Ratios) -> Lack | None:
        if wanted.vcpus > self.shared_cpus:
            return Lack("shared", wanted.vcpus, self.shared_cpus)
        if self.used_cpus + wanted.vcpus > (cpus := self.shared_cpus * ratios.cpu):
            return Lack("cpus", wanted.vcpus, int(cpus) - self.used_cpus)
        if self.used_memory_mb + wanted.memory_mb > (memory := self.memory_mb * ratios.memory):
            return Lack("memory", wanted.memory_mb, int(memory) - self.used_memory_mb)
        return None


@lru_cache(maxsize=4_096)
def _free_threads(
    dedicated: tuple[int, ...], pinned: tuple[int, ...], siblings: tuple[tuple[int, ...], ...]
) -> tuple[int, ...]:
    free = set(dedicated).difference(pinned)
    alone = free.difference(*siblings)
    return (*(len(free.intersection(core)) for core in siblings), *[1] * len(alone))


def _threads_used(cores: tuple[int, ...], cpus: int) -> int:
    """Nova takes as many threads of each core as still leaves it enough such cores. 0 if none."""
    for threads in range(max(cores, default=0), 0, -1):
        if threads * sum(free >= threads for free in cores) >= cpus:
            return threads
    return 0


def _pinned(cores: tuple[int, ...], cpus: int) -> tuple[int, ...]:
    threads, left = _threads_used(cores, cpus), []
    for free in cores:
        taken = min(cpus, threads or free) if free >= threads else 0
        left.append(free - taken)
        cpus -= taken
    return tuple(left)
