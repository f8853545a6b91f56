"""The shipped detectors, which find VMs that should leave their hosts."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from moorage.engine.indexed_state import IndexedState
from moorage.engine.knowledge import Record, table
from moorage.engine.step import Defaults, Detector
from moorage.model.descheduling import Detection
from moorage.model.errors import InvalidInputError

_LIMIT = "maxStealPctOverObservedTimeSpan"


class AvoidHighStealPct(Detector):
    name = "avoid_high_steal_pct"
    defaults: ClassVar[Defaults] = {_LIMIT: 0.0}

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        self._limit: float = params[_LIMIT]
        if self._limit < 0:
            raise InvalidInputError("must be at least 0", _LIMIT)

    def detect(self, world: IndexedState, now: float) -> list[Detection]:
        if not self._limit:
            return []
        knowledge = "kvm-libvirt-domain-cpu-steal-pct"
        return table(world, now, knowledge, (self.name, self._limit), self._read)

    def _read(self, records: Iterator[Record]) -> list[Detection]:
        return [
            Detection(
                record.text("InstanceUUID"),
                record.text("Host"),
                f"its CPU steal time reached {steal:.4g}%, and the limit is {self._limit:g}%",
            )
            for record in records
            if (steal := record.number("MaxStealTimePct")) > self._limit
        ]


DETECTORS: tuple[type[Detector], ...] = (AvoidHighStealPct,)
