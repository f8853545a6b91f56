"""The names of things that have no object of their own. They are kept as Knowledge."""

from collections.abc import Mapping

from moorage.model.inventory.knowledge import Knowledge

PROJECT_NAMES = "project-names"
UNPLACED_SERVERS = "unplaced-server-names"
MAX_UNPLACED = 1_000  # They are one entry in the journal.


def names_as_knowledge(knowledge: str, names: Mapping[str, str]) -> Knowledge:
    records = [{"id": key, "name": name} for key, name in sorted(names.items())]
    return Knowledge(knowledge, records, len(records), "True")


def names_in(knowledge: Knowledge) -> dict[str, str]:
    """By id. A record of another form is left out, as a missing name does no harm."""
    return {
        str(one["id"]): str(one["name"])
        for one in knowledge.records
        if one.get("id") and one.get("name")
    }
