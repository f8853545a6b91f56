"""Hosts that a source has just stopped listing. They are kept as a Knowledge object."""

from moorage.model.inventory.knowledge import Knowledge

ABSENT_HOSTS = "absent-hosts"


def read_absences(knowledge: Knowledge | None) -> dict[str, float]:
    """For each host, until when its reservations and VM records are kept."""
    records = knowledge.records if knowledge else ()
    return {
        one["host"]: one["until"]
        for one in records
        if isinstance(one.get("host"), str) and isinstance(one.get("until"), int | float)
    }


def as_knowledge(absences: dict[str, float]) -> Knowledge:
    records = [{"host": host, "until": until} for host, until in sorted(absences.items())]
    return Knowledge(ABSENT_HOSTS, records, len(records), "True")
