"""Knowledge objects."""

from typing import Annotated, Any

import orjson
from pydantic import Field, field_validator

from moorage.model.inventory import knowledge as model
from moorage.wire.fields import Json, Time, without_empty
from moorage.wire.objects.common import CORTEX, Document, Part, Status, document, dump_time


class Raw(Part):
    features: Any = None

    @field_validator("features")
    @classmethod
    def _as_stored(cls, features: Any) -> Any:
        """Round-trip through JSON as the journal does, so that the leader and replicas agree."""
        try:
            return orjson.loads(orjson.dumps(features, float, orjson.OPT_NON_STR_KEYS))
        except TypeError:
            raise ValueError("must be plain JSON") from None


class KnowledgeStatus(Status):
    raw: Raw = Raw()
    raw_length: Annotated[int, Field(ge=0, lt=2**63)] = 0
    last_extracted: Time | None = None


class KnowledgeSpec(Part):
    max_age_seconds: Annotated[float, Field(gt=0, le=10**9)] | None = Field(
        None, description="This long after status.lastExtracted, the records are stale."
    )


class Knowledge(Document):
    spec: KnowledgeSpec = KnowledgeSpec()
    status: KnowledgeStatus = KnowledgeStatus()

    def value(self) -> model.Knowledge:
        status, ready = self.status, self.status.condition()
        return model.Knowledge(
            self.metadata.name,
            status.raw.features,
            status.raw_length,
            ready.status if ready else "",
            # Drop the time if there is no age limit. It would have no effect, and every new value
            # would be journalled.
            status.last_extracted if self.spec.max_age_seconds else None,
            self.spec.max_age_seconds,
        )


def dump_knowledge(knowledge: model.Knowledge) -> Json:
    status = without_empty(
        raw={"features": knowledge.features},
        rawLength=knowledge.length,
        lastExtracted=dump_time(knowledge.observed_at),
        conditions=knowledge.ready and [{"type": "Ready", "status": knowledge.ready}],
    )
    return document(CORTEX, knowledge, without_empty(maxAgeSeconds=knowledge.max_age), status)
