"""Knowledge objects."""

from typing import Annotated, Any

import orjson
from pydantic import Field, field_validator

from moorage.model import knowledge as model
from moorage.wire.fields import Json, without_empty
from moorage.wire.objects.common import CORTEX, Document, Part, Status, document


class Raw(Part):
    features: Any = None

    @field_validator("features")
    @classmethod
    def _as_stored(cls, features: Any) -> Any:
        """What the journal will give back, so that the holder and its replicas agree."""
        try:
            return orjson.loads(orjson.dumps(features, float, orjson.OPT_NON_STR_KEYS))
        except TypeError:
            raise ValueError("must be plain JSON") from None


class KnowledgeStatus(Status):
    raw: Raw = Raw()
    raw_length: Annotated[int, Field(ge=0, lt=2**63)] = 0


class Knowledge(Document):
    status: KnowledgeStatus = KnowledgeStatus()

    def value(self) -> model.Knowledge:
        status, ready = self.status, self.status.condition()
        return model.Knowledge(
            self.metadata.name,
            status.raw.features,
            status.raw_length,
            ready.status if ready else "",
        )


def dump_knowledge(knowledge: model.Knowledge) -> Json:
    status = without_empty(
        raw={"features": knowledge.features},
        rawLength=knowledge.length,
        conditions=knowledge.ready and [{"type": "Ready", "status": knowledge.ready}],
    )
    return document(CORTEX, knowledge, {}, status)
