"""Results as subscribers read them. `encode` writes them without these, for speed."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from moorage.model.analysis.comparison import Verdict
from moorage.model.decision import Cause, Check, Ordering, Outcome
from moorage.model.errors import InvalidInputError
from moorage.wire.fields import validated

_BY = "Who sent the message, if that is known."


class Open(BaseModel):
    """Later releases may add fields, and these keep them."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


class Result(Open):
    version: int = Field(description="The format's version.")
    scope: str
    epoch: int | None = Field(None, description="The lock's epoch. Absent if nothing is committed.")
    seq: int | None = Field(None, description="The position in the scope's journal, without gaps.")
    at: str = Field(description="RFC 3339, by the database's clock.")
    truncated: bool = Field(
        default=False, description="Too large for the broker; the journal has all of it."
    )


class Understood(Open):
    """What was understood of the request. Fields are null where it is silent or unreadable."""

    instance: str | None
    project: str | None = None
    zone: str | None = None
    intent: str | None = None
    vcpus: int | None = None
    memory_mb: int | None = None
    flavor: str | None = None
    group: str | None = None
    request_id: str | None = None


class FunnelStep(Open):
    step: str
    removed: int


class Comparison(Open):
    """What Moorage makes of the first host that Nova offered."""

    nova_host: str
    verdict: Verdict
    rank: int | None = Field(description="Its place in `hosts`, from 1.")
    cause: str | None = Field(description="The step that removed it or ranked it lower.")
    reason: str


class Decision(Result):
    id: str
    message_id: str | None
    domain: str
    outcome: Outcome
    request: Understood
    pipeline: str | None
    host: str | None = Field(description="The first of `hosts`.")
    hosts: list[str] = Field(description="Best first. The results exchange has the first ten.")
    held: list[str] = Field(description="The hosts on which the VM now holds room.")
    candidates: int
    funnel: list[FunnelStep]
    survivors: int = Field(description="The candidates less all that the funnel removed.")
    explanation: str
    warnings: list[str]
    cause: str | None = Field(description="For a refusal or an error: a step's name or one word.")
    field: str | None = Field(description="For `rejected`: the field at fault.")
    ordered_by: Ordering | None = Field(description="What put the first host first.")
    exempt: list[Check] = Field(description="The promises that this placement does not make.")
    read_only: bool
    shadow: bool
    by: str | None = Field(None, description=_BY)
    cr_slot: str | None = Field(None, description="For a grouped flavor: the part of commitments.")
    comparison: Comparison | None = Field(None, description="With option `shadow`.")
    scores: dict[str, float] | None = Field(None, description="With option `detail`.")
    removed_by: dict[str, str] | None = Field(None, description="With option `detail`.")
    activations: dict[str, dict[str, float]] | None = Field(
        None, description="With option `detail`."
    )


class Receipt(Result):
    """The answer to an event."""

    message_id: str | None
    outcome: Literal["applied", "rejected"]
    explanation: str
    field: str | None
    cause: Cause | str | None = Field(
        None,
        union_mode="left_to_right",
        description="Why a valid event changed nothing. Later releases may add values.",
    )
    event: dict[str, Any] | None = Field(description="What was understood, as one of our events.")
    by: str | None = Field(None, description=_BY)


class ObjectChange(Result):
    type: str = Field(description="The routing key, such as reservation.applied.")
    reason: str = Field(description="One word, such as placed, confirmed or expired.")
    caused_by: str | None = Field(description="The id of the message that led to it.")
    object: dict[str, Any] = Field(description="For a deletion, its last version.")


class SourceState(Open):
    name: str
    inventory: bool
    live: bool
    observed_at: float | None
    error: str
    failing_since: float | None
    read_at: float | None = None


class SourceObserved(Result):
    source: SourceState
    digests: dict[str, str | None] = Field(description="By Kind/name; null for a dropped object.")


AnyResult = Decision | Receipt | ObjectChange | SourceObserved


def read_result(fields: Any) -> AnyResult:
    if not isinstance(fields, dict):
        raise InvalidInputError("a result must be a JSON object")
    if "hosts" in fields:
        return validated(Decision, fields)
    if "outcome" in fields:
        return validated(Receipt, fields)
    if "object" in fields:
        return validated(ObjectChange, fields)
    return validated(SourceObserved, fields)
