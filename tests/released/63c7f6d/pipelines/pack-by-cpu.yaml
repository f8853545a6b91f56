kind: Pipeline
metadata: {name: pack-by-cpu}
spec:
  ignorePreselection: true
  filters:
  - name: filter_correct_az
    params: []
    multiplier: null
  - name: filter_has_enough_capacity
    params:
    - {key: lockReserved, boolValue: true}
    multiplier: null
  weighers:
  - name: kvm_binpack
    params:
    - key: resourceWeights
      floatMapValue: {cpu: 1.0}
    multiplier: 2.0
status: {}
