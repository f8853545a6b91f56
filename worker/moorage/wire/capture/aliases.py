"""Aliases that replace real names in an anonymised capture."""

import bisect
import hashlib
import secrets

_MIDDLE, _LAST = 50_000, 99_999
_Rank = tuple[int, ...]


class Aliases:
    """Gives each id one alias. The hash key is never stored, so nobody can test a guess."""

    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)
        self.hosts: list[str] = []  # The real names seen so far, sorted.
        self._ranks: dict[str, _Rank] = {}

    def id(self, text: str) -> str:
        digest = hashlib.blake2b(text.encode(), key=self._key, digest_size=8).hexdigest()
        return f"x{digest}" if text else ""

    def host(self, name: str) -> str:
        """A host's alias. Aliases sort like the real names, because names break ties."""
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
    """A short rank that sorts between two others, so that existing aliases never change."""
    successors = ((*below[:n], part + 1) for n, part in enumerate(below) if part < _LAST)
    for rank in (*successors, (*below, _MIDDLE)):
        if above is None or rank < above:
            return rank
    # Here `above` starts with `below`. No rank ends in 0, so there is always room just before it.
    *start, last = above or ()
    return (*start, last - 1) if last > 1 else (*start, 0, _MIDDLE)
