"""All that a scope knows at one position in its journal."""

from moorage.engine.indexed_state import IndexedState
from moorage.engine.pipeline import Pipeline, Registry, compile_pipeline
from moorage.model.objects import AnyChange, Change, SourceChange, SourceStatus
from moorage.model.pipeline import PipelineSpec


class State(IndexedState):
    def __init__(self, scope: str = "default", registry: Registry | None = None) -> None:
        super().__init__()
        self.scope = scope
        self.seq = 0
        self.registry = registry or Registry()
        self.sources: dict[str, SourceStatus] = {}
        # Per source, the digest of each object as that source last had it, by `Kind/name`.
        self.digests: dict[str, dict[str, str]] = {}
        self.overbookings_refused = 0  # For a metric. It is not journalled or rolled back.

    def copy(self) -> "State":
        """A private state to decide from. It lacks the digests, which only a sync reads."""
        twin = State(self.scope, self.registry)
        twin._copy_from(self)
        twin.seq, twin.sources = self.seq, dict(self.sources)
        twin.digests = {name: {} for name in self.digests}
        return twin

    def apply(self, change: AnyChange) -> None:
        if isinstance(change, Change):
            self.store(change)
        else:
            self._apply_source(change)

    def undo(self, changes: list[AnyChange] | tuple[AnyChange, ...]) -> None:
        for change in reversed(changes):
            self.apply(change.inverse())

    def pipeline(self, spec: PipelineSpec) -> Pipeline:
        return self.derived(spec, "steps", lambda: compile_pipeline(spec, self.registry))

    def _apply_source(self, change: SourceChange) -> None:
        if change.status is None:
            self.sources.pop(change.name, None)
            self.digests.pop(change.name, None)
            return
        self.sources[change.name] = change.status
        digests = self.digests.setdefault(change.name, {})
        for key, digest in change.digests.items():
            if digest is None:
                digests.pop(key, None)
            else:
                digests[key] = digest
