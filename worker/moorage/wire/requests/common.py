"""The parts that Nova's body and the short form have in common."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from moorage.model.demand.keys import kept_hints, kept_properties, kept_specs
from moorage.model.demand.profile import Hints, Image
from moorage.model.errors import InvalidInputError
from moorage.model.inventory.flavor import Flavor
from moorage.model.request import Destination, Intent, Options
from moorage.model.text import nearest
from moorage.wire import limits
from moorage.wire.fields import (
    WHOLE,
    Count,
    ExtraSpecs,
    Few,
    Json,
    Label,
    Many,
    MemoryMb,
    Name,
    Number,
    Text,
    Vcpus,
    Weights,
)

DEFAULT_OPTIONS = Options()
# Nova's check type for a live migration is not the intent's own name.
INTENTS = {intent.value: intent for intent in Intent} | {"live_migrate": Intent.LIVE_MIGRATION}

_IGNORED_FIELD = "Ignored unknown field"
_MAX_MISSPELLINGS = 10  # In each of up to five parts of a request.
# A stored request has our warnings among its notes, and must still be readable.
_MAX_STORED_NOTES = limits.SHORT_LIST_LENGTH + 5 * _MAX_MISSPELLINGS
Notes = Annotated[list[Text], Field(max_length=_MAX_STORED_NOTES, fail_fast=True)]


class Strict(BaseModel):
    """A wrongly typed field is an error, an unknown one is ignored, and null reads as absent."""

    model_config = ConfigDict(strict=True, defer_build=True)


class RequestFlavor(Strict):
    name: Label | None = None
    vcpus: Vcpus
    memory_mb: MemoryMb
    extra_specs: ExtraSpecs | None = None
    root_gb: Count | None = None
    ephemeral_gb: Count | None = None
    swap: Count | None = Field(None, description="In MiB.")

    def value(self) -> Flavor:
        return self._value

    @cached_property  # The quick reader gives all requests for a flavor the same instance.
    def _value(self) -> Flavor:
        specs = kept_specs(self.extra_specs) if self.extra_specs else {}
        disks = self.root_gb or 0, self.ephemeral_gb or 0, self.swap or 0
        return Flavor(self.name or "", self.vcpus, self.memory_mb, specs, *disks)


class RequestDestination(Strict):
    host: Label | None = None
    aggregates: Few[Text] | None = Field(
        None, description="Each entry must hold; commas inside one separate alternatives."
    )
    forbidden_aggregates: Few[Text] | None = None

    def value(self) -> Destination:
        aggregates = tuple(
            tuple(uuid.strip() for uuid in entry.split(",")) for entry in self.aggregates or ()
        )
        if sum(map(len, aggregates)) > limits.SHORT_LIST_LENGTH:
            raise InvalidInputError(f"more than {limits.SHORT_LIST_LENGTH:,} aggregates are named")
        forbidden = tuple(uuid.strip() for uuid in self.forbidden_aggregates or ())
        return Destination(self.host or "", aggregates, forbidden)


class RequestOptions(Strict):
    read_only: bool | None = Field(None, description="Change nothing.")
    assume_empty_hosts: bool | None = Field(None, description="Ignore running VMs; holds nothing.")
    lock_reservations: bool | None = Field(None, description="Keep out of the project's own slots.")
    ignored_reservation_types: Few[Label] | None = Field(None, description="Holds nothing.")
    max_candidates: Annotated[int, Field(ge=-(2**31), lt=2**31), WHOLE] | None = Field(
        None, description="When above 0, answer with at most this many hosts."
    )
    limit_to_request: bool | None = Field(None, description="Answer only with listed hosts.")
    honour_forced: bool | None = Field(None, description="Let a forced host bypass the pipeline.")
    detail: bool | None = Field(None, description="Add scores, removed_by and activations.")
    skip_history: bool | None = Field(None, description="Keep it out of the VM's history.")
    skip_inflight: bool | None = Field(None, description="Create, replace and remove no hold.")
    skip_committed_resource_tracking: bool | None = Field(
        None, description="Do not enter the VM into a slot."
    )
    shadow: bool | None = Field(None, description="Decide and record, but hold nothing.")
    vetted: bool | None = Field(
        None, description="Nova has just checked `hosts`. Refuse them only for what it cannot know."
    )


class Offering(Strict):
    """The hosts of a short request."""

    hosts: Many[Name] | None = Field(None, description="Hosts that the caller has vetted.")
    weights: Weights | None = Field(None, description="One for each of `hosts`; 0 if absent.")
    weights_in_order: Many[Number] | None = Field(
        None, description="In place of `weights`: a list, in the order of `hosts`."
    )

    def offer(self) -> tuple[tuple[str, ...], Mapping[str, float]]:
        """The hosts without repeats, and the weights."""
        hosts, listed = self.hosts or (), self.weights_in_order
        if listed is None:
            weights = dict.fromkeys(hosts, 0.0)
            return tuple(weights), weights if self.weights is None else self.weights
        if self.weights is not None or len(listed) != len(hosts):
            text = "must have one entry for each of `hosts`, and stand without `weights`"
            raise InvalidInputError(text, "weights_in_order")
        weights = dict(zip(hosts, listed, strict=True))
        return tuple(weights), weights


def dump_offer(hosts: tuple[str, ...], weights: Mapping[str, float]) -> Json:
    """Writes each host name once, unless `hosts` and `weights` name different hosts."""
    if len(weights) == len(hosts):
        listed = list(weights.values() if tuple(weights) == hosts else map(weights.get, hosts))
        if None not in listed:
            return {"hosts": list(hosts), "weights_in_order": listed} if hosts else {}
    return {"hosts": list(hosts), "weights": weights}


def image_of(image_id: str | None, disk_format: str | None, properties: Json) -> Image:
    kept = kept_properties(properties)
    if len(kept) > limits.SHORT_LIST_LENGTH or any(
        max(map(len, p)) > limits.TEXT_LENGTH for p in kept
    ):
        raise InvalidInputError("has too many properties, or one that is too long", "image")
    return Image(image_id or "", disk_format or "", kept)


def hints_of(hints: Json | None) -> Hints:
    kept = kept_hints(hints) if hints else ()
    if len(kept) + sum(len(vms) for _, vms in kept) > limits.SHORT_LIST_LENGTH:
        text = f"has more than {limits.SHORT_LIST_LENGTH:,} hints and VMs"
        raise InvalidInputError(text, "scheduler_hints")
    return kept


def options_of(options: RequestOptions | None) -> Options:
    if options is None:
        return DEFAULT_OPTIONS
    given = {name: getattr(options, name) for name in options.model_fields_set}
    given["ignored_reservation_types"] = tuple(options.ignored_reservation_types or ())
    return Options(**{name: value for name, value in given.items() if value is not None})


def near_misses(fields: Any, model: type[BaseModel]) -> list[tuple[str, str]]:
    """Unknown keys, each with the known one that it resembles."""
    known = model.__pydantic_fields__  # As model_fields, without its slow descriptor.
    if not isinstance(fields, dict) or fields.keys() <= known.keys():
        return []
    unknown = [key for key in fields if key not in known and len(key) < 100]
    return [
        (key, match)
        for key in unknown[:_MAX_MISSPELLINGS]
        if (match := nearest(key, known, cutoff=0.75))
    ]


def misspellings(fields: Any, model: type[BaseModel], prefix: str = "") -> Iterable[str]:
    """Unknown fields are ignored, but a near miss such as `zome` is worth a warning."""
    if fields is None or not (misses := near_misses(fields, model)):
        return ()
    return [f"{_IGNORED_FIELD} '{prefix}{key}'; did you mean '{one}'?" for key, one in misses]


def notes_with(notes: list[str] | None, *warnings: str) -> tuple[str, ...]:
    """The caller's notes and then our warnings, which do not count towards the caller's limit."""
    if not notes:
        return warnings
    if sum(not note.startswith(_IGNORED_FIELD) for note in notes) > limits.SHORT_LIST_LENGTH:
        raise InvalidInputError(f"has more than {limits.SHORT_LIST_LENGTH:,} entries", "notes")
    return (*notes, *warnings)[:_MAX_STORED_NOTES]
