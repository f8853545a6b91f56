"""The pipeline that filters and weighs as a nova.conf does."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from moorage.engine.resources.rules import ALIAS_KEYS, CAPACITY_FILTER, PARAMS, read_alias
from moorage.engine.weighers.nova import NOVA_WEIGHERS
from moorage.model.errors import InvalidInputError
from moorage.model.pipeline import ParamValue, PipelineSpec, StepSpec
from moorage.sources.nova_conf.reader import DEFAULT, NovaConf

NAME = "nova"
_FILTERS, _SCHEDULER = "filter_scheduler", "scheduler"
_STOCK_FILTERS = (
    "ComputeFilter",
    "ComputeCapabilitiesFilter",
    "ImagePropertiesFilter",
    "ServerGroupAntiAffinityFilter",
    "ServerGroupAffinityFilter",
)
# Nova's filters that have no settings, and our steps for them.
_PLAIN = {
    "ComputeCapabilitiesFilter": "nova_compute_capabilities",
    "AggregateInstanceExtraSpecsFilter": "nova_aggregate_extra_specs",
    "AggregateMultiTenancyIsolation": "filter_aggregate_metadata",
    "AggregateTypeAffinityFilter": "nova_aggregate_type_affinity",
    "SameHostFilter": "nova_same_host",
    "DifferentHostFilter": "nova_different_host",
}
# Other steps stand for these, or they remove no host.
_IMPLIED = {
    *_STOCK_FILTERS,
    *("NUMATopologyFilter", "PciPassthroughFilter", "AvailabilityZoneFilter", "AllHostsFilter"),
    *("NumInstancesFilter", "AggregateNumInstancesFilter", "IoOpsFilter", "AggregateIoOpsFilter"),
    *("AggregateImagePropertiesIsolation", "IsolatedHostsFilter", "RetryFilter", "MoorageFilter"),
}
_WEIGHERS = "nova.scheduler.weights."
_ALL_WEIGHERS = f"{_WEIGHERS}all_weighers"
_FAILURES, _METRICS = "compute.BuildFailureWeigher", "metrics.MetricsWeigher"
_IMAGE_PROPS, _CROSS_CELL = "image_props.ImagePropertiesWeigher", "cross_cell.CrossCellWeigher"
_SHIMS_WEIGHER = "moorage_nova_shim.weigher.MoorageWeigher"
_NEEDS_DATA = "which needs data that Moorage does not have"


class Imported(NamedTuple):
    pipeline: PipelineSpec
    left_out: list[str]  # A sentence for each thing that could not be carried over.


def import_pipeline(conf: NovaConf) -> Imported:
    enabled = set(conf.words(_FILTERS, "enabled_filters", _STOCK_FILTERS))
    classes = conf.words(_FILTERS, "weight_classes", [_ALL_WEIGHERS])
    pipeline = PipelineSpec(
        NAME,
        tuple(_filters(conf, enabled)),
        tuple(_weighers(conf, classes)),
        ignore_preselection=True,
        description="Filters and weighs as nova.conf does.",
        default=True,
    )
    left_out = [*_filters_left_out(conf, enabled), *_weighers_left_out(conf, classes)]
    return Imported(pipeline, left_out + list(_options_left_out(conf)))


def _step(name: str, **params: ParamValue) -> StepSpec:
    return StepSpec(name, tuple(params.items()))


def _filters(conf: NovaConf, enabled: set[str]) -> Iterator[StepSpec]:
    """Those that read only a host's tags come first, as their results are cached."""
    yield from map(_step, ("filter_status_conditions", "filter_correct_az"))
    yield from map(_step, ("filter_host_instructions", "filter_has_requested_traits"))
    yield _step("filter_has_accelerators")
    yield _step(
        "nova_root_traits",
        imageType=conf.switch(_SCHEDULER, "query_placement_for_image_type_support"),
        imageMetadata=conf.switch(_SCHEDULER, "image_metadata_prefilter"),
    )
    if conf.switch(_SCHEDULER, "enable_isolated_aggregate_filtering"):
        yield _step("nova_isolated_aggregates")
    yield from _image_filters(conf, enabled)
    yield from (_step(ours) for novas, ours in _PLAIN.items() if novas in enabled)
    if conf.switch(_SCHEDULER, "limit_tenants_to_placement_aggregate"):
        required = conf.switch(_SCHEDULER, "placement_aggregate_required_for_tenants")
        yield _step("nova_tenant_aggregates", required=required)
    # Without Nova's filter for a policy, its API refuses the server. So these change nothing.
    yield from map(_step, ("filter_instance_group_affinity", "filter_instance_group_anti_affinity"))
    for ours, novas, option, default in (
        ("nova_max_instances", "NumInstancesFilter", "max_instances_per_host", 50),
        ("nova_max_io_ops", "IoOpsFilter", "max_io_ops_per_host", 8),
    ):
        where = {"everywhere": novas in enabled, "perAggregate": f"Aggregate{novas}" in enabled}
        if any(where.values()):
            yield _step(ours, limit=int(conf.number(_FILTERS, option, default)), **where)
    yield _capacity(conf, enabled)
    yield from map(_step, ("filter_requested_destination", "filter_live_migratable"))
    yield _step("filter_allowed_projects")


def _image_filters(conf: NovaConf, enabled: set[str]) -> Iterator[StepSpec]:
    if "ImagePropertiesFilter" in enabled:
        arch = conf.text(_FILTERS, "image_properties_default_architecture")
        yield _step("nova_image_properties", **({"defaultArchitecture": arch} if arch else {}))
    # With a namespace, no key is a standard property, and Nova keeps no others.
    namespace = conf.text(_FILTERS, "aggregate_image_properties_isolation_namespace")
    if "AggregateImagePropertiesIsolation" in enabled and not namespace:
        yield _step("nova_aggregate_image_isolation")
    if "IsolatedHostsFilter" in enabled:
        only = conf.switch(_FILTERS, "restrict_isolated_hosts_to_isolated_images", default=True)
        lists = {key: tuple(conf.words(_FILTERS, f"isolated_{key}")) for key in ("hosts", "images")}
        yield _step("nova_isolated_hosts", onlyIsolatedImages=only, **lists)


def _capacity(conf: NovaConf, enabled: set[str]) -> StepSpec:
    params: dict[str, ParamValue] = {
        "checkNuma": "NUMATopologyFilter" in enabled,
        "checkPci": "PciPassthroughFilter" in enabled,
        "pcpuFallback": not conf.switch("workarounds", "disable_fallback_pcpu_query"),
        "packNumaCells": conf.switch("compute", "packing_host_numa_cells_allocation_strategy"),
        "pciAliases": tuple(_aliases(conf)),
    }
    return _step(CAPACITY_FILTER, **{k: v for k, v in params.items() if v != PARAMS[k]})


def _aliases(conf: NovaConf) -> Iterator[str]:
    texts = conf.every("pci", "alias") + conf.every(DEFAULT, "pci_alias")
    for number, text in enumerate(texts, start=1):
        try:
            read_alias(text)
        except InvalidInputError as invalid:
            raise InvalidInputError(f"nova.conf: [pci] alias number {number} {invalid}") from None
        yield json.dumps({k: v for k, v in json.loads(text).items() if k in ALIAS_KEYS})


def _is_used(classes: list[str], name: str) -> bool:
    return _ALL_WEIGHERS in classes or _WEIGHERS + name in classes


def _weighers(conf: NovaConf, classes: list[str]) -> Iterator[StepSpec]:
    """One whose multiplier is 0 stays, because an aggregate may set another."""
    for weigher in NOVA_WEIGHERS:
        if _is_used(classes, weigher.nova_class):
            multiplier = conf.number(_FILTERS, weigher.option, weigher.nova_default)
            yield StepSpec(weigher.name, multiplier=multiplier)
    multiplier = conf.number(_FILTERS, "build_failure_weight_multiplier", 1_000_000)
    if _is_used(classes, _FAILURES) and multiplier:
        yield StepSpec("avoid_failing_hosts", multiplier=float(multiplier))


def _filters_left_out(conf: NovaConf, enabled: set[str]) -> Iterator[str]:
    for name in sorted(enabled - _IMPLIED - _PLAIN.keys()):
        if name != "MetricsFilter" or conf.words("metrics", "weight_setting"):
            yield f"The filter {name}. Only Nova applies it."
    if "ComputeFilter" not in enabled:
        yield "The absence of ComputeFilter. Moorage still avoids hosts that are down."


def _weighers_left_out(conf: NovaConf, classes: list[str]) -> Iterator[str]:
    stock = (*(one.nova_class for one in NOVA_WEIGHERS), _FAILURES, _METRICS, _IMAGE_PROPS)
    known = {_ALL_WEIGHERS, _SHIMS_WEIGHER, *(_WEIGHERS + name for name in (*stock, _CROSS_CELL))}
    yield from (f"The weigher {name}." for name in classes if name not in known)
    if _is_used(classes, _METRICS) and conf.words("metrics", "weight_setting"):
        yield f"MetricsWeigher and [metrics] weight_setting, {_NEEDS_DATA}."
    if _is_used(classes, _IMAGE_PROPS) and conf.number(
        _FILTERS, "image_props_weight_multiplier", 0
    ):
        yield f"ImagePropertiesWeigher and [{_FILTERS}] image_props_weight_multiplier."
    if conf.has(_FILTERS, option := "cross_cell_move_weight_multiplier"):
        yield f"[{_FILTERS}] {option}. Moorage obeys it only as a veto that the shim sends."


def _options_left_out(conf: NovaConf) -> Iterator[str]:
    if conf.number(_FILTERS, "host_subset_size", 1) > 1:
        yield f"[{_FILTERS}] host_subset_size. Moorage takes the best host."
    if conf.switch(_FILTERS, "shuffle_best_same_weighed_hosts"):
        yield f"[{_FILTERS}] shuffle_best_same_weighed_hosts. Moorage breaks ties by name."
    if conf.switch(_FILTERS, "pci_in_placement"):
        yield (
            f"[{_FILTERS}] pci_in_placement. Moorage counts devices in the hosts' PCI pools, and "
            "ignores an alias's resource_class and traits."
        )
    if conf.switch(_SCHEDULER, option := "query_placement_for_routed_network_aggregates"):
        yield f"[{_SCHEDULER}] {option}, {_NEEDS_DATA}."
    if conf.text(DEFAULT, "config_source"):
        yield "[DEFAULT] config_source. Settings from other sources were not fetched."
    for option in conf.options(DEFAULT):
        if option.endswith("_weight_multiplier") or option.startswith("scheduler_"):
            yield f"[DEFAULT] {option}, which current releases of Nova do not read either."
