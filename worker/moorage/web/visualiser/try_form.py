"""From the fields of the form that tries a request to that request. Errors use its labels."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

from pydantic import BaseModel, Field

from moorage.core.moves.occupants import Occupants, group_named
from moorage.engine.names import project_id
from moorage.engine.state import State
from moorage.model.analysis.moves import Question
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.flavor import Flavor
from moorage.model.request import INTERNAL, Intent, Options, Request, ServerGroup
from moorage.model.text import unknown_text
from moorage.reservations.running import location
from moorage.web.visualiser.queries import Word
from moorage.wire import limits
from moorage.wire.inbound import read_request
from moorage.wire.requests.short import POLICIES, dump_request

INTENTS = [intent.value for intent in Intent if intent not in INTERNAL]
_KEEPS_SIZE = {Intent.LIVE_MIGRATION, Intent.EVACUATE}
_NEW_VM = "a new VM"
_LABELS = {"flavor": "Flavor and traits", "group": "Server group"}


class Form(BaseModel):
    """Every field is text, so that an error can be shown beside what was typed."""

    flavor: Word = ""
    vcpus: Word = ""
    memory_gib: Word = ""
    zone: Word = ""
    project: Word = ""
    traits: str = Field("", max_length=limits.TEXT_LENGTH)
    intent: Word = ""
    pipeline: Word = ""
    instance: Word = ""
    group: Word = ""
    policy: Word = ""
    host: Word = ""


def request_of(
    state: State, form: Form, instance: str, earlier: Mapping[str, Request]
) -> tuple[Request, tuple[str, ...]]:
    """The request, and what it assumes. `instance` is the id of the VM that the form names."""
    usual = Intent.LIVE_MIGRATION if instance else Intent.CREATE
    intent = Intent(_choice("Intent", form.intent or usual, INTENTS))
    flavor = _flavor(state, form)
    if instance:
        request, notes = _existing(state, form, instance, intent, earlier)
        if flavor and intent in _KEEPS_SIZE:
            text = "keeps its size when it moves. Leave the flavor and size empty, or try a resize."
            raise InvalidInputError(f"{form.instance} {text}")
    elif flavor:
        request, notes = Request(instance=_NEW_VM, flavor=flavor, intent=intent), ()
    else:
        raise InvalidInputError("Choose a flavor, give vCPUs and memory, or name an existing VM.")
    flavor = flavor or request.flavor
    group, guess = _group(state, form) if form.group or form.policy else (request.group, ())
    request = replace(
        request,
        flavor=replace(flavor, extra_specs={**flavor.extra_specs, **_traits(form.traits)}),
        zone=form.zone or request.zone,
        project=project_id(state, form.project) if form.project else request.project,
        pipeline=form.pipeline or request.pipeline,
        group=group,
    )
    try:
        return read_request(dump_request(request)), (*notes, *guess)
    except InvalidInputError as invalid:
        problem = invalid.problems[0]
        field = str(problem.path[0]) if problem.path else "the form"
        raise InvalidInputError(problem.message, _LABELS.get(field, field.capitalize())) from None


def _existing(
    state: State, form: Form, instance: str, intent: Intent, earlier: Mapping[str, Request]
) -> tuple[Request, tuple[str, ...]]:
    """The request that Nova would make for the VM as it is. A drain uses the same."""
    host = location(state, instance)
    occupants = Occupants(state, Question(lost=intent == Intent.EVACUATE), earlier)
    there = occupants.on([host]) if host in state.hosts else ()
    if (found := next((one for one in there if one.request.instance == instance), None)) is None:
        text = f"no host runs '{form.instance}'. Leave the field empty to try a new VM."
        raise InvalidInputError(text, "Existing VM")
    request = replace(found.request, intent=intent, options=Options())
    if intent in _KEEPS_SIZE:
        request = replace(request, ignore_hosts=(host,))
    return request, (*found.assumptions, *filter(None, [found.obstacle]))


def _flavor(state: State, form: Form) -> Flavor | None:
    if form.flavor and (form.vcpus or form.memory_gib):
        raise InvalidInputError("Give a flavor, or vCPUs and memory, but not both.")
    if form.flavor:
        return state.flavors[_choice("Flavor", form.flavor, list(state.flavors))]
    if not (form.vcpus or form.memory_gib):
        return None
    vcpus = _amount("vCPUs", form.vcpus, limits.VCPUS)
    if not vcpus.is_integer():
        raise InvalidInputError(f"must be a whole number, not '{form.vcpus}'", "vCPUs")
    gib = _amount("Memory in GiB", form.memory_gib, limits.MEMORY_MB // 1024)
    return Flavor("", int(vcpus), math.ceil(gib * 1024))


def _group(state: State, form: Form) -> tuple[ServerGroup, tuple[str, ...]]:
    if not form.group:
        raise InvalidInputError("is needed for a group policy", "Server group")
    group, guess = group_named(state, form.group)
    is_new = not (state.index.vms_in_group[group.id] or state.index.holds_in_group[group.id])
    unknown = f"No known VM is in a group with the id '{group.id}'. " * is_new
    if form.policy:
        group = replace(group, policy=_choice("Group policy", form.policy, list(POLICIES)))
        return group, (f"{unknown}It is tried as a new, empty group.",) * is_new
    if not group.policy:
        raise InvalidInputError(f"{unknown}Choose a group policy, as this group's is unknown.")
    return group, guess


def _traits(text: str) -> dict[str, str]:
    words = re.sub(r"!\s+", "!", text.upper()).replace(",", " ").split()
    for word in words:
        if not re.fullmatch(r"!?[A-Z0-9_]+", word):
            raise InvalidInputError(f"'{word[:100]}' is no trait; try HW_CPU_X86_AVX2", "Traits")
    return {
        f"trait:{word.removeprefix('!')}": "forbidden" if word.startswith("!") else "required"
        for word in words
    }


def _amount(label: str, text: str, most: int) -> float:
    try:
        amount = float(text)
    except ValueError:
        amount = 0
    if not 0 < amount <= most:
        given = f", not '{text}'" * bool(text)
        raise InvalidInputError(f"must be a number above 0 and up to {most:,}{given}", label)
    return amount


def _choice(label: str, word: str, known: list[str]) -> str:
    if word not in known:
        raise InvalidInputError(unknown_text(label.lower(), word, known))
    return word
