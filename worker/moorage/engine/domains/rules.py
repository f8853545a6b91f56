"""What a domain tells the engine."""

from abc import ABC, abstractmethod

from moorage.engine.candidates import Candidates
from moorage.engine.state import State
from moorage.model.decision import Check, Decision
from moorage.model.pipeline import PipelineSpec
from moorage.model.request import Request


class Rules(ABC):
    def without_pipeline(self, state: State, request: Request, now: float) -> Decision | None:
        """The answer, if no pipeline is to run."""
        return None

    @abstractmethod
    def default_pipeline(self, state: State, request: Request) -> str:
        """Raises InvalidInputError if the request must name one."""

    @abstractmethod
    def candidates(self, state: State, request: Request, spec: PipelineSpec) -> Candidates: ...

    def promises(self, state: State, request: Request) -> tuple[Check, ...]:
        """What a placement should guarantee. The decision says so if the pipeline does not."""
        return ()

    def describe(self, request: Request) -> str:
        """As the object of "Placed ... on"."""
        subject = request.words.subject
        return f"{subject} {request.instance}" if request.instance else f"the {subject}"
