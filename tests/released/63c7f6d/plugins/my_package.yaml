apiVersion: cortex.cloud/v1alpha1
kind: Pipeline
metadata: {name: pack-by-cpu}
spec:
  ignorePreselection: true
  filters:
    - name: filter_status_conditions
    - name: filter_has_enough_capacity
      params:
        - {key: lockReserved, boolValue: true}
  weighers:
    - name: kvm_binpack
      multiplier: 2.0
      params:
        - {key: resourceWeights, floatMapValue: {cpu: 1.0}}
