"""The shipped PromQL. A label in `by` saves a look-up if the metric has it, and does no harm."""

_CONTENTION = "vrops_hostsystem_cpu_contention_percentage"
_DEMAND = "vrops_virtualmachine_cpu_demand_ratio"
_BUSY = "netapp_node_cpu_busy"
_DELAY = "rate(kvm_domain_libvirt_vcpu_delay_nanoseconds_total[5m])"
_HOST = "hostsystem, compute_host"
_POOLS = "group by (aggr, node, pool) (netapp_aggr_labels) * on (node) group_left ()"


def _long(how: str, labels: str, metric: str) -> str:
    """Aggregate over 28 days. A new series has no sample for hours, so use its present value."""
    return f"{how} by ({labels}) ({how}_over_time({metric}[28d:12h]) or {metric})"


def _short(how: str, labels: str, metric: str) -> str:
    return f"{how} by ({labels}) ({how}_over_time({metric}[20m]))"


SHIPPED = {
    "vmware_long_term_avg": _long("avg", _HOST, _CONTENTION),
    "vmware_long_term_max": _long("max", _HOST, _CONTENTION),
    "vmware_short_term_avg": _short("avg", _HOST, _CONTENTION),
    "vmware_short_term_max": _short("max", _HOST, _CONTENTION),
    "vmware_project_demand": _long("avg", "project", _DEMAND),
    # A few VMs are enough to map a host system to its compute host.
    "vmware_vms": (
        f"topk by (project, {_HOST}) (5, group by (project, {_HOST}, instance_uuid) ({_DEMAND}))"
    ),
    "netapp_avg": f"{_POOLS} {_long('avg', 'node', _BUSY)}",
    "netapp_max": f"{_POOLS} {_long('max', 'node', _BUSY)}",
    # Without the 1% threshold, every VM of the cloud would be journalled once a minute.
    "kvm_steal": (
        "max by (domain, instance_uuid, compute_host) "
        f"(max_over_time({_DELAY}[20m:1m]) or {_DELAY}) / 1e9 * 100 > 1"
    ),
    # An idle VM is left out for the same reason.
    "kvm_cpu_usage": (
        "sum by (domain, instance_uuid, compute_host) "
        "(rate(libvirt_domain_info_cpu_time_seconds_total[1h])) > 0.1"
    ),
}
