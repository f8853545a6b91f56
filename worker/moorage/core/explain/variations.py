"""Builds requests that differ from a refused one in a single respect."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from moorage.core.explain.trial import Trial
from moorage.engine.arrays import Mask
from moorage.engine.filters.capacity import HasEnoughCapacity
from moorage.engine.filters.nodes import NodeCapacity, room_for
from moorage.engine.filters.selection import Taints
from moorage.engine.state import State
from moorage.engine.step import Filter
from moorage.model.decision import Check
from moorage.model.inventory.cluster import Needs, amounts_text
from moorage.model.inventory.flavor import Flavor, demand_of, is_constraint, is_override
from moorage.model.inventory.flavor_group import largest_first
from moorage.model.inventory.selectors import Toleration, untolerated
from moorage.model.request import Request
from moorage.model.resources import MIB
from moorage.model.text import list_text, size_text

MAX_OF_A_KIND = 100


class Variation(NamedTuple):
    kind: str
    text: str  # An imperative clause, in lower case.
    request: Request


def other_zones(state: State, request: Request) -> Iterator[Variation]:
    zones = sorted(state.fleet.facets.values("zone")) if request.zone else []
    for zone in zones[:MAX_OF_A_KIND]:
        if zone != request.zone:
            yield Variation("zone", f"use zone {zone}", replace(request, zone=zone))


def fewer_constraints(request: Request) -> Iterator[Variation]:
    def dropping(what: str, looser: Request) -> Variation:
        return Variation("constraint", f"drop {what}", looser)

    specs = request.flavor.extra_specs
    for key in sorted(specs)[:MAX_OF_A_KIND]:
        if is_constraint(key):  # Dropping the hardware version would only evade the quota.
            flavor = replace(request.flavor, extra_specs={k: specs[k] for k in specs if k != key})
            yield dropping(f"the extra spec {key}={specs[key]}", replace(request, flavor=flavor))
    if request.group and request.policy in {Check.AFFINITY, Check.ANTI_AFFINITY}:
        group = replace(request.group, policy=f"soft-{request.policy}")
        text = f"make the group's policy {group.policy}"
        yield Variation("constraint", text, replace(request, group=group))
    if request.ignore_hosts:
        yield dropping("ignore_hosts", replace(request, ignore_hosts=()))
    if request.force_hosts or request.forced is not None:
        yield dropping("the forced hosts", replace(request, force_hosts=(), forced=None))
    if request.destination:
        yield dropping("the requested destination", replace(request, destination=None))
    if request.image_hypervisor_type not in {"", "kvm"}:
        yield Variation(
            "constraint", "use an image for KVM", replace(request, image_hypervisor_type="kvm")
        )
    for what, needs in _fewer_needs(request.needs):
        yield dropping(what, replace(request, needs=needs))


def _fewer_needs(needs: Needs) -> Iterator[tuple[str, Needs]]:
    for key, value in sorted(needs.selector.items())[:MAX_OF_A_KIND]:
        rest = {other: text for other, text in needs.selector.items() if other != key}
        yield f"the selector {key}={value}", replace(needs, selector=rest)
    if needs.affinity is not None:
        yield "the required node affinity", replace(needs, affinity=None)
    if needs.unsupported:
        yield " and ".join(needs.unsupported), replace(needs, unsupported=())


def nearest_needs(trial: Trial) -> Iterator[Variation]:
    """Suggest tolerating a taint or lowering requests, where only that rules a node or pool out."""
    run, needs = trial.run, trial.run.request.needs
    for step, _ in trial.verdicts:
        hosts = stopped_only_by(trial, step)
        if isinstance(step, Taints) and hosts.any():
            member = run.candidates.table.members[run.candidates.names[hosts.argmax()]]
            taints = untolerated(member.taints, needs.tolerations)
            more = (Toleration(key, "Equal", value, effect) for key, value, effect in taints)
            looser = replace(needs, tolerations=(*needs.tolerations, *more))
            text = f"tolerate the taint {list_text(list(map(str, taints)))}"
            yield Variation("constraint", text, replace(run.request, needs=looser))
        elif isinstance(step, NodeCapacity) and hosts.any():
            asked = {name: amount for name, amount in needs.requests.items() if amount}
            room = {name: np.clip(room_for(run, name)[0, hosts], 0, asked[name]) for name in asked}
            best = np.prod([room[name] / asked[name] for name in asked], axis=0).argmax()
            less = {name: int(row[best]) for name, row in room.items() if row[best] < asked[name]}
            if less and all(less.values()):
                looser = replace(needs, requests={**needs.requests, **less})
                text = f"request only {amounts_text(less, up=False)}"
                yield Variation("size", text, replace(run.request, needs=looser))


def smaller_flavors(state: State, request: Request) -> Iterator[Variation]:
    """The smaller flavors with the same other demands, by descending memory and then vCPUs."""
    size = request.demand.size
    alike = [
        flavor
        for flavor in state.flavors.values()
        if size.covers(flavor.size)
        and flavor.size != size
        and demand_of(flavor)._replace(size=size) == request.demand
    ]
    alike.sort(key=largest_first)
    for flavor in alike[:MAX_OF_A_KIND]:
        text = f"use {flavor.name} ({size_text(flavor.size)}), the largest such flavor that fits"
        yield Variation("flavor", text, replace(request, flavor=flavor))


def smaller_size(trial: Trial) -> Iterator[Variation]:
    """Shrink the request to the largest size that fits a host that only lacks capacity."""
    run = trial.run
    for step, _ in trial.verdicts:
        if isinstance(step, HasEnoughCapacity) and (hosts := stopped_only_by(trial, step)).any():
            size, specs = run.request.demand.size, run.request.flavor.extra_specs
            room = run.free(step.view(run))[:, hosts]
            cpu = np.clip(room[0], 0, int(size.cpu))
            memory = np.clip(room[1] // MIB, 0, size.memory // MIB)
            best = (cpu * memory.astype(np.float64)).argmax()
            if cpu[best] and memory[best]:
                kept = {key: text for key, text in specs.items() if not is_override(key)}
                smaller = Flavor("", int(cpu[best]), int(memory[best]), kept)
                text = f"shrink it to {size_text(smaller.size, up=False)}"
                yield Variation("size", text, replace(run.request, flavor=smaller))


def stopped_only_by(trial: Trial, only: Filter) -> Mask:
    hosts = trial.offered
    for step, keeps in trial.verdicts:
        hosts = hosts & (~keeps if step is only else keeps)
    return hosts
