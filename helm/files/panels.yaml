# The dashboard. `series` maps a legend to its query; RELEASE becomes this release's labels.

- title: Decisions
  unit: reqps
  series:
    "{{outcome}}": sum by (outcome) (rate(moorage_decisions_total{RELEASE}[5m]))
- title: Why requests got no host
  unit: reqps
  series:
    "{{outcome}}: {{cause}}": sum by (outcome, cause) (rate(moorage_decisions_total{RELEASE,outcome!~"placed|passed"}[5m]))
- title: Time to answer
  unit: s
  series:
    answer, median: histogram_quantile(0.5, sum by (le) (rate(moorage_answer_seconds_bucket{RELEASE}[5m])))
    answer, 99th percentile: histogram_quantile(0.99, sum by (le) (rate(moorage_answer_seconds_bucket{RELEASE}[5m])))
    commit, 99th percentile: histogram_quantile(0.99, sum by (le) (rate(moorage_commit_seconds_bucket{RELEASE}[5m])))
    deciding, 99th percentile: histogram_quantile(0.99, sum by (le) (rate(moorage_decision_seconds_bucket{RELEASE}[5m])))
- title: Lock holder
  series:
    "{{pod}}": max by (pod) (moorage_lock_held{RELEASE,component="worker"})
- title: Waiting messages
  series:
    "{{queue}}": max by (queue) (moorage_queue_messages{RELEASE})
    unpublished results: max(moorage_unpublished_results{RELEASE})
- title: Faults
  unit: ops
  series:
    "{{component}}: {{part}}": sum by (component, part) (rate(moorage_faults_total{RELEASE}[5m]))
- title: Inventory and ledger
  series:
    hosts: max(moorage_hosts{RELEASE})
    holds: max(moorage_holds{RELEASE})
    VM records: max(moorage_vms{RELEASE})
- title: Sources in trouble
  series:
    "{{source}} failing": max by (source) (moorage_source_failing{RELEASE})
    "{{source}} malformed objects": max by (source) (moorage_unreadable_objects{RELEASE})
- title: Hosts removed by each filter
  unit: ops
  series:
    "{{step}}": sum by (step) (rate(moorage_hosts_removed_total{RELEASE}[5m]))
- title: Free memory by flavor group
  unit: gbytes
  series:
    "{{flavor_group}} in {{az}}": max by (flavor_group, az) (moorage_committed_resource_free_capacity_gib{RELEASE})
- title: Promises at risk
  series:
    VMs without failover cover: max(moorage_failover_vms{RELEASE,cover="lacking"})
    oversubscribed hosts: count(max by (host) (moorage_committed_resource_host_oversubscribed{RELEASE}))
- title: Nova's hook
  unit: reqps
  series:
    "{{mode}}: {{outcome}}": sum by (mode, outcome) (rate(moorage_hook_calls_total{RELEASE}[5m]))
- title: Mirror
  series:
    "{{kind}} behind": max by (kind) (moorage_mirror_pending{RELEASE})
    writes a second: sum(rate(moorage_mirror_writes_total{RELEASE}[5m]))
- title: CPU cores
  series:
    "{{pod}}": sum by (pod) (rate(process_cpu_seconds_total{RELEASE}[5m]))
- title: Memory
  unit: bytes
  series:
    "{{pod}}": max by (pod) (process_resident_memory_bytes{RELEASE})
