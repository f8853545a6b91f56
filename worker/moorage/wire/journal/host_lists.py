"""Encodes long lists of hosts as JSON, from names that are encoded only once."""

from collections.abc import Sequence

import numpy as np

from moorage.engine.placement.ranked_hosts import RankedHosts
from moorage.wire.fields import to_json

_MIN_HOSTS_FOR_CACHE = 32


class HostLists:
    """Caches a ColumnTable's encoded names. A list used by only one request is not cached."""

    def __init__(self) -> None:
        self._seen: object = None
        self._names: object = None
        self._cells = np.empty(0, dtype=np.bytes_)

    def to_json(self, hosts: Sequence[str]) -> bytes:
        if not isinstance(hosts, RankedHosts) or len(hosts) < _MIN_HOSTS_FOR_CACHE:
            return to_json(hosts[:])
        if hosts.names is not self._names:
            seen_before, self._seen = hosts.names is self._seen, hosts.names
            if not seen_before:
                return to_json(hosts[:])
            self._cells = np.array([to_json(name) + b"," for name in hosts.names])
            self._names = hosts.names
        # NumPy pads shorter names with NUL. JSON never contains a raw NUL, so it is safe to strip.
        listed = self._cells.take(hosts.positions).tobytes().replace(b"\0", b"")
        return b"[%b]" % listed[:-1]
