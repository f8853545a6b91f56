"""A typed client for producers and subscribers, over RabbitMQ or the HTTP API."""

from moorage.client.client import Client, connect
from moorage.model.decision import Outcome
from moorage.model.errors import InvalidInputError, MoorageError, UnavailableError
from moorage.wire.results.models import AnyResult, Decision, ObjectChange, Receipt, SourceObserved

__all__ = [
    "AnyResult",
    "Client",
    "Decision",
    "InvalidInputError",
    "MoorageError",
    "ObjectChange",
    "Outcome",
    "Receipt",
    "SourceObserved",
    "UnavailableError",
    "connect",
]
