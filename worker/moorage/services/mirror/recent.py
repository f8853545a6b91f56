"""The VMs that should have a Decision object."""

from itertools import islice

from moorage.model.policy import DAY
from moorage.settings.kubernetes import MirrorSettings
from moorage.store.history import Mention, mentions
from moorage.store.store import Store
from moorage.wire.kubernetes.resources import object_name


class RecentDecisions:
    def __init__(self, store: Store, settings: MirrorSettings) -> None:
        self._store = store
        self._settings = settings
        self._seq = 0
        self.by_name: dict[str, Mention] = {}  # The newest last.

    def forget(self) -> None:
        self._seq = 0
        self.by_name.clear()

    async def advance(self, seq: int, now: float) -> None:
        most = self._settings.mirror_decisions
        since = now - self._settings.mirror_decision_days * DAY
        newest: dict[str, Mention] = {}
        alive = 0
        if seq > self._seq:
            async for mention in mentions(self._store, self._seq, seq):
                if alive >= most or mention.at < since:
                    self.by_name.clear()  # The earlier decisions are even older.
                    break
                if newest.setdefault(mention.instance, mention) is mention:
                    alive += not mention.deleted
            self._seq = seq
        for mention in reversed(newest.values()):
            name = object_name(f"{mention.domain}-{mention.instance}", self._store.scope)
            self.by_name.pop(name, None)
            if not mention.deleted:
                self.by_name[name] = mention
        surplus = max(len(self.by_name) - most, 0)
        surplus += sum(one.at < since for one in islice(self.by_name.values(), surplus, None))
        for name in list(islice(self.by_name, surplus)):
            del self.by_name[name]
