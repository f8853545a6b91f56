"""Choosing a provider for each amount, as Placement does."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from moorage.model.demand.groups import RequestGroup
from moorage.model.inventory.provider import Inventory
from moorage.model.ledger.claim import Allocation
from moorage.model.reason import Reason

Key = tuple[str, str]  # A provider and a resource class.
MAX_TRIES = 5_000  # For one VM on one host. Real flavors need a few.


class Supplier(NamedTuple):
    """A provider that may serve a VM on this host."""

    name: str
    traits: frozenset[str]
    inventories: Mapping[str, Inventory]
    shared: bool = False


class _Piece(NamedTuple):
    """Amounts that one provider must supply, and the providers that could."""

    group: RequestGroup
    amounts: tuple[tuple[str, int], ...]
    options: list[Supplier]


def allocate(
    suppliers: Sequence[Supplier],
    room: Mapping[Key, int],
    groups: Sequence[RequestGroup],
    *,
    isolate: bool,
) -> tuple[Allocation, ...] | Reason:
    pieces = []
    for group in groups:
        for amounts in [group.amounts] if group.suffix else [(one,) for one in group.amounts]:
            options = [
                one
                for one in suppliers
                if _can_supply(one, room, amounts)
                and group.forbidden.isdisjoint(one.traits)
                and (not group.suffix or group.required <= one.traits)
            ]
            if not options:
                return _unmet(suppliers, room, group, amounts)
            if len(options) > 1:  # The roomiest goes first, which leaves most ways for the next VM.
                options.sort(key=partial(_merit, room, amounts[0][0]))
            pieces.append(_Piece(group, amounts, options))
    return _Search(pieces, room, isolate=isolate).result()


def _merit(room: Mapping[Key, int], resource: str, supplier: Supplier) -> tuple[bool, int]:
    return supplier.shared, -room[supplier.name, resource]


def _can_supply(
    supplier: Supplier, room: Mapping[Key, int], amounts: Sequence[tuple[str, int]]
) -> bool:
    for resource, amount in amounts:
        if room.get((supplier.name, resource), 0) < amount:
            return False
        if not supplier.inventories[resource].allows(amount):
            return False
    return True


def _unmet(
    suppliers: Sequence[Supplier],
    room: Mapping[Key, int],
    group: RequestGroup,
    amounts: Sequence[tuple[str, int]],
) -> Reason:
    required = group.required if group.suffix else frozenset()
    for resource, amount in amounts:
        having = [one for one in suppliers if resource in one.inventories]
        if not having:
            return Reason("no_class", resource=resource)
        suiting = [h for h in having if required <= h.traits and not group.forbidden & h.traits]
        if not suiting:
            return Reason(
                "class_traits", resource=resource, required=required, forbidden=group.forbidden
            )
        rooms = {one.name: max(room[one.name, resource], 0) for one in suiting}
        best = max(suiting, key=lambda one: rooms[one.name])
        if rooms[best.name] < amount:
            free, most = sum(rooms.values()), rooms[best.name]
            return Reason(
                "class_short",
                resource=resource,
                amount=amount,
                free=free,
                most=most,
                provider=best.name,
            )
        if not any(_can_supply(one, room, [(resource, amount)]) for one in suiting):
            return Reason(
                "class_units", resource=resource, amount=amount, units=best.inventories[resource]
            )
    return Reason("not_together", amounts=amounts)


class _Search:
    """Tries the pieces' providers in turn, since two pieces may compete for one."""

    def __init__(self, pieces: list[_Piece], room: Mapping[Key, int], *, isolate: bool) -> None:
        self._pieces, self._room, self._isolate = pieces, room, isolate
        self._taken: dict[Key, int] = {}
        self._chosen: list[Supplier] = []
        self._missing_traits: frozenset[str] = frozenset()

    def result(self) -> tuple[Allocation, ...] | Reason:
        pieces, chosen = self._pieces, self._chosen
        levels, tries = [self._options()] if pieces else [], 0
        while levels and len(chosen) < len(pieces):
            if (tries := tries + 1) > MAX_TRIES:
                return Reason("search_limit", tries=MAX_TRIES)
            if (supplier := next(levels[-1], None)) is None:
                levels.pop()
                if chosen:
                    self._give_back()
                continue
            self._take(supplier)
            if len(chosen) < len(pieces):
                levels.append(self._options())
        if len(chosen) == len(pieces):
            shared = {one.name for one in chosen if one.shared}
            taken = sorted(self._taken.items())
            return tuple(Allocation(*key, n, key[0] in shared) for key, n in taken if n)
        if self._missing_traits:
            return Reason("traits_elsewhere", traits=self._missing_traits)
        numbered = [piece.amounts for piece in pieces if piece.group.suffix]
        return Reason("groups_clash", amounts=numbered, isolate=self._isolate)

    def _options(self) -> Iterator[Supplier]:
        at, tried = len(self._chosen), list[object]()
        piece = self._pieces[at]
        for supplier in piece.options:
            if tried and self._state_of(supplier) in tried:
                continue  # One that is just like it has led nowhere.
            if self._may_take(piece, supplier) and not self._lacks_traits(at, supplier):
                yield supplier
                tried.append(self._state_of(supplier))

    def _state_of(self, supplier: Supplier) -> object:
        keys = [(supplier.name, resource) for resource in supplier.inventories]
        figures = [(self._room[key], self._taken.get(key, 0)) for key in keys]
        return supplier.traits, supplier.inventories, figures, self._is_isolated(supplier)

    def _may_take(self, piece: _Piece, supplier: Supplier) -> bool:
        if piece.group.suffix and self._is_isolated(supplier):
            return False
        for resource, amount in piece.amounts:
            key = supplier.name, resource
            most = min(self._room[key], supplier.inventories[resource].max_unit)
            if self._taken.get(key, 0) + amount > most:
                return False
        return True

    def _is_isolated(self, supplier: Supplier) -> bool:
        return self._isolate and any(
            piece.group.suffix and one is supplier
            for piece, one in zip(self._pieces, self._chosen, strict=False)
        )

    def _lacks_traits(self, at: int, supplier: Supplier) -> bool:
        """The unnumbered group comes first, and its providers must have its traits between them."""
        group = self._pieces[at].group
        if group.suffix or not group.required or at + 1 < len(group.amounts):
            return False
        missing = group.required
        for one in (*self._chosen, supplier):
            missing = missing - one.traits
        self._missing_traits = missing
        return bool(missing)

    def _take(self, supplier: Supplier) -> None:
        self._count(self._pieces[len(self._chosen)], supplier, 1)
        self._chosen.append(supplier)

    def _give_back(self) -> None:
        supplier = self._chosen.pop()
        self._count(self._pieces[len(self._chosen)], supplier, -1)

    def _count(self, piece: _Piece, supplier: Supplier, sign: int) -> None:
        for resource, amount in piece.amounts:
            key = supplier.name, resource
            self._taken[key] = self._taken.get(key, 0) + sign * amount
