"""Descheduling objects."""

from pydantic import Field

from moorage.model import descheduling as model
from moorage.model.descheduling import Phase
from moorage.model.ledger.reservation import Condition
from moorage.wire.fields import Json, Time, without_empty
from moorage.wire.objects.common import (
    CORTEX,
    Document,
    Part,
    Status,
    document,
    dump_ready,
    dump_time,
)

_HOST_TYPE = "novaComputeHostName"
_READY = {Phase.SUCCEEDED: "True", Phase.FAILED: "False"}


class DeschedulingSpec(Part):
    ref: str = Field("", description="The VM's id, which is also the object's name.")
    prev_host: str = ""
    reason: str = ""


class DeschedulingStatus(Status):
    phase: Phase = Phase.PENDING
    created_at: Time
    new_host: str = ""


class Descheduling(Document):
    spec: DeschedulingSpec
    status: DeschedulingStatus

    def value(self) -> model.Descheduling:
        status, ready = self.status, self.status.condition() or Condition("")
        return model.Descheduling(
            self.metadata.name,
            self.spec.prev_host,
            self.spec.reason,
            status.created_at,
            status.phase,
            ready.since or 0.0,
            ready.reason,
            ready.message,
            status.new_host,
        )


def dump_descheduling(record: model.Descheduling) -> Json:
    spec = {
        "ref": record.name,
        "refType": "novaServerUUID",
        "prevHost": record.host,
        "prevHostType": _HOST_TYPE,
        "reason": record.reason,
    }
    ready = Condition(
        _READY.get(record.phase, "Unknown"), record.code, record.message, record.since
    )
    in_progress = {"type": "InProgress", "status": str(record.phase == Phase.MIGRATING)}
    status = without_empty(
        phase=record.phase.value,
        createdAt=dump_time(record.created),
        conditions=[*dump_ready(ready), in_progress],
        newHost=record.new_host,
        newHostType=record.new_host and _HOST_TYPE,
    )
    return document(CORTEX, record, spec, status)
