"""Finding a host by its name as a person types it."""

import re
from collections.abc import Collection
from functools import cached_property, lru_cache

from moorage.model.errors import InvalidInputError
from moorage.model.text import list_text, nearest, suggestion_text

# No domain ends in a number. An address does, and so may a host of an anonymised capture.
_WITHOUT_DOMAIN = re.compile(r".*\.\d+")


def short_name(host: str) -> str:
    """In lower case and without its domain."""
    folded = host.casefold()
    return folded if _WITHOUT_DOMAIN.fullmatch(folded) else folded.partition(".")[0]


class HostNames:
    """Valid until a host comes or goes."""

    def __init__(self, hosts: Collection[str]) -> None:
        self._hosts = hosts
        self.complaint = lru_cache(maxsize=64)(self._complaint)  # It compares with every host.

    def find(self, name: str, *, or_longer: bool = True) -> str | None:
        """The host of this name in any letter case, or the only one that it is short for.

        With `or_longer`, `c1.example.com` also finds a host `c1`. Nova has both names for one host.
        """
        if name in self._hosts:
            return name
        found = self.matches(name, or_longer=or_longer)
        return found[0] if len(found) == 1 else None

    def spelling(self, name: str, *, or_longer: bool = True) -> str:
        """Like `find`, but a name that finds no host stays as it is."""
        return self.find(name, or_longer=or_longer) or name

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise InvalidInputError(self.complaint(name))
        return found

    def _complaint(self, name: str) -> str:
        """For a name that `find` does not find."""
        if found := self.matches(name):
            return f"host '{name[:100]}' could be any of {list_text(found, 5)}"
        return suggestion_text("host", name, self.nearest(name), self._hosts)

    def nearest(self, name: str) -> str | None:
        # A long domain would make all names look alike.
        match = nearest(short_name(name), self._by_short_name, cutoff=0.5)
        return match and min(self._by_short_name[match])

    def matches(self, name: str, *, or_longer: bool = True) -> list[str]:
        folded = name.strip().rstrip(".").casefold()
        alike = self._by_short_name.get(short_name(folded), [])
        return (
            [host for host in alike if host.casefold() == folded]
            or [host for host in alike if host.casefold().startswith(f"{folded}.")]
            or [host for host in alike if or_longer and folded.startswith(f"{host.casefold()}.")]
        )

    @cached_property
    def _by_short_name(self) -> dict[str, list[str]]:
        hosts: dict[str, list[str]] = {}
        for host in self._hosts:
            hosts.setdefault(short_name(host), []).append(host)
        return hosts
