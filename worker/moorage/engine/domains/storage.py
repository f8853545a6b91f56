"""Rules for Cinder and Manila. Their own filters choose the hosts, and Moorage only ranks them."""

from moorage.engine.candidates import Candidates
from moorage.engine.columns.table import ColumnTable
from moorage.engine.domains.rules import Rules
from moorage.engine.state import State
from moorage.model.pipeline import PipelineSpec
from moorage.model.request import Request

_NO_INVENTORY: ColumnTable[object] = ColumnTable({}, lambda _: ())


class StorageRules(Rules):
    def default_pipeline(self, state: State, request: Request) -> str:
        return f"{request.domain}-external-scheduler"

    def candidates(self, state: State, request: Request, spec: PipelineSpec) -> Candidates:
        return Candidates(_NO_INVENTORY, request.weights)
