"""The names of exchanges, queues and routing keys."""

from typing import Literal

IN = "moorage.in"
RESULTS = "moorage.results"
DEAD = "moorage.dead"
PROBES = "moorage.probes"
BY_HEADER = "by"  # Who sent the message, if a person did.
DEAD_LETTERS = 10_000
SUBSCRIBER_MESSAGES = 10_000

Lane = Literal["request", "event", "query"]
_QUEUES: dict[Lane, str] = {"request": "requests", "event": "events", "query": "queries"}
LANES = tuple(_QUEUES)


def routing_key(lane: Lane, scope: str) -> str:
    return f"{lane}.{scope}"


def queue_name(lane: Lane, scope: str) -> str:
    return f"moorage.{scope}.{_QUEUES[lane]}"


def follower_queue(scope: str, role: str, suffix: str) -> str:
    return f"moorage.{scope}.follower.{role}.{suffix}"


def copies_queue(scope: str) -> str:
    return f"moorage.{scope}.copies"


def matches(pattern: str, topic: str) -> bool:
    """AMQP's topic matching: `*` is one word, and `#` any number of them."""
    words = topic.split(".")
    reached = {0}
    for part in pattern.split("."):
        if part == "#":
            reached = set(range(min(reached, default=len(words) + 1), len(words) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(words) and part in {"*", words[at]}}
    return len(words) in reached
