"""With the imported pipeline, Moorage keeps and weighs the hosts that Nova and Placement do."""

import random
import uuid

import pytest

from tests.nova.placement import Placement, uuid_of
from tests.stock_nova import clouds
from tests.stock_nova.both import ask_nova, moorage_with

FILTERS = (
    "ComputeFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter,NUMATopologyFilter,"
    "PciPassthroughFilter,AggregateImagePropertiesIsolation,AggregateMultiTenancyIsolation,"
    "AggregateTypeAffinityFilter,AggregateNumInstancesFilter,SameHostFilter,DifferentHostFilter"
)
FLEET = clouds.fleet(random.Random(1), 24)


@pytest.fixture(scope="module")
def placement(tmp_path_factory):
    """The real one, with the fleet's providers."""
    traits = {one["metadata"]["name"]: one["status"].get("traits") for one in FLEET[::-1]}
    with Placement(tmp_path_factory.mktemp("placement")) as service:
        for trait in clouds.TRAITS:
            service.call("PUT", f"/traits/{trait}")
        for one in (one for one in FLEET if one["kind"] == "ResourceProvider"):
            add(service, one["metadata"]["name"], one["spec"], traits)
        yield service


def add(placement, name, spec, host_traits):
    used = {resource: amount for resource, amount in spec["usages"].items() if amount}
    placement.add_provider(name, used, spec.get("parent"))
    if used:
        placement.claim({str(uuid.uuid4()): {name: used}})
    names = {"allocationRatio": "allocation_ratio", "maxUnit": "max_unit"}
    inventories = spec["inventories"].items()
    placement.set_inventories(
        name, {key: {names.get(k, k): v for k, v in one.items()} for key, one in inventories}
    )
    placement.set(name, "traits", host_traits[name] or spec["traits"])


def candidates(placement, query):
    found = placement.call("GET", f"/allocation_candidates?{query}", version="1.36")
    used = {one for candidate in found["allocation_requests"] for one in candidate["allocations"]}
    return {one["metadata"]["name"] for one in FLEET if uuid_of(one["metadata"]["name"]) in used}


@pytest.mark.parametrize(
    ("kinds", "more_filters"),
    [
        ((clouds.numa, clouds.pci, clouds.vgpu), ""),
        ((clouds.by_filters,), ",AggregateInstanceExtraSpecsFilter"),
    ],
    ids=["resources", "filters"],
)
def test_the_same_hosts_pass(placement, tmp_path, kinds, more_filters):
    conf, draw = tmp_path / "nova.conf", random.Random(2)
    conf.write_text(
        f"[filter_scheduler]\nenabled_filters = {FILTERS}{more_filters}\n{clouds.PCI_SECTION}"
        "[workarounds]\ndisable_fallback_pcpu_query = true\n"
    )
    requests = [kind(draw) for kind in kinds for _ in range(40)]
    core, sizes = moorage_with(conf, FLEET), set()

    for request, answer in zip(requests, ask_nova(conf, FLEET, requests), strict=True):
        theirs = answer["weights"].keys() & candidates(placement, answer["query"])
        decision = core.ask(request)
        assert set(decision["hosts"]) == theirs, request
        assert decision["outcome"] == ("placed" if theirs else "no_host"), decision["explanation"]
        sizes.add(len(theirs))

    assert len(sizes) > 5  # The requests do tell the hosts apart.


@pytest.mark.parametrize(
    "settings",
    [
        "",
        "ram_weight_multiplier = -10\ncpu_weight_multiplier = -1.5\ndisk_weight_multiplier = 0",
        (
            "num_instances_weight_multiplier = 2\npci_weight_multiplier = 5\n"
            "hypervisor_version_weight_multiplier = -3\nsoft_affinity_weight_multiplier = 4"
        ),
        (
            "weight_classes = nova.scheduler.weights.ram.RAMWeigher,"
            "nova.scheduler.weights.affinity.ServerGroupSoftAntiAffinityWeigher"
        ),
    ],
    ids=["default", "packing", "others", "two-classes"],
)
def test_every_host_gets_the_weight_that_nova_gives_it(tmp_path, settings):
    conf, draw = tmp_path / "nova.conf", random.Random(settings)
    conf.write_text(f"[filter_scheduler]\n{settings}\n")
    fleet = clouds.fleet(draw, 40)
    core, requests = moorage_with(conf, fleet), []
    vms = sorted(core.state.index.listed_on)
    for policy in (None, None, "soft-affinity", "soft-anti-affinity"):
        request = clouds.plain(draw)
        if policy:
            request["group"] = {"id": "g", "policy": policy, "members": draw.sample(vms, 30)}
        # Nova weighs only what Placement offers, be that all hosts with room or some of them.
        fitting = core.ask(request)["hosts"]
        requests += [request | {"hosts": fitting}, request | {"hosts": draw.sample(fitting, 12)}]

    for request, answer in zip(requests, ask_nova(conf, fleet, requests), strict=True):
        decision, weights = core.ask(request), answer["weights"]
        assert decision["scores"] == pytest.approx(weights, abs=1e-9)
        assert len(set(weights.values())) > 3
