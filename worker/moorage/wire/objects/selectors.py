"""Taints, tolerations and selectors, as Kubernetes and IronCore write them."""

from collections.abc import Iterable

from pydantic import Field

from moorage.model.inventory import selectors as model
from moorage.wire.fields import Items, Json, Label, without_empty
from moorage.wire.objects.common import Part, Word, Words


class Taint(Part):
    key: Label = ""
    value: Label = ""
    effect: Label = ""


class Toleration(Part):
    key: str = ""
    operator: str = ""
    value: Word = ""
    effect: str = ""


class Requirement(Part):
    key: str = ""
    operator: str = ""
    values: Items[Word] = ()


class NodeSelectorTerm(Part):
    match_expressions: Items[Requirement] = ()
    match_fields: Items[Requirement] = ()


class LabelSelector(Part):
    match_labels: Words = Field(default_factory=dict)
    match_expressions: Items[Requirement] = ()

    def requirements(self) -> tuple[model.Requirement, ...]:
        return model.equal_to(self.match_labels) + _requirements(self.match_expressions)


def taints_of(taints: Iterable[Taint]) -> tuple[model.Taint, ...]:
    return tuple(model.Taint(one.key, one.value, one.effect) for one in taints)


def tolerations_of(tolerations: Iterable[Toleration]) -> tuple[model.Toleration, ...]:
    return tuple(
        model.Toleration(one.key, one.operator or "Equal", one.value, one.effect)
        for one in tolerations
    )


def terms_of(terms: Iterable[NodeSelectorTerm]) -> tuple[model.Term, ...]:
    return tuple(
        model.Term(_requirements(one.match_expressions), _requirements(one.match_fields))
        for one in terms
    )


def _requirements(written: Iterable[Requirement]) -> tuple[model.Requirement, ...]:
    return tuple(model.Requirement(one.key, one.operator, one.values) for one in written)


def dump_each(items: Iterable[model.Taint | model.Toleration]) -> list[Json]:
    return [without_empty(**one._asdict()) for one in items]


def dump_requirements(requirements: Iterable[model.Requirement]) -> list[Json]:
    return [
        without_empty(key=key, operator=operator, values=list(values))
        for key, operator, values in requirements
    ]


def dump_term(term: model.Term) -> Json:
    labels, fields = map(dump_requirements, term)
    return without_empty(matchExpressions=labels, matchFields=fields)
