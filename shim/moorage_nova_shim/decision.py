"""Moorage's reply, reduced to what Nova can use."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from moorage_nova_shim.errors import NoDecisionError


@dataclass(frozen=True)
class Decision:
    outcome: Literal["placed", "passed", "no_host"]
    hosts: list[str]
    explanation: str
    warnings: list[str]


def read_decision(reply: bytes, offered: Collection[str]) -> Decision:
    """Parse a reply. Raises NoDecisionError unless it places, passes or refuses the server."""
    try:
        fields = json.loads(reply)
        outcome = fields["outcome"]
        hosts = [host for host in fields.get("hosts") or () if host in offered]
        warnings = [str(warning) for warning in fields.get("warnings") or ()]
    except (ValueError, TypeError, KeyError):
        raise NoDecisionError("the reply is not a decision") from None
    explanation = str(fields.get("explanation", ""))
    if outcome not in ("placed", "passed", "no_host"):
        raise NoDecisionError(f"the request was answered {outcome}: {explanation}")
    if outcome == "placed" and not hosts:
        raise NoDecisionError("the reply names none of the hosts that Nova offered")
    return Decision(outcome, hosts, explanation, warnings)
