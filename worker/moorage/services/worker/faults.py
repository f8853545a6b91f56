"""A fault of ours in one message costs that message alone."""

from moorage.model.message import FailedMessage, Kind, Message
from moorage.services.runtime.logs import log


def failed_message(kind: Kind, message_id: str, error: Exception) -> Message:
    """Log the fault, and return the message that gets `failed` for an answer in its place."""
    log.error("a message hit a fault of ours", message_id=message_id, exc_info=error)
    reason = f"{type(error).__name__} in the worker, whose log has more"
    return Message(FailedMessage(kind, reason), message_id)
