"""What all events share."""

from pydantic import Field

from moorage.model import events
from moorage.wire.fields import Time
from moorage.wire.requests.common import Strict


class Event(Strict):
    type: str

    def value(self) -> events.Event:
        raise NotImplementedError


class Proposal(Event):
    deadline: Time | None = Field(None, description="Past this, the event is rejected.")
