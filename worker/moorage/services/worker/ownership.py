"""The leader claims each host before it enters the state, so that no two scopes have it."""

from collections.abc import Iterable, Sequence

from moorage.core.objects import scope_mismatch
from moorage.model.errors import InvalidInputError
from moorage.model.events import ObjectApplied
from moorage.model.inventory.host import Host
from moorage.model.message import Message, Unreadable
from moorage.services.process import Process

_ABANDONED_SECONDS = 900  # A scope's hosts outlast its leader for this long, or for its holds.


class Ownership:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._claims = process.store.host_claims
        self._owned: set[str] = set()
        self._listed: dict[str, set[str]] = {}
        self.refused: dict[str, str] = {}  # From a host to the scope that has it.

    async def reload(self) -> None:
        self._owned = await self._claims.owned()

    async def review(self) -> bool:
        """Give up hosts that we no longer use, and try the refused ones again.

        Returns whether the refused hosts have changed.
        """
        state, before = self._process.replica.state, self.refused
        wanted = set(state.hosts).union(*self._listed.values())
        if unused := {one for one in self._owned - wanted if not state.index.reservations_on[one]}:
            await self._claims.release(unused)
            self._owned -= unused
        self.refused = {}
        await self._claim(wanted)
        return self.refused != before

    async def claim_listed(self, source: str, hosts: set[str]) -> None:
        """On return, each host that the source lists is either ours or refused."""
        self._listed[source] = hosts
        await self._claim(hosts.difference(self.refused))

    async def checked(self, messages: Sequence[Message]) -> Sequence[Message]:
        """The messages, with a rejection in place of each that adds another scope's host."""
        added = {at: host for at, one in enumerate(messages) if (host := self._new_host(one))}
        if not added:
            return messages
        await self._claim(added.values())
        checked = list(messages)
        for at, host in added.items():
            if host not in self._owned:
                text = f"host {host} belongs to scope '{self.refused[host]}'"
                error = InvalidInputError(text, "object", "metadata", "name")
                checked[at] = messages[at]._replace(body=Unreadable("event", error))
        return checked

    def _new_host(self, message: Message) -> str | None:
        body = message.body
        if not (isinstance(body, ObjectApplied) and isinstance(host := body.obj, Host)):
            return None
        is_known = host.name in self._owned
        return None if is_known or scope_mismatch(self._process.replica.state, host) else host.name

    async def _claim(self, hosts: Iterable[str]) -> None:
        if new := set(hosts) - self._owned:
            seconds = max(self._process.replica.state.policy.hold_seconds, _ABANDONED_SECONDS)
            refused = await self._claims.claim(new, seconds)
            self._owned |= new - refused.keys()
            self.refused = {h: s for h, s in self.refused.items() if h not in new} | refused
