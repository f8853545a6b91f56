"""Names that stand in for real ones."""

import bisect
import hashlib
import secrets

_MIDDLE, _LAST = 50_000, 99_999
_Rank = tuple[int, ...]


class Aliases:
    """The same id gets the same alias. The key is never kept, so no guess can be checked."""

    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)
        self.hosts: list[str] = []  # The real names so far, sorted.
        self._ranks: dict[str, _Rank] = {}

    def id(self, text: str) -> str:
        digest = hashlib.blake2b(text.encode(), key=self._key, digest_size=8).hexdigest()
        return f"x{digest}" if text else ""

    def host(self, name: str) -> str:
        """Aliases sort as the real names do, because ties between hosts go by name."""
        if not name:
            return ""
        if name not in self._ranks:
            at = bisect.bisect(self.hosts, name)
            below = self._ranks[self.hosts[at - 1]] if at else ()
            above = self._ranks[self.hosts[at]] if at < len(self.hosts) else None
            self.hosts.insert(at, name)
            self._ranks[name] = _between(below, above)
        return "host-" + ".".join(f"{part:05}" for part in self._ranks[name])


def _between(below: _Rank, above: _Rank | None) -> _Rank:
    """A short rank that sorts between two others, so that no alias ever has to change."""
    successors = ((*below[:n], part + 1) for n, part in enumerate(below) if part < _LAST)
    for rank in (*successors, (*below, _MIDDLE)):
        if above is None or rank < above:
            return rank
    # `above` starts with `below`. No rank ends in 0, so there is always one just before it.
    *start, last = above or ()
    return (*start, last - 1) if last > 1 else (*start, 0, _MIDDLE)
