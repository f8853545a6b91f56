"""The interface between the engine and a domain."""

from abc import ABC, abstractmethod

from moorage.engine.candidates import Candidates
from moorage.engine.state import State
from moorage.model.decision import Check, Decision
from moorage.model.pipeline import PipelineSpec
from moorage.model.request import Request


class Rules(ABC):
    def without_pipeline(self, state: State, request: Request, now: float) -> Decision | None:
        """The decision, if the request is answered without a pipeline. Otherwise None."""
        return None

    @abstractmethod
    def default_pipeline(self, state: State, request: Request) -> str:
        """Infer the pipeline's name. Raises InvalidInputError if the request must name one."""

    @abstractmethod
    def candidates(self, state: State, request: Request, spec: PipelineSpec) -> Candidates: ...

    def promises(self, state: State, request: Request) -> tuple[Check, ...]:
        """The checks that a placement should pass. The decision lists any the pipeline lacks."""
        return ()

    def describe(self, request: Request) -> str:
        """Name the thing being placed, for the sentence "Placed ... on"."""
        subject = request.words.subject
        return f"{subject} {request.instance}" if request.instance else f"the {subject}"
