"""The short form of a request for anything but a VM. The journal keeps those in it."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from moorage.model.errors import InvalidInputError
from moorage.model.inventory.cluster import DEFAULT_NAMESPACE, NO_NEEDS, Needs
from moorage.model.request import Request
from moorage.wire import limits
from moorage.wire.fields import (
    Few,
    Json,
    Label,
    Text,
    validated,
    without_empty,
)
from moorage.wire.objects.common import Quantities, Words
from moorage.wire.objects.selectors import (
    NodeSelectorTerm,
    Toleration,
    dump_each,
    dump_term,
    terms_of,
    tolerations_of,
)
from moorage.wire.quantity import amounts_of, dump_amounts
from moorage.wire.requests.common import (
    Notes,
    Offering,
    RequestOptions,
    Strict,
    misspellings,
    notes_with,
    options_of,
)


class RequestNeeds(Strict):
    namespace: Label | None = None
    name: Label | None = Field(None, description="The request's `instance` if absent.")
    uid: Label | None = None
    labels: Words | None = None
    requests: Quantities | None = Field(None, max_length=limits.SHORT_LIST_LENGTH)
    node_selector: Words | None = Field(None, max_length=limits.SHORT_LIST_LENGTH)
    node_affinity: Few[NodeSelectorTerm] | None = Field(None, description="One term must hold.")
    tolerations: Few[Toleration] | None = None
    machine_class: Label | None = None
    unsupported: Few[Text] | None = Field(None, description="Any entry makes it a refusal.")

    def value(self, instance: str) -> Needs:
        affinity = None if self.node_affinity is None else terms_of(self.node_affinity)
        requirements = [one for term in affinity or () for part in term for one in part]
        if len(requirements) > limits.SHORT_LIST_LENGTH:
            text = f"has more than {limits.SHORT_LIST_LENGTH:,} expressions"
            raise InvalidInputError(text, "needs", "node_affinity")
        return Needs(
            namespace=self.namespace or DEFAULT_NAMESPACE,
            name=self.name or instance,
            uid=self.uid or "",
            labels=self.labels or {},
            requests=amounts_of(self.requests or {}),
            selector=self.node_selector or {},
            affinity=affinity,
            tolerations=tolerations_of(self.tolerations or ()),
            machine_class=self.machine_class or "",
            unsupported=tuple(self.unsupported or ()),
        )


class Addressed(Strict):
    """What each of these domains' formats has."""

    pipeline: Label | None = None
    options: RequestOptions | None = None


class DomainRequest(Addressed, Offering):
    """Cinder and Manila give hosts, and pods and machines their needs."""

    domain: Literal["cinder", "manila", "pods", "machines"]
    instance: Label = Field(description="What its history is kept under.")
    project: Label | None = None
    request_id: Label | None = None
    needs: RequestNeeds | None = None
    notes: Notes | None = Field(None, description="Repeated in the decision's warnings.")


def read_domain_request(fields: Json) -> Request:
    body = validated(DomainRequest, fields)
    needs, (hosts, weights) = NO_NEEDS, body.offer()
    if body.domain in {"pods", "machines"}:
        if hosts or weights:
            raise InvalidInputError(
                "cannot be given, as every node or pool is a candidate", "hosts"
            )
        if not body.instance:
            raise InvalidInputError("must not be empty", "instance")
        needs = (body.needs or RequestNeeds()).value(body.instance)
    return Request(
        instance=body.instance,
        project=body.project or "",
        request_id=body.request_id or "",
        hosts=hosts,
        weights=weights,
        pipeline=body.pipeline or "",
        # The hosts are the candidates, and not a limit on them as for Nova.
        options=replace(options_of(body.options), limit_to_request=False),
        domain=body.domain,
        needs=needs,
        notes=notes_with(
            body.notes,
            *misspellings(fields, DomainRequest),
            *misspellings(fields.get("needs"), RequestNeeds, "needs."),
            *misspellings(fields.get("options"), RequestOptions, "options."),
        ),
    )


def via_short_form(fields: Json, **short: object) -> Request:
    """The longer formats go through the short form, so that their requests always read back."""
    shared = {name: fields.get(name) for name in ("domain", *Addressed.model_fields)}
    return read_domain_request(shared | short)


def dump_needs(needs: Needs) -> Json:
    dumped = without_empty(
        namespace=needs.namespace,
        name=needs.name,
        uid=needs.uid,
        labels=dict(needs.labels),
        requests=dump_amounts(needs.requests),
        node_selector=dict(needs.selector),
        tolerations=dump_each(needs.tolerations),
        machine_class=needs.machine_class,
        unsupported=list(needs.unsupported),
    )
    if needs.affinity is not None:
        dumped["node_affinity"] = list(map(dump_term, needs.affinity))
    return dumped
