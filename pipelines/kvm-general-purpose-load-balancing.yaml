apiVersion: cortex.cloud/v1alpha1
kind: Pipeline
metadata:
  name: kvm-general-purpose-load-balancing
spec:
  schedulingDomain: nova
  type: filter-weigher
  description: Spreads general-purpose VMs over the KVM hosts.
  ignorePreselection: true
  filters:
    - name: filter_status_conditions
    - name: filter_correct_az
    - name: filter_host_instructions
    - name: filter_image_properties
    - name: filter_capabilities
    - name: filter_has_requested_traits
    - name: filter_external_customer
      params:
        - {key: domainNamePrefixes, stringListValue: [iaas-]}
    - name: filter_has_accelerators
    - name: filter_instance_group_affinity
    - name: filter_instance_group_anti_affinity
    - name: filter_has_enough_capacity
    - name: filter_allowed_projects
    - name: filter_aggregate_metadata
    - name: filter_live_migratable
    - name: filter_requested_destination
    - name: filter_quota_enforcement
      params:
        - {key: enforce, boolValue: false}
  weighers:
    - name: kvm_prefer_smaller_hosts
      params:
        - {key: resourceWeights, floatMapValue: {memory: 1.0}}
    - name: kvm_instance_group_soft_affinity
      multiplier: 3.0
      params:
        - {key: relative, boolValue: true}
    - name: kvm_binpack
      multiplier: -1.0
      params:
        - {key: resourceWeights, floatMapValue: {memory: 1.0}}
    - name: kvm_failover_evacuation
    - name: kvm_committed_resource_reservation
    - name: kvm_cr_migration_slot
    - name: avoid_failing_hosts
      multiplier: 4.0
