"""The parameters that pages and the API share."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from moorage.model.decision import Outcome
from moorage.services.explain.explainer import LATEST
from moorage.store.decisions import Search
from moorage.wire import limits

Word = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=limits.NAME_LENGTH, pattern=r"^[^\x00]*$"),
]
Start = Annotated[int, Query(ge=0)]
ROWS = 100  # On one page of a table.


class Filters(BaseModel):
    q: Word = Field("", description="A VM, a request id, a project or a host.")
    instance: Word = ""
    request_id: Word = ""
    project: Word = ""
    host: Word = Field("", description="The host that was chosen.")
    outcome: Annotated[Outcome | None, BeforeValidator(lambda given: given or None)] = None
    cause: Word = ""
    before: int = Field(LATEST, ge=0, le=LATEST, description="Only decisions before this seq.")
    limit: int = Field(50, ge=1, le=1_000)

    @property
    def search(self) -> Search:
        named = (self.q, self.instance, self.request_id, self.project, self.host)
        return Search(*named, self.outcome.value if self.outcome else "", self.cause)
