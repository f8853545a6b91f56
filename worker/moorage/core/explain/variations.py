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
from moorage.engine.resource_check import FITS, LACKING
from moorage.engine.state import State
from moorage.engine.step import Filter
from moorage.model.decision import Check
from moorage.model.demand.demand import Demand, ResourceRequest, demand_of
from moorage.model.demand.keys import Use, use_of
from moorage.model.inventory.cluster import Needs, amounts_text
from moorage.model.inventory.flavor import is_override
from moorage.model.inventory.flavor_group import largest_first
from moorage.model.inventory.provider import (
    CPU_CLASSES,
    DISK_GB,
    MEMORY_MB,
    PCPU,
    SIZE_CLASSES,
    VCPU,
)
from moorage.model.inventory.selectors import Toleration, untolerated
from moorage.model.reason import Reason
from moorage.model.request import Intent, Request
from moorage.model.resources import MIB, NOTHING
from moorage.model.text import list_text, resource_text, size_text

MAX_OF_A_KIND = 100
MOVES = frozenset({Intent.LIVE_MIGRATION, Intent.EVACUATE, Intent.RESIZE})
_SETTLED = ("zone", "group", "hints", "is_bfv")  # At a VM's creation.
_IMAGE = ("image", "image_hypervisor_type")
# What no request for a VM that exists can change.
_FIXED = {
    Intent.LIVE_MIGRATION: (*_SETTLED, *_IMAGE, "flavor"),
    Intent.EVACUATE: (*_SETTLED, *_IMAGE, "flavor"),
    Intent.RESIZE: (*_SETTLED, *_IMAGE),
    Intent.REBUILD: (*_SETTLED, "flavor", "force_hosts", "forced", "destination"),
}
_BY_THREADS = frozenset({"threads", "cores"})


class Variation(NamedTuple):
    kind: str
    text: str  # An imperative clause, in lower case.
    request: Request


def is_possible(request: Request, changed: Request) -> bool:
    """Whether Nova lets a request with this intent differ in that way."""
    fixed = _FIXED.get(request.intent, ())
    return all(getattr(request, part) == getattr(changed, part) for part in fixed)


def hosts_to_leave(state: State, request: Request) -> set[str]:
    """Where a VM is that the request is to move. Staying there is no fix."""
    if request.intent not in MOVES:
        return set()
    known = {request.source_host, *state.hosts_running(request.instance)} - {""}
    sources = known or {*request.ignore_hosts[:1]}  # Nova lists the source first.
    # A resize may stay on its host, unless Nova has ruled that out.
    return sources & {*request.ignore_hosts} if request.intent == Intent.RESIZE else sources


def other_zones(state: State, request: Request) -> Iterator[Variation]:
    zones = sorted(state.fleet.facets.values("zone")) if request.zone else []
    for zone in zones[:MAX_OF_A_KIND]:
        if zone != request.zone:
            yield Variation("zone", f"use zone {zone}", replace(request, zone=zone))


def fewer_constraints(state: State, request: Request) -> Iterator[Variation]:
    def dropping(what: str, looser: Request) -> Variation:
        return Variation("constraint", f"drop {what}", looser)

    specs = request.flavor.extra_specs
    for key in sorted(specs)[:MAX_OF_A_KIND]:
        # Dropping the hardware version would only evade the quota.
        if use_of(key) in {Use.PLACES, Use.UNSCOPED} and not is_override(key):
            flavor = replace(request.flavor, extra_specs={k: specs[k] for k in specs if k != key})
            spec = key if use_of(key) is Use.UNSCOPED else f"{key}={specs[key]}"
            yield dropping(f"the extra spec {spec}", replace(request, flavor=flavor))
    yield from _other_images(request)
    if request.group and request.policy in {Check.AFFINITY, Check.ANTI_AFFINITY}:
        group = replace(request.group, policy=f"soft-{request.policy}")
        text = f"make the group's policy {group.policy}"
        yield Variation("constraint", text, replace(request, group=group))
    leaving = hosts_to_leave(state, request)
    if others := [host for host in request.ignore_hosts if host not in leaving]:
        kept = tuple(host for host in request.ignore_hosts if host in leaving)
        what = f"{list_text(others, 3)} from ignore_hosts" if kept else "ignore_hosts"
        yield dropping(what, replace(request, ignore_hosts=kept))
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


def _other_images(request: Request) -> Iterator[Variation]:
    properties = request.image.properties
    for key, value in properties[:MAX_OF_A_KIND]:
        image = request.image._replace(properties=tuple(p for p in properties if p[0] != key))
        text = f"use an image without {key}={value}"
        yield Variation("constraint", text, replace(request, image=image))
    if request.flavor.disk_gb and not request.is_bfv:
        yield Variation("constraint", "boot it from a volume", replace(request, is_bfv=True))
    for name, _ in request.hints:
        hints = tuple(one for one in request.hints if one[0] != name)
        yield Variation("constraint", f"drop the hint {name}", replace(request, hints=hints))


def smaller_amounts(trial: Trial) -> Iterator[Variation]:
    """Lower the one amount that a host lacks to what it has."""
    request, flavor = trial.run.request, trial.run.request.flavor
    for _, reason in shortages(trial):
        values, specs = reason.values, flavor.extra_specs
        most = max(values["free"]) if reason.code == "cells_short" else values["most"]
        resource = values.get("resource") or {"pinned": PCPU, "cpus": VCPU, "shared": VCPU}.get(
            values["what"], MEMORY_MB
        )
        less = values.get("amount", values.get("needed")) - most
        less *= len(values["guest"].cells) if "guest" in values else 1
        key = f"resources:{resource}"
        if resource in CPU_CLASSES and key not in specs:
            smaller = replace(flavor, vcpus=flavor.vcpus - less)
            amount = smaller.vcpus
        elif resource == MEMORY_MB and key not in specs:
            smaller = replace(flavor, memory_mb=flavor.memory_mb - less)
            amount = smaller.memory_mb
        elif resource == DISK_GB and key not in specs:
            smaller = replace(flavor, disk_gb=flavor.disk_gb - less)
            amount = smaller.disk_gb
        elif key in specs and resource not in SIZE_CLASSES:
            smaller, amount = replace(flavor, extra_specs={**specs, key: str(most)}), most
        else:
            continue
        changed = replace(request, flavor=replace(smaller, name="")) if amount > 0 else None
        # Settings that no longer suit the size are left out, and then it would only seem to fit.
        if changed and changed.demand.asks == request.demand.asks:
            text = f"ask for only {resource_text(resource, amount)}"
            yield Variation("size", text, changed)


def shortages(trial: Trial) -> list[tuple[str, Reason]]:
    """Hosts that only lack an amount of a class or room in their cells, the nearest first."""
    run, found = trial.run, []
    for step, _ in trial.verdicts:
        if isinstance(step, HasEnoughCapacity) and run.world.has_described_hosts:
            check, hosts = step.resources(run), stopped_only_by(trial, step)
            distances = check.distances(hosts)
            near = hosts & (distances != FITS) & (distances != LACKING)
            for host in run.candidates.names_of(near)[:MAX_OF_A_KIND]:
                reason = check.reasons(host)[0]
                if reason.code == "class_short":
                    found.append((-reason.values["most"], host, reason))
                elif reason.code == "cells_short" and reason.values["what"] not in _BY_THREADS:
                    found.append((-max(reason.values["free"]), host, reason))
    return [(host, reason) for _, host, reason in sorted(found)]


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
        and _but_size(demand_of(flavor, request.image.properties)) == _but_size(request.demand)
    ]
    alike.sort(key=largest_first)
    for flavor in alike[:MAX_OF_A_KIND]:
        text = f"use {flavor.name} ({size_text(flavor.size)}), the largest such flavor that fits"
        yield Variation("flavor", text, replace(request, flavor=flavor))


def _but_size(demand: Demand) -> object:
    wanted = demand.resources
    named = {*wanted.provider_keys, *wanted.topology_keys} - {DISK_GB}
    return demand._replace(size=NOTHING, resources=ResourceRequest(())), named, wanted.devices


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
                smaller = replace(
                    run.request.flavor,
                    name="",
                    vcpus=int(cpu[best]),
                    memory_mb=int(memory[best]),
                    extra_specs=kept,
                )
                changed = replace(run.request, flavor=smaller)
                if changed.demand.asks == run.request.demand.asks:
                    yield Variation(
                        "size", f"shrink it to {size_text(smaller.size, up=False)}", changed
                    )


def stopped_only_by(trial: Trial, only: Filter) -> Mask:
    hosts = trial.offered
    for step, keeps in trial.verdicts:
        hosts = hosts & (~keeps if step is only else keeps)
    return hosts
