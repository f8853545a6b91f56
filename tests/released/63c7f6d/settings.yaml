fleet: fleet.yaml
pipelines: pipelines
domains: [nova, cinder, manila, pods, machines]
flavor_failover_requirements: {db.*: 1}
failover_min_interval: 0.2
capacity_min_reconcile_interval: 1
hold_seconds: 1000000000
retention_days: 36500
