"""Surviving AMQP properties that the client library cannot decode.

pamqp raises on a message id that is not UTF-8, or on a timestamp in nanoseconds, and aiormq
then drops the connection. The broker would deliver that message first on every new one, so a
single careless producer could stop a scope for good. pamqp has no hook for this, so
Moorage's own processes patch it. A program that uses `moorage.client` keeps pamqp as it is.
"""

import struct

from pamqp.commands import Basic

GARBLED = "x-moorage-garbled"
_NEEDED = ("headers", "correlation_id", "reply_to", "message_id")
_strict_unmarshal = Basic.Properties.unmarshal


def _lenient_unmarshal(self: Basic.Properties, flags: int, data: bytes) -> None:
    try:
        _strict_unmarshal(self, flags, data)
    except (ValueError, OverflowError, OSError, RecursionError, struct.error):
        if any(flags & self.flags[name] and getattr(self, name) is None for name in _NEEDED):
            self.headers = {GARBLED: True}


def tolerate_garbled_properties() -> None:
    Basic.Properties.unmarshal = _lenient_unmarshal  # type: ignore[method-assign, assignment]
