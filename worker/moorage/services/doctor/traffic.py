"""Judges what Nova has sent lately, as `GET /api/v1/nova` sums it up."""

from collections.abc import Iterator

from moorage.model.text import count_text, duration_text, list_text
from moorage.services.doctor.finding import Finding, Level
from moorage.wire.fields import Json

MAX_CLOCK_SECONDS = 3
CLOCK_ADVICE = "Synchronise the clocks of Nova's hosts and of Moorage's database."
_BUILD_SECONDS = 600  # A server that was placed this long ago should have landed or failed.


def check_traffic(evidence: Json) -> Iterator[Finding]:
    recent = evidence["recent"]
    if not recent["requests"]:
        advice = "Boot a server in mode shadow, and run this again."
        yield Finding("requests", Level.SKIPPED, "Nova has sent no request lately.", advice)
    else:
        yield from _requests(recent, has_scopes=bool(evidence["host_selector"]))
    yield _notifications(recent, evidence["now"])


def _requests(recent: Json, *, has_scopes: bool) -> Iterator[Finding]:
    requests = count_text(recent["requests"], "recent request")
    if recent["unvetted"]:
        yield Finding(
            "requests",
            Level.WARNING,
            f"{recent['unvetted']:,} of {requests} lack the mark `vetted`, so an inventory that "
            "is seconds old can fail them.",
            "Upgrade the shim, or set hook_vetted for the hook.",
        )
    else:
        yield Finding("requests", Level.OK, f"Nova vetted all of {requests}.")
    if limit := recent["limit_reached"]:
        text = f"Placement stopped at {limit:,} candidates, which may all be reserved."
        advice = "Raise [scheduler] max_placement_results in nova.conf."
        yield Finding("requests", Level.PROBLEM, text, advice)
    if recent["unknown_hosts"] and not has_scopes:
        text = f"Nova offered {list_text(recent['unknown_hosts'], 5)}, which the inventory lacks."
        advice = "Unless they are bare metal or VMware, add them under exactly these names."
        yield Finding("host names", Level.WARNING, text, advice)
    delay = recent["shortest_delay_seconds"]
    if delay is not None and abs(delay) > MAX_CLOCK_SECONDS:
        side = "behind, or its requests are that late" if delay > 0 else "ahead"
        text = f"nova-scheduler's clock is {duration_text(abs(delay))} {side}."
        yield Finding("clocks", Level.PROBLEM, text, CLOCK_ADVICE)


def _notifications(recent: Json, now: float) -> Finding:
    last = recent["last_notification_at"]
    unanswered = [at for at in recent["placed_at"] if at > (last or 0)]
    if last is not None and all(now - at < _BUILD_SECONDS for at in unanswered):
        text = f"The last one came {duration_text(max(now - last, 0))} ago."
        return Finding("notifications", Level.OK, text)
    if not unanswered:
        text = "No server was placed lately, so none was due."
        return Finding("notifications", Level.SKIPPED, text, "Boot a server, and run this again.")
    return Finding(
        "notifications",
        Level.WARNING,
        f"None has come in the {duration_text(max(now - unanswered[0], 0))} since a placement.",
        "Set the workers' notifications_url to each cell's RabbitMQ, and switch on Nova's "
        "versioned notifications.",
    )
