"""Rules for pods and IronCore machines. Every node or pool is a candidate."""

from abc import abstractmethod
from typing import Any, ClassVar

from moorage.engine.answers import error
from moorage.engine.candidates import Candidates
from moorage.engine.columns.table import ColumnTable
from moorage.engine.domains.rules import Rules
from moorage.engine.inventory import source_fault
from moorage.engine.state import State
from moorage.model.decision import Check, Decision, Outcome
from moorage.model.inventory.cluster import amounts_text
from moorage.model.objects import SourceStatus
from moorage.model.pipeline import PipelineSpec
from moorage.model.request import Request

# These sources are separate from Nova's inventory, so that a fault in one never stops the other.
NODES = SourceStatus("kubernetes-nodes", inventory=False, live=True)
BOUND_PODS = SourceStatus("kubernetes-pods", inventory=False, live=True)
POOLS = SourceStatus("kubernetes-machine-pools", inventory=False, live=True)


class ClusterRules(Rules):
    sources: ClassVar[tuple[SourceStatus, ...]]

    @abstractmethod
    def table(self, state: State) -> ColumnTable[Any]: ...

    def without_pipeline(self, state: State, request: Request, now: float) -> Decision | None:
        words, fault = request.words, None
        live = {name: status for name, status in state.sources.items() if status.live}
        if any(one.name in live for one in self.sources):
            # Require every source. Without the pods, the nodes would look empty.
            fault = source_fault(state, [live.get(one.name, one) for one in self.sources], now)
        if not fault and not self.table(state).members:
            fault = f"The inventory has no {words.place}s. Is the worker given the cluster?"
        if fault:
            return error(request, Outcome.FAILED, fault, "inventory")
        if unsupported := request.needs.unsupported:
            text = (
                f"The {words.subject} asks for {' and '.join(unsupported)}, which Moorage does not "
                "evaluate, so it is not placed. Give it to another scheduler."
            )
            return error(request, Outcome.NO_HOST, text, "unsupported")
        return None

    def default_pipeline(self, state: State, request: Request) -> str:
        return f"{request.domain}-scheduler"

    def candidates(self, state: State, request: Request, spec: PipelineSpec) -> Candidates:
        return Candidates(self.table(state))


class PodRules(ClusterRules):
    sources = (NODES, BOUND_PODS)

    def table(self, state: State) -> ColumnTable[Any]:
        return state.nodes

    def without_pipeline(self, state: State, request: Request, now: float) -> Decision | None:
        known = state.pods.get(request.needs.key)
        if known and known.node and known.uid == request.needs.uid:
            text = f"The pod is bound to {known.node} already, so nothing is held."
            return Decision(Outcome.PASSED, text, request, request.instance, hosts=(known.node,))
        return super().without_pipeline(state, request, now)

    def promises(self, state: State, request: Request) -> tuple[Check, ...]:
        return (Check.CAPACITY, Check.ANTI_AFFINITY) if state.nodes.repelling else (Check.CAPACITY,)

    def describe(self, request: Request) -> str:
        size = amounts_text(request.needs.requests)
        return super().describe(request) + (f" ({size})" if size else "")


class MachineRules(ClusterRules):
    sources = (POOLS,)

    def table(self, state: State) -> ColumnTable[Any]:
        return state.pools
