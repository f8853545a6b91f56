"""Choosing a host cell for each of a guest's NUMA cells, and the devices that go with them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from moorage.engine.resources.cells import CellRoom, Lack, Ratios
from moorage.engine.resources.pci import Nearby, choose_devices
from moorage.engine.resources.providers import MAX_TRIES
from moorage.engine.resources.rules import ResourceRules
from moorage.model.demand.guest import DeviceRequest, Guest
from moorage.model.inventory.topology import Pool
from moorage.model.ledger.claim import CellClaim, Claim
from moorage.model.reason import Reason

_Fits = list[list[CellClaim | Lack]]  # By guest cell, and then by host cell.


def choose_cells(
    cells: Sequence[CellRoom],
    pools: Sequence[Pool],
    ratios: Ratios,
    guest: Guest,
    devices: Sequence[DeviceRequest],
    rules: ResourceRules,
) -> Claim | Reason:
    if len(cells) < len(guest.cells):
        return Reason("few_cells", cells=len(cells), needed=len(guest.cells))
    if len(cells) > len(guest.cells):
        cells = _in_novas_order(cells, pools, guest, wants_devices=bool(devices), rules=rules)
    fits: _Fits = []
    for index, wanted in enumerate(guest.cells):
        is_repeat = index > guest.emulator_thread and wanted == guest.cells[index - 1]
        fits.append(fits[-1] if is_repeat else [one.fit(guest, index, ratios) for one in cells])
    refusal = None
    for tries, chosen in enumerate(_arrangements(fits, (), 0)):
        if tries > MAX_TRIES:
            return Reason("search_limit", tries=MAX_TRIES)
        if chosen is None:
            continue
        found = choose_devices(pools, devices, rules, _nearby(cells, chosen)) if devices else ()
        if not isinstance(found, Reason):
            return Claim((), chosen, found)
        refusal = found
    return refusal or _shortage(fits, guest)


def _arrangements(
    fits: _Fits, chosen: tuple[CellClaim, ...], start: int
) -> Iterator[tuple[CellClaim, ...] | None]:
    """Yields None at each dead end, so that the caller can count its tries."""
    index = len(chosen)
    if index == len(fits):
        yield chosen
        return
    # Guest cells that are alike need not change places.
    is_repeat = index > 0 and fits[index] is fits[index - 1]
    for at in range(start if is_repeat else 0, len(fits[index])):
        claim = fits[index][at]
        if isinstance(claim, CellClaim) and all(claim.cell != one.cell for one in chosen):
            yield from _arrangements(fits, (*chosen, claim), at + 1)
    yield None


def _in_novas_order(
    cells: Sequence[CellRoom],
    pools: Sequence[Pool],
    guest: Guest,
    *,
    wants_devices: bool,
    rules: ResourceRules,
) -> list[CellRoom]:
    """Nova's compute service takes the first cells that fit, so this makes our prediction true."""
    devices: Counter[int | None] = Counter()
    for kind, free in pools:
        devices[kind.cell] += -free if wants_devices else free
    sign = 1 if rules.pack_cells else -1

    def merit(cell: CellRoom) -> tuple[int, int, int]:
        cpus = -cell.used_cpus if guest.cpu_policy == "shared" else sum(cell.cores)
        return devices[cell.id], sign * cpus, sign * (cell.memory_mb - cell.used_memory_mb)

    return sorted(cells, key=merit)


def _nearby(cells: Sequence[CellRoom], chosen: Sequence[CellClaim]) -> Nearby:
    own = {claim.cell for claim in chosen}
    sockets = {cell.socket for cell in cells if cell.id in own}
    is_known = all(cell.socket is not None for cell in cells)
    return Nearby(own, {cell.id for cell in cells if is_known and cell.socket in sockets})


def _shortage(fits: _Fits, guest: Guest) -> Reason:
    """What most host cells lack, for the guest cell that the fewest can take."""
    lacks = max(([one for one in row if isinstance(one, Lack)] for row in fits), key=len)
    what = Counter(lack.what for lack in lacks).most_common(1)[0][0]
    alike = [lack for lack in lacks if lack.what == what]
    return Reason(
        "cells_short",
        what=what,
        needed=alike[0].needed,
        free=[max(lack.free, 0) for lack in alike],
        cells=len(fits[0]),
        guest=guest,
    )
