"""The field `nova` of a request, in which the shim says what nova-scheduler saw."""

from typing import Annotated

from pydantic import Field

from moorage.model import nova_facts as model
from moorage.wire import limits
from moorage.wire.fields import WHOLE, Json, Many, Name, Text, Time, without_empty
from moorage.wire.requests.common import Strict

_MAX_REMOVALS = 100
_Figure = Annotated[int, Field(ge=-(2**31), lt=2**31), WHOLE]
_Pair = Annotated[list[_Figure], Field(min_length=2, max_length=2, fail_fast=True)]


class Removal(Strict):
    step: Name = Field(description="`placement`, or the name of one of Nova's filters.")
    message: Text = Field(description="What each of these hosts lacks, as a clause.")
    hosts: Many[Name]


class NovaRefusal(Strict):
    stage: model.Stage = Field(strict=False)
    message: Text | None = None
    removals: Annotated[list[Removal], Field(max_length=_MAX_REMOVALS, fail_fast=True)] | None = (
        None
    )

    def value(self) -> model.NovaRefusal:
        removals = (model.Removal(r.step, r.message, tuple(r.hosts)) for r in self.removals or ())
        return model.NovaRefusal(self.stage, self.message or "", tuple(removals))


class NovaFacts(Strict):
    checked_at: Time | None = Field(None, description="Just before Nova asked Placement.")
    free: (
        Annotated[dict[str, _Pair], Field(max_length=limits.LIST_LENGTH, fail_fast=True)] | None
    ) = Field(None, description="By host: the vCPUs and the MiB of memory that Placement has free.")
    limit_reached: Annotated[int, Field(ge=0, lt=2**31), WHOLE] | None = Field(
        None, description="`max_placement_results`, if it cut Placement's answer short."
    )
    refusal: NovaRefusal | None = Field(
        None, description="Nova found no host. The request is recorded as `no_host`."
    )


def facts_of(facts: NovaFacts | None) -> model.NovaFacts:
    if facts is None:
        return model.NO_FACTS
    refusal = facts.refusal.value() if facts.refusal else None
    return model.NovaFacts(facts.checked_at, facts.free or {}, facts.limit_reached or 0, refusal)


def dump_facts(facts: model.NovaFacts) -> Json:
    refusal = facts.refusal
    return without_empty(
        checked_at=facts.checked_at,
        free=facts.free,
        limit_reached=facts.limit_reached,
        refusal=refusal
        and {
            "stage": refusal.stage.value,
            "message": refusal.message,
            "removals": [one._asdict() | {"hosts": list(one.hosts)} for one in refusal.removals],
        },
    )
