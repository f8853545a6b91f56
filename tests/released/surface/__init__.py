"""The public surface of the installed Moorage, as facts that a later release can be held to.

A surface maps each section to its names, and each name to a list of facts. A later release may
add names and facts. A fact that starts with "requires" is a demand on the user, so a later release
may drop it and must not add it.
"""

from ast import literal_eval

from tests.released.surface import declared, python, served


def describe(release, python_names, scratch):
    return {
        "python": python.describe_names(python_names),
        "run": python.describe_run(release, scratch),
        "commands": declared.commands(),
        "settings": declared.settings(),
        "steps": declared.steps(),
        "messages": declared.messages(),
        "channels": declared.channels(),
        "chart": declared.chart(),
        "shim": declared.shim(),
        **served.describe(release, scratch),
    }


def breaks(released, today):
    """What a user of one released section can no longer rely on."""
    found = []
    for name, facts in released.items():
        if name not in today:
            found.append(f"{name} is gone")
            continue
        old, new = set(facts), set(today[name])
        lost = (fact for fact in old - new if not any(_has_grown(fact, one) for one in new))
        found += [f"{name} lost: {fact}" for fact in lost if not fact.startswith("requires")]
        found += [f"{name} now {fact}" for fact in new - old if fact.startswith("requires")]
    return sorted(found)


def _has_grown(old, new):
    """Whether both facts give an object's default, which has only gained fields."""

    def includes(part, whole):
        if isinstance(part, dict) and isinstance(whole, dict):
            return all(key in whole and includes(part[key], whole[key]) for key in part)
        return part == whole

    if not all(fact.startswith("defaults to {'") for fact in (old, new)):
        return False
    return includes(*(literal_eval(fact.removeprefix("defaults to ")) for fact in (old, new)))
