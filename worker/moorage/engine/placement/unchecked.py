"""Warnings that name what a request asks for and its answer did not check."""

from collections.abc import Collection, Iterator

from moorage.engine.context import NOT_CHECKED, SchedulingContext
from moorage.engine.pipeline import Pipeline
from moorage.engine.resource_check import rules_for
from moorage.model.demand.demand import Ask, Topic
from moorage.model.demand.keys import DIFFERENT_HOST, SAME_HOST
from moorage.model.inventory.provider import DISK_GB
from moorage.model.text import duration_text, list_text

_HINTS = {SAME_HOST: Topic.SAME_HOST, DIFFERENT_HOST: Topic.DIFFERENT_HOST}


def unchecked(run: SchedulingContext, pipeline: Pipeline, hosts: Collection[str]) -> list[str]:
    """For an answer that relies on these hosts."""
    request, wanted = run.request, run.request.demand.resources
    is_plain = not (request.demand.asks or request.hints or request.unchecked)
    if (is_plain and not wanted.provider_keys + wanted.topology_keys) or not run.may_warn:
        return []
    stands = " Nova's own checks stand." if request.limited else ""
    return [
        f"{NOT_CHECKED}{list_text(names)}, {why}.{stands}"
        for names, why in (*_of_pipeline(run, pipeline), *_of_hosts(run, pipeline, hosts))
        if names
    ] + _outdated(run, hosts)


def _of_pipeline(run: SchedulingContext, pipeline: Pipeline) -> Iterator[tuple[list[str], str]]:
    request = run.request
    hints = (Ask(_HINTS.get(name, Topic.UNKNOWN), f"the hint {name}") for name, _ in request.hints)
    asks = [ask for ask in (*request.demand.asks, *hints) if ask.topic not in pipeline.covers]
    # Nova's filters have judged the hosts that it offers, and those asks use no room up.
    unread = {Topic.UNMODELLED} if request.limited else {Topic.UNMODELLED, Topic.UNKNOWN}
    yield [ask.name for ask in asks if ask.topic in unread], "which Moorage does not model"
    yield list(request.unchecked), "which Moorage does not know"
    if not request.limited:
        names = [ask.name for ask in asks if ask.topic not in unread]
        yield names, f"for which pipeline {pipeline.spec.name} has no filter"


def _of_hosts(
    run: SchedulingContext, pipeline: Pipeline, hosts: Collection[str]
) -> Iterator[tuple[list[str], str]]:
    world, request, wanted = run.world, run.request, run.request.demand.resources
    if pipeline.resource_rules is None:
        names = [*wanted.provider_keys, *wanted.topology_keys]
        yield names, f"because pipeline {pipeline.spec.name} does not check capacity"
        return
    if lacking := [host for host in hosts if not world.index.roots[host]]:
        names = [key for key in wanted.provider_keys if not (key == DISK_GB and request.limited)]
        yield names, f"because the inventory has no ResourceProvider for {list_text(lacking, 3)}"
    if not wanted.topology_keys:
        return
    if lacking := [host for host in hosts if world.topology_of(host) is None]:
        why = f"because the inventory has no HostTopology for {list_text(lacking, 3)}"
        yield list(wanted.topology_keys), why
    rules = rules_for(world, request, pipeline.resource_rules)
    unknown = [f"PCI alias {one.alias}" for one in wanted.devices if not rules.alias(one.alias)]
    yield unknown, "which no pipeline defines (see `moorage import-nova`)"
    off = ["NUMA cells"] * bool(wanted.guest and not rules.numa)
    off += ["PCI devices"] * bool(wanted.devices and not rules.pci)
    yield off, f"which pipeline {pipeline.spec.name} leaves out"


def _outdated(run: SchedulingContext, hosts: Collection[str]) -> list[str]:
    """A topology that misses a VM of which we know too little to make up for it."""
    world = run.world
    for name in hosts if run.request.demand.resources.topology_keys else ():
        topology, host = world.topologies.get(name), world.hosts.get(name)
        if not (topology and host and topology.instances is not None):
            continue
        if unknown := host.instances - topology.instances - world.index.vms_on[name].keys():
            age = duration_text(max(run.now - (topology.observed_at or run.now), 0))
            what = f"the cells and devices of {list_text(unknown, 3)}"
            when = f"after its topology was read {age} ago"
            return [f"{NOT_CHECKED}{what}, which came to {name} {when}."]
    return []
